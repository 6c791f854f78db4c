"""All residue pairs within each chain of a batch, as a list of square tiles.

Pair losses are dense operations on `[tile_count, 16, 16]`, so their kernel count does not depend on the number of
chains, and they spend no work on pairs between chains.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Bool, Int, Shaped
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from aminoaseed.models.layout import PAIR_TILE_SIZE, ChainLayout

_GPU_TILE_CHUNK_SIZE = 1 << 15


class PairTiles(NamedTuple):
    """Hold the residues on the two sides of each tile.

    Attributes:
        rows: The batch row of each tile row.
        columns: The batch row of each tile column.
        mask: False for the pairs that lie beyond the end of a chain or in a padding tile.
    """

    rows: Int[Tensor, "tiles size"]
    columns: Int[Tensor, "tiles size"]
    mask: Bool[Tensor, "tiles size size"]

    def gather_rows(self, values: Shaped[Tensor, "residues *shape"]) -> Shaped[Tensor, "tiles size *shape"]:
        """Return the per-residue `values` of each tile row."""
        return values.index_select(0, self.rows.flatten()).unflatten(0, self.rows.shape)

    def gather_columns(self, values: Shaped[Tensor, "residues *shape"]) -> Shaped[Tensor, "tiles size *shape"]:
        """Return the per-residue `values` of each tile column."""
        return values.index_select(0, self.columns.flatten()).unflatten(0, self.columns.shape)


def build_pair_tiles(layout: ChainLayout) -> PairTiles:
    """Cover the ordered pairs of each real chain in `layout` with `layout.tile_count` tiles."""
    device = layout.offsets.device
    starts = layout.offsets[:-1].long()
    lengths = layout.chain_lengths * layout.mask[starts]
    tiles_per_side = (lengths + PAIR_TILE_SIZE - 1) // PAIR_TILE_SIZE
    tile_counts = tiles_per_side.square()
    tile_ends = tile_counts.cumsum(0)

    tile_indices = torch.arange(layout.tile_count, device=device)
    # Surplus tiles go to the last chain, which is then a padding chain with no valid pair.
    chains = torch.searchsorted(tile_ends, tile_indices, right=True).clamp(max=layout.chain_count - 1)
    indices_in_chain = tile_indices - (tile_ends - tile_counts)[chains]
    sides = tiles_per_side[chains].clamp(min=1)
    positions_in_tile = torch.arange(PAIR_TILE_SIZE, device=device)
    row_positions = (indices_in_chain // sides)[:, None] * PAIR_TILE_SIZE + positions_in_tile
    column_positions = (indices_in_chain % sides)[:, None] * PAIR_TILE_SIZE + positions_in_tile

    tile_lengths = lengths[chains, None]
    tile_starts = starts[chains, None]
    return PairTiles(
        rows=tile_starts + row_positions % tile_lengths.clamp(min=1),
        columns=tile_starts + column_positions % tile_lengths.clamp(min=1),
        mask=(row_positions < tile_lengths)[:, :, None] & (column_positions < tile_lengths)[:, None],
    )


def sum_over_tiles(
    function: Callable[..., Tensor], *tensors: Tensor, cpu_chunk_size: int, recompute_on_cpu: bool = False
) -> Tensor:
    """Sum a function over chunks of tiles.

    Args:
        function: Maps chunks of `tensors` to a tensor of a fixed shape.
        tensors: Each has one row for each tile.
        cpu_chunk_size: The number of tiles whose intermediate values fit a processor's cache.
        recompute_on_cpu: Whether the CPU's backward pass recomputes intermediate values instead of storing them.

    Returns:
        The sum of the results.
    """
    is_cpu = tensors[0].is_cpu
    chunk_size = cpu_chunk_size if is_cpu else _GPU_TILE_CHUNK_SIZE
    if len(tensors[0]) <= chunk_size:
        return function(*tensors)
    chunks = zip(*(tensor.split(chunk_size) for tensor in tensors), strict=True)
    if is_cpu and recompute_on_cpu and torch.is_grad_enabled():
        results = [checkpoint(function, *chunk, use_reentrant=False) for chunk in chunks]
    else:
        results = [function(*chunk) for chunk in chunks]
    return torch.stack(results).sum(0)
