"""Losses between a predicted and a true backbone that are invariant to rotation and translation.

Each chain is scored alone, and each loss is one mean over the batch. Call them with autocast disabled.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F

from aminoaseed.models.acceleration.compilation import compilable
from aminoaseed.models.layout import ChainLayout
from aminoaseed.models.losses.pair_tiles import PairTiles, sum_over_tiles
from aminoaseed.models.outputs import Loss, sum_masked_loss
from aminoaseed.structures.geometry import Backbone, compute_residue_rotations

_MAX_DISTANCE_ERROR = 5.0
_MAX_DIRECTION_ERROR = math.sqrt(20)
_BOND_VECTOR_COUNT = 6
_LOCAL_FAPE_OFFSETS = (-2, -1, 1, 2)
_FAPE_EPSILON = 1e-4


def compute_distance_loss(predicted: Backbone, true: Backbone, layout: ChainLayout, tiles: PairTiles) -> Loss:
    """Compute the squared error of all distances between N, CA and C atoms, capped at 5 Å.

    Args:
        predicted: `[residue_count, 3, 3]` coordinates of N, CA and C.
        true: The same shape.
        layout: The chain boundaries.
        tiles: The result of `build_pair_tiles(layout)`.

    Returns:
        A loss with nine terms for each ordered pair of residues.
    """
    tensors = []
    for backbone in (predicted, true):
        centered = _center_chains(backbone, layout)
        # Atoms before residues, so that the mask broadcasts over contiguous runs.
        tensors.append(tiles.gather_rows(centered).transpose(1, 2).flatten(1, 2))
        tensors.append(tiles.gather_columns(centered).transpose(1, 2).flatten(1, 2))
    total = sum_over_tiles(_sum_distance_errors, *tensors, tiles.mask, cpu_chunk_size=128)
    return Loss(total, 9 * tiles.mask.sum())


@compilable
def _sum_distance_errors(
    predicted_rows: Tensor, predicted_columns: Tensor, true_rows: Tensor, true_columns: Tensor, mask: Tensor
) -> Tensor:
    predicted_distances = torch.cdist(predicted_rows, predicted_columns)
    errors = predicted_distances - torch.cdist(true_rows, true_columns)
    size = mask.shape[1]
    errors = errors.view(-1, 3, size, 3, size) * mask[:, None, :, None].float()
    return _sum_capped_squares(errors, _MAX_DISTANCE_ERROR)


def compute_direction_loss(predicted: Backbone, true: Backbone, layout: ChainLayout, tiles: PairTiles) -> Loss:
    """Compute the capped squared error of the dot products between all bond vectors and normals.

    The arguments are those of `compute_distance_loss`. The first and last residue of a chain are not scored.
    """
    is_interior = layout.has_offset(-1) & layout.has_offset(1)
    predicted_vectors = _compute_bond_vectors(predicted)
    true_vectors = _compute_bond_vectors(true)
    # One product of [predicted, true] and [predicted, -true] gives the difference of the two dot products.
    rows = tiles.gather_rows(torch.cat([predicted_vectors, true_vectors], 2))
    columns = tiles.gather_columns(torch.cat([predicted_vectors, -true_vectors], 2))
    row_mask = tiles.mask[:, :, 0] & tiles.gather_rows(is_interior)
    column_mask = tiles.mask[:, 0] & tiles.gather_columns(is_interior)
    rows = (rows * row_mask[..., None, None]).flatten(1, 2)
    columns = (columns * column_mask[..., None, None]).flatten(1, 2)
    total = sum_over_tiles(_sum_direction_errors, rows, columns, cpu_chunk_size=32)
    pair_count = (row_mask.sum(1) * column_mask.sum(1)).sum()
    return Loss(total, _BOND_VECTOR_COUNT**2 * pair_count)


@compilable
def _sum_direction_errors(rows: Tensor, columns: Tensor) -> Tensor:
    return _sum_capped_squares(rows @ columns.mT, _MAX_DIRECTION_ERROR)


def count_masked_direction_flops(length: int) -> int:
    """Return the FLOPs that `compute_direction_loss` spends on the two unscored ends of a chain of `length`."""
    masked_pair_count = length**2 - (length - 2) ** 2
    return 2 * 6 * _BOND_VECTOR_COUNT**2 * masked_pair_count


def compute_fape_loss(predicted: Backbone, true: Backbone, layout: ChainLayout, tiles: PairTiles) -> Loss:
    """Compute the frame-aligned point error (FAPE) of each CA in each residue's frame, as `log(1 + error in Å)`.

    The arguments are those of `compute_distance_loss`. The logarithm replaces AlphaFold's cap, which would leave
    large errors without a gradient.
    """
    transforms, points = [], []
    for backbone, sign in ((predicted, 1), (true, -1)):
        ca = _center_chains(backbone, layout)[:, 1]
        inverse_rotations = compute_residue_rotations(backbone).mT
        inverse_translations = -(inverse_rotations * ca[:, None]).sum(2, keepdim=True)
        transforms.append(sign * torch.cat([inverse_rotations, inverse_translations], 2))
        points.append(F.pad(ca, (0, 1), value=1))
    # One product of homogeneous coordinates gives the difference of the predicted and the true local point.
    rows = tiles.gather_rows(torch.cat(transforms, 2)).flatten(1, 2)
    columns = tiles.gather_columns(torch.cat(points, 1))
    total = sum_over_tiles(_sum_point_errors, rows, columns, tiles.mask, cpu_chunk_size=256)
    return Loss(total, tiles.mask.sum())


@compilable
def _sum_point_errors(rows: Tensor, columns: Tensor, mask: Tensor) -> Tensor:
    differences = (rows @ columns.mT).unflatten(1, (-1, 3))
    errors = ((differences * differences).sum(2) + _FAPE_EPSILON).sqrt()
    return (errors.log1p() * mask).sum()


def compute_local_fape_loss(predicted: Backbone, true: Backbone, layout: ChainLayout) -> Loss:
    """Compute FAPE for N, CA and C of the two residues on each side of each residue.

    The arguments are those of `compute_distance_loss`.
    """
    local_atoms = []
    for backbone in (predicted, true):
        neighbor_atoms = torch.cat([backbone.roll(-offset, 0) for offset in _LOCAL_FAPE_OFFSETS], 1)
        local_atoms.append((neighbor_atoms - backbone[:, 1:2]) @ compute_residue_rotations(backbone))
    errors = ((local_atoms[0] - local_atoms[1]).square().sum(2) + _FAPE_EPSILON).sqrt()
    mask = torch.stack([layout.has_offset(offset) & layout.mask for offset in _LOCAL_FAPE_OFFSETS], 1)
    return sum_masked_loss(errors.log1p().unflatten(1, (-1, 3)).mean(2), mask)


def _center_chains(backbone: Backbone, layout: ChainLayout) -> Backbone:
    """Move each chain to the origin, where expanded squares and differences of products are accurate."""
    centroids = layout.average_by_chain(backbone.detach().mean(1))
    return backbone - centroids[layout.chain_index, None]


def _sum_capped_squares(errors: Tensor, max_error: float) -> Tensor:
    capped = F.hardtanh(errors, -max_error, max_error)
    if not errors.is_cpu or torch.compiler.is_compiling():
        return capped.square().sum()
    # On a CPU this takes fewer passes over memory, forward and backward.
    return F.mse_loss(capped, capped.new_zeros(()).expand_as(capped), reduction="sum")


def _compute_bond_vectors(backbone: Backbone) -> Float[Tensor, "residues 6 3"]:
    """Return three bonds and three normals for each residue. They are undefined at the ends of a chain."""
    n, ca, c = backbone.unbind(1)
    n_to_ca = ca - n
    ca_to_c = c - ca
    c_to_next_n = n.roll(-1, 0) - c
    previous_c_to_n = n - c.roll(1, 0)
    normals = [
        torch.linalg.cross(-n_to_ca, ca_to_c),
        torch.linalg.cross(previous_c_to_n, n_to_ca),
        torch.linalg.cross(ca_to_c, c_to_next_n),
    ]
    return torch.stack([n_to_ca, ca_to_c, c_to_next_n, *normals], 1)
