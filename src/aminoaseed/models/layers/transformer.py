"""A pre-norm transformer block with rotary position embeddings, for packed chains."""

import math

import torch
from jaxtyping import Float, Shaped
from torch import Tensor, nn

from aminoaseed.models.acceleration.compilation import compilable
from aminoaseed.models.layers.attention import Heads, attend_within_chains
from aminoaseed.models.layers.basic import FeedForward, Linear
from aminoaseed.models.layout import ChainLayout

_ROTARY_BASE = 10_000.0

States = Float[Tensor, "residues width"]
RotaryEmbedding = tuple[Float[Tensor, "residues 1 half_width"], Float[Tensor, "residues 1 half_width"]]


def compute_rotary_embedding(positions: Shaped[Tensor, " residues"], head_width: int) -> RotaryEmbedding:
    """Return the cosines and sines that rotate heads of `head_width` at `positions`, such as `layout.position`."""
    half_width = head_width // 2
    frequencies = torch.pow(_ROTARY_BASE, -torch.arange(half_width, device=positions.device) / half_width)
    angles = positions[:, None, None] * frequencies
    return angles.cos(), angles.sin()


def apply_rotary_embedding(heads: Heads, rotary: RotaryEmbedding) -> Heads:
    """Rotate the pairs of channels `(i, i + head_width / 2)` of `heads` by the angles of `rotary`."""
    cosines, sines = rotary
    first, second = heads.chunk(2, dim=2)
    return torch.cat([first * cosines - second * sines, second * cosines + first * sines], dim=2)


class _AttentionProjections(nn.Module):
    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.norm = nn.LayerNorm(width)
        self.query_key_value = Linear(width, 3 * width, bias=False)
        self.query_norm = nn.LayerNorm(width, bias=False)
        self.key_norm = nn.LayerNorm(width, bias=False)
        self.output = Linear(width, width, bias=False)

    @compilable
    def project_inputs(self, states: States, rotary: RotaryEmbedding) -> tuple[Heads, Heads, Heads]:
        query, key, value = self.query_key_value(self.norm(states)).chunk(3, dim=1)
        head_shape = (self.head_count, -1)
        query = apply_rotary_embedding(self.query_norm(query.float()).unflatten(1, head_shape), rotary)
        key = apply_rotary_embedding(self.key_norm(key.float()).unflatten(1, head_shape), rotary)
        return query.to(value.dtype), key.to(value.dtype), value.unflatten(1, head_shape).contiguous()


class TransformerBlock(nn.Module):
    """Apply ESM3's block: attention with normalized queries and keys, then a SwiGLU layer.

    Args:
        width: The size of a state. It must be a multiple of twice `head_count`.
        head_count: The number of attention heads.
        hidden_width: The size of the SwiGLU layer. By default, 8/3 of `width` rounded up to a multiple of 256.
    """

    def __init__(self, width: int, head_count: int, hidden_width: int | None = None) -> None:
        super().__init__()
        self.attention = _AttentionProjections(width, head_count)
        self.feed_forward = FeedForward(width, hidden_width or 256 * math.ceil(8 * width / 3 / 256), bias=False)

    def forward(self, states: States, rotary: RotaryEmbedding, layout: ChainLayout) -> States:
        """Update the float32 `states` of the chains in `layout`. `rotary` is from `compute_rotary_embedding`."""
        query, key, value = self.attention.project_inputs(states, rotary)
        attended = attend_within_chains(query, key, value, layout)
        return self._update_states(states, attended.flatten(1))

    @compilable
    def _update_states(self, states: States, attended: States) -> States:
        states = states + self.attention.output(attended)
        return states + self.feed_forward(states)
