"""Attention between the frames of one neighborhood.

Heads are the last axis throughout, so that each operation is one vectorized pass over memory.
"""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from aminoaseed.models.batch import Batch
from aminoaseed.models.features.neighbors import find_neighbors
from aminoaseed.models.layers.basic import Linear, disable_autocast, multiply_small_matrices
from aminoaseed.structures.geometry import compute_residue_rotations

MAX_OFFSET = 32
OFFSET_COUNT = 2 * MAX_OFFSET + 2
"""The number of rows in the table of sequence offsets. Row 0 is unused, as in ESM3."""

_CPU_LOGIT_CHUNK_SIZE = 1 << 18
_MIN_CPU_RECOMPUTE_HEAD_COUNT = 64


class Neighborhoods(NamedTuple):
    """Hold each residue in slot 0 and its nearest neighbors in the other slots.

    Attributes:
        rotations: The frame of each slot.
        translations: The CA of each slot, relative to that of slot 0.
        offsets: The row of each slot in the table of sequence offsets.
        key_bias: Minus infinity for the slots that a short chain cannot fill, and 0 for all others.
    """

    rotations: Float[Tensor, "residues slots 3 3"]
    translations: Float[Tensor, "residues slots 3"]
    offsets: Int[Tensor, "residues slots"]
    key_bias: Float[Tensor, "residues slots"]

    def split(self, chunk_size: int) -> list[Neighborhoods]:
        """Split the residues into chunks of at most `chunk_size`."""
        chunks = zip(*(tensor.split(chunk_size) for tensor in self), strict=True)
        return [Neighborhoods(*chunk) for chunk in chunks]


def build_neighborhoods(batch: Batch, slot_count: int) -> Neighborhoods:
    """Gather the `slot_count` nearest residues, by CA distance, of each residue in `batch`."""
    rows = find_neighbors(batch, slot_count)
    is_absent = rows < 0
    rows = torch.where(is_absent, rows[:, :1], rows)
    ca = batch.coords[:, 1]
    offsets = batch.residue_numbers[rows] - batch.residue_numbers[:, None]
    return Neighborhoods(
        rotations=compute_residue_rotations(batch.backbone)[rows],
        translations=ca[rows] - ca[:, None],
        offsets=offsets.clamp(-MAX_OFFSET, MAX_OFFSET) + MAX_OFFSET + 1,
        key_bias=ca.new_zeros(rows.shape).masked_fill(is_absent, -math.inf),
    )


class GeometricAttention(nn.Module):
    """Apply ESM3's geometric attention with `head_count` heads to states of `width`.

    The `query` layer outputs `[xyz, (direction, point), head]`, and `key_value` outputs
    `[xyz, (direction, point, value), head]`.
    """

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.norm = nn.LayerNorm(width)
        self.query = Linear(width, 6 * head_count)
        self.key_value = Linear(width, 9 * head_count)
        self.output = Linear(3 * head_count, width)
        self.rotation_scale = nn.Parameter(torch.zeros(head_count))
        self.distance_scale = nn.Parameter(torch.zeros(head_count))

    def forward(
        self, states: Float[Tensor, "residues slots width"], neighborhoods: Neighborhoods, query_count: int
    ) -> Float[Tensor, "residues queries width"]:
        """Return the residual update of the first `query_count` slots of `states`."""
        normalized = self.norm(states)
        queries = self.query(normalized[:, :query_count])
        return self.output(self.compute_messages(queries, self.key_value(normalized), neighborhoods))

    def compute_messages(
        self,
        queries: Float[Tensor, "residues queries 6*heads"],
        keys_values: Float[Tensor, "residues slots 9*heads"],
        neighborhoods: Neighborhoods,
    ) -> Float[Tensor, "residues queries 3*heads"]:
        """Return the weighted mean of the values in `keys_values` for each of `queries`, in the query's frame."""
        if not queries.is_cpu or torch.compiler.is_compiling():
            return self._attend(queries, keys_values, neighborhoods)
        # Each chunk fits the processor's cache.
        logits_per_residue = queries.shape[1] * keys_values.shape[1] * self.head_count
        chunk_size = max(1, _CPU_LOGIT_CHUNK_SIZE // logits_per_residue)
        chunks = zip(
            queries.split(chunk_size), keys_values.split(chunk_size), neighborhoods.split(chunk_size), strict=True
        )
        if torch.is_grad_enabled() and self.head_count >= _MIN_CPU_RECOMPUTE_HEAD_COUNT:
            return torch.cat([checkpoint(self._attend, *chunk, use_reentrant=False) for chunk in chunks])
        return torch.cat([self._attend(*chunk) for chunk in chunks])

    def _attend(self, queries: Tensor, keys_values: Tensor, neighborhoods: Neighborhoods) -> Tensor:
        query_count = queries.shape[1]
        query_rotations = neighborhoods.rotations[:, :query_count]
        translations = neighborhoods.translations[..., None]
        with disable_autocast(queries):
            query_directions, query_points = self._rotate_to_global(queries, query_rotations)
            key_directions, key_points, values = self._rotate_to_global(keys_values, neighborhoods.rotations)
            query_directions = query_directions * (F.softplus(self.rotation_scale) / math.sqrt(3))
            query_points = query_points + translations[:, :query_count]
            key_points = key_points + translations

            # The square root has no gradient at 0, where two points coincide.
            squared_distances = queries.new_full((), 1e-12, dtype=torch.float32)
            for query, key in zip(_unbind_queries(query_points), _unbind_keys(key_points), strict=True):
                difference = query - key
                squared_distances = torch.addcmul(squared_distances, difference, difference)
            logits = squared_distances.sqrt() * (F.softplus(self.distance_scale) / -math.sqrt(3))
            for query, key in zip(_unbind_queries(query_directions), _unbind_keys(key_directions), strict=True):
                logits = torch.addcmul(logits, query, key)
            weights = logits.add_(neighborhoods.key_bias[:, None, :, None]).softmax(2)

            messages = torch.stack([(weights * value).sum(2) for value in _unbind_keys(values)], dim=2)
            return multiply_small_matrices(query_rotations.mT, messages).flatten(2)

    def _rotate_to_global(self, local_vectors: Tensor, rotations: Tensor) -> tuple[Tensor, ...]:
        global_vectors = multiply_small_matrices(rotations, local_vectors.float().unflatten(2, (3, -1)))
        return tuple(global_vectors.split(self.head_count, dim=-1))


def _unbind_queries(vectors: Float[Tensor, "residues queries 3 heads"]) -> tuple[Tensor, ...]:
    """Return x, y and z, each as `[residues, queries, 1, heads]`."""
    return vectors[:, :, None].unbind(3)


def _unbind_keys(vectors: Float[Tensor, "residues slots 3 heads"]) -> tuple[Tensor, ...]:
    """Return x, y and z, each as `[residues, 1, slots, heads]`."""
    return vectors[:, None].unbind(3)
