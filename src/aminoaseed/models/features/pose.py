"""The pose of whole chains: a canonical one for encoding, and a random one for training.

The constants in this module decide the tokens of stored tokenizers, so they must never change.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from aminoaseed.models.layout import ChainLayout
from aminoaseed.structures.geometry import build_rotations, normalize_vectors, rotate_vectors

Coordinates = Float[Tensor, "residues atoms 3"]
_MOMENT_COUNT = 4
_MIN_AXIS_LENGTH = 0.5
"""In Å. The direction of a shorter vector would depend on rounding errors."""


def move_to_canonical_pose(coords: Coordinates, layout: ChainLayout) -> Coordinates:
    """Center each chain and rotate it into a frame that depends on its shape alone.

    The candidate axes are the first cosine moments of the CA trace, then the two bonds at the first CA. The frame is
    built from the first two candidates that are long enough and not parallel, so a straight, circular or very short
    chain has one too.

    Args:
        coords: `[residue_count, atom_count, 3]` coordinates that begin with N, CA and C.
        layout: The chain boundaries.

    Returns:
        Coordinates of the same shape, which no rotation or translation of a chain changes.
    """
    centered = _center_chains(coords, layout)
    fractions = (layout.position + 0.5) / layout.chain_lengths[layout.chain_index]
    orders = torch.arange(1, _MOMENT_COUNT + 1, device=coords.device)
    weights = (math.pi * fractions[:, None] * orders).cos()
    moments = layout.average_by_chain(weights[..., None] * centered[:, None, 1])
    first_residues = centered[layout.offsets[:-1].long()]
    bonds = first_residues[:, 0:3:2] - first_residues[:, 1:2]
    candidates = torch.cat([moments, bonds], 1)

    first_axes = normalize_vectors(_select_first_long_vector(candidates))[:, None]
    orthogonal_parts = candidates - first_axes * (first_axes * candidates).sum(2, keepdim=True)
    rotations = build_rotations(first_axes[:, 0], _select_first_long_vector(orthogonal_parts))
    return rotate_vectors(rotations.mT[layout.chain_index, None], centered)


def move_to_random_pose(
    coords: Coordinates, layout: ChainLayout, shift_fraction: float, shift_std: float
) -> Coordinates:
    """Center each chain, rotate it uniformly at random, and translate some of the chains.

    Args:
        coords: `[residue_count, atom_count, 3]` coordinates that begin with N, CA and C.
        layout: The chain boundaries.
        shift_fraction: The probability that a chain is translated.
        shift_std: The standard deviation of the translation along each axis, in Å.

    Returns:
        Coordinates of the same shape.
    """
    first_axes, second_axes, directions = torch.randn(3, layout.chain_count, 3, device=coords.device)
    rotations = build_rotations(first_axes, second_axes)
    is_shifted = torch.rand(layout.chain_count, 1, device=coords.device) < shift_fraction
    translations = shift_std * directions * is_shifted
    rotated = rotate_vectors(rotations[layout.chain_index, None], _center_chains(coords, layout))
    return rotated + translations[layout.chain_index, None]


def _center_chains(coords: Coordinates, layout: ChainLayout) -> Coordinates:
    centroids = layout.average_by_chain(coords[:, 1])
    return coords - centroids[layout.chain_index, None]


def _select_first_long_vector(candidates: Float[Tensor, "chains candidates 3"]) -> Float[Tensor, "chains 3"]:
    is_long = candidates.square().sum(2) >= _MIN_AXIS_LENGTH**2
    is_first = is_long & (is_long.cumsum(1) == 1)
    return (candidates * is_first[..., None]).sum(1)
