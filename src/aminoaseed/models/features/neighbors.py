"""The nearest residues of each residue in a batch."""

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from aminoaseed.models.batch import Batch
from aminoaseed.models.layout import ChainLayout
from aminoaseed.structures.neighbors import find_nearest_residues

_DISTANCE_CHUNK_SIZE = 1 << 26


def find_neighbors(batch: Batch, neighbor_count: int) -> Int[Tensor, "residues neighbors"]:
    """Find the nearest residues within each chain, by CA distance.

    Args:
        batch: Chains on any device.
        neighbor_count: The number of columns.

    Returns:
        `[residue_count, neighbor_count]` rows of `batch`: the residue itself, then its neighbors from near to far,
        then -1 if the chain has too few.
    """
    ca = batch.coords[:, 1].detach()
    if not ca.is_cpu:
        return find_neighbors_by_brute_force(ca, batch.layout, neighbor_count)
    tables = []
    start = 0
    for chain_ca in ca.split(list(batch.lengths)):
        positions = find_nearest_residues(chain_ca.numpy(), neighbor_count)
        tables.append(np.where(positions < 0, -1, positions + start))
        start += len(chain_ca)
    return torch.from_numpy(np.concatenate(tables))


def find_neighbors_by_brute_force(
    ca: Float[Tensor, "residues 3"], layout: ChainLayout, neighbor_count: int
) -> Int[Tensor, "residues neighbors"]:
    """Compute the result of `find_neighbors` for the coordinates `ca` from all distances, as suits a GPU."""
    positions = torch.arange(layout.max_length, device=ca.device)
    rows = torch.arange(len(ca), device=ca.device)
    chain_starts = rows - layout.position
    chain_lengths = layout.chain_lengths[layout.chain_index]
    axes = ca.T.contiguous()
    column_count = min(neighbor_count, layout.max_length)
    chunk_size = max(1, _DISTANCE_CHUNK_SIZE // layout.max_length)

    tables = []
    for start in range(0, len(ca), chunk_size):
        chunk = slice(start, start + chunk_size)
        candidates = (chain_starts[chunk, None] + positions).clamp_(max=len(ca) - 1)
        squared_distances = ca.new_zeros(candidates.shape)
        for axis in axes:
            differences = axis[candidates].sub_(axis[chunk, None])
            squared_distances.addcmul_(differences, differences)
        squared_distances.masked_fill_(positions >= chain_lengths[chunk, None], torch.inf)
        squared_distances.scatter_(1, layout.position[chunk, None], -1)
        nearest_distances, columns = squared_distances.topk(column_count, largest=False)
        tables.append((columns + chain_starts[chunk, None]).masked_fill_(nearest_distances.isinf(), -1))
    return F.pad(torch.cat(tables), (0, neighbor_count - column_count), value=-1)
