"""The paper's encoder, which is ESM3's, computed with a third of the arithmetic.

Two exact rewrites save the rest. Only slot 0 leaves the last block, so only that slot is updated there. The first
block's input is a row of the offset table, so its projections are lookups, and its feed-forward layer sees a linear
function of `[messages, one-hot offset]`. That vector is narrower than the model, and the function is folded into the
layer's matrices.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.acceleration.compilation import compilable
from aminoaseed.models.batch import Batch
from aminoaseed.models.config import EncoderConfig
from aminoaseed.models.layers.basic import FeedForward, Linear, disable_autocast, linear, sample_standard_normal, swiglu
from aminoaseed.models.layers.geometric_attention import (
    OFFSET_COUNT,
    GeometricAttention,
    Neighborhoods,
    build_neighborhoods,
)
from aminoaseed.models.parts import Encoder, Latents

_EXPANSION = 4
# Hidden values in one chunk. On a CPU, each allocation of a larger buffer maps new pages, which costs page faults.
_CPU_CHUNK_SIZE = 1 << 21
_GPU_CHUNK_SIZE = 1 << 28
_GPU_TRAINING_CHUNK_SIZE = 1 << 30
# Tensor cores need a multiple of 8.
_GPU_ONE_HOT_WIDTH = 72


@dataclass(frozen=True)
class GeometricOptions:
    """Configure `GeometricEncoder`.

    Attributes:
        use_residue_numbers: Whether sequence offsets are differences of author numbers, as in the paper, or of
            positions in the chain. With positions, the residues on both sides of a break are adjacent.
    """

    use_residue_numbers: bool = True


class _FoldedBlock(NamedTuple):
    """The first block's weights, as functions of the one-hot offset and of `[messages, one-hot offset]`."""

    queries: Tensor
    keys_values: Tensor
    to_states: Tensor
    gate: Tensor
    gate_bias: Tensor
    up: Tensor
    up_bias: Tensor


class _GeometricBlock(nn.Module):
    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.attention = GeometricAttention(width, head_count)
        self.feed_forward = FeedForward(width, _EXPANSION * width, bias=True)

    @compilable
    def add_attention(self, states: Tensor, neighborhoods: Neighborhoods, query_count: int) -> Tensor:
        return states[:, :query_count] + self.attention(states, neighborhoods, query_count)

    def add_feed_forward(self, states: Tensor) -> Tensor:
        return states + self.feed_forward(states)


class GeometricEncoder(Encoder):
    """Encode each residue from the frames and sequence offsets of its `config.neighbours` nearest residues."""

    options_type = GeometricOptions
    supports_static_shapes = True

    def __init__(self, config: EncoderConfig, code_width: int) -> None:
        super().__init__(config, code_width)
        self.offsets = nn.Parameter(0.02 * sample_standard_normal(OFFSET_COUNT, config.width))
        self._blocks = [_GeometricBlock(config.width, config.heads) for _ in range(config.blocks)]
        self.blocks = nn.ModuleList(self._blocks)
        self.to_latent = Linear(config.width, code_width)
        self._is_frozen = False

    def forward(self, batch: Batch) -> Latents:
        """Return the `[residue_count, code_width]` latents of `batch`."""
        if not self.options.use_residue_numbers:
            batch = batch._replace(residue_numbers=batch.layout.position)
        folded_block = self._get_frozen_block() if self._is_frozen else self._fold_first_block()
        slot_count = self.config.neighbours
        if batch.coords.is_cpu:
            chunk_size = _CPU_CHUNK_SIZE
        else:
            chunk_size = _GPU_TRAINING_CHUNK_SIZE if self.training else _GPU_CHUNK_SIZE
        row_count = max(slot_count, chunk_size // (_EXPANSION * self.config.width))

        latents = []
        for group in build_neighborhoods(batch, slot_count).split(row_count):
            chunks = group.split(row_count // slot_count)
            states = torch.cat([self._compute_center_states(folded_block, chunk) for chunk in chunks])
            if len(self._blocks) > 1:
                states = self._blocks[-1].add_feed_forward(states)
            latents.append(self.to_latent(states))
        return torch.cat(latents)

    def freeze(self, dtype: torch.dtype) -> None:
        """Fold the first block once, and store the matrices in `dtype`."""
        with torch.no_grad():
            folded_block = self._fold_first_block()
        for name, tensor in folded_block._asdict().items():
            is_table = name in ("queries", "keys_values")
            self.register_buffer(f"frozen_{name}", tensor if is_table else tensor.to(dtype), persistent=False)
        self._is_frozen = True
        for module in self.modules():
            if isinstance(module, Linear):
                module.to(dtype)

    def _get_frozen_block(self) -> _FoldedBlock:
        return _FoldedBlock(*(self.get_buffer(f"frozen_{name}") for name in _FoldedBlock._fields))

    def _fold_first_block(self) -> _FoldedBlock:
        attention = self._blocks[0].attention
        feed_forward = self._blocks[0].feed_forward
        offsets: Tensor = self.offsets
        if not offsets.is_cpu:
            offsets = F.pad(offsets, (0, 0, 0, _GPU_ONE_HOT_WIDTH - OFFSET_COUNT))
        with disable_autocast(offsets):
            normalized = attention.norm(offsets)
            basis = torch.cat([attention.output.weight.T, offsets + attention.output.bias])
            # This is the whole layer norm except its division, which differs from row to row.
            centered = (basis - basis.mean(1, keepdim=True)) * feed_forward.norm.weight
            return _FoldedBlock(
                queries=attention.query(normalized),
                keys_values=attention.key_value(normalized),
                to_states=basis.T.contiguous(),
                gate=linear(feed_forward.gate.weight, centered),
                gate_bias=feed_forward.gate(feed_forward.norm.bias),
                up=linear(feed_forward.up.weight, centered),
                up_bias=feed_forward.up(feed_forward.norm.bias),
            )

    def _compute_center_states(self, folded_block: _FoldedBlock, neighborhoods: Neighborhoods) -> Tensor:
        """Return slot 0 after the last attention layer or, with one block, after its feed-forward layer."""
        slot_count = self.config.neighbours
        query_count = slot_count if len(self._blocks) > 1 else 1
        inputs = self._attend_to_offsets(neighborhoods, query_count, folded_block=folded_block)
        states = self._apply_folded_feed_forward(inputs, folded_block=folded_block)
        for block in self._blocks[1:-1]:
            states = block.add_attention(states, neighborhoods, slot_count)
            states = block.add_feed_forward(states)
        if len(self._blocks) > 1:
            states = self._blocks[-1].add_attention(states, neighborhoods, 1)
        return states[:, 0]

    @compilable
    def _attend_to_offsets(self, neighborhoods: Neighborhoods, query_count: int, folded_block: _FoldedBlock) -> Tensor:
        """Return `[messages, one-hot offset]` of the first block for the first `query_count` slots."""
        offsets = neighborhoods.offsets
        table_rows = torch.arange(len(folded_block.queries), device=offsets.device)
        one_hot = offsets[..., None] == table_rows
        if offsets.is_cpu:
            queries = F.embedding(offsets[:, :query_count], folded_block.queries)
            keys_values = F.embedding(offsets, folded_block.keys_values)
        else:
            # The gradient of a lookup would add all slots into the same few rows atomically.
            queries = one_hot[:, :query_count].float() @ folded_block.queries
            keys_values = one_hot.float() @ folded_block.keys_values
        messages = self._blocks[0].attention.compute_messages(queries, keys_values, neighborhoods)
        return torch.cat([messages, one_hot[:, :query_count].float()], 2)

    @compilable
    def _apply_folded_feed_forward(self, inputs: Tensor, folded_block: _FoldedBlock) -> Tensor:
        feed_forward = self._blocks[0].feed_forward
        states = linear(inputs, folded_block.to_states).float()
        variances = (states - states.mean(2, keepdim=True)).square().mean(2, keepdim=True)
        scaled_inputs = inputs * (variances + feed_forward.norm.eps).rsqrt()
        gate = (folded_block.gate, folded_block.gate_bias)
        up = (folded_block.up, folded_block.up_bias)
        return states + feed_forward.down(swiglu(scaled_inputs, gate, up))
