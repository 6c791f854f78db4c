"""Unwrapping of molecules that a simulation wrapped into its periodic box."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.io.atoms import CA, OTHER, C, N, find_boundaries
from aminoaseed.structures.io.building.residues import Residues
from aminoaseed.structures.validation import compute_lengths

_MIN_WRAPPED_DISTANCE = 8.0
_MAX_DISTANCE_FROM_CA = 3.0
# A wider range would accept a cell that belongs to another frame, and distort the bond.
_PEPTIDE_BOND_RANGE = (1.15, 1.55)


def unwrap_residues(residues: Residues, box: NDArray[Any]) -> NDArray[np.bool_]:
    """Translate atoms by box vectors, in place, wherever that restores a covalent bond.

    Args:
        residues: Residues with N, CA and C. The first CA of each molecule does not move.
        box: The `[3, 3]` cell vectors as rows.

    Returns:
        A `[residue_count]` mask of the residues that moved.
    """
    coords = residues.coords
    is_moved = np.zeros(len(residues), dtype=bool)
    offsets = coords[:, :OTHER] - coords[:, CA, None]
    is_distant = compute_lengths(offsets) > _MIN_WRAPPED_DISTANCE
    if is_distant.any() and _is_invertible(box):
        shifts = _compute_image_shifts(offsets, box)
        is_wrapped = is_distant & (compute_lengths(offsets + shifts) < _MAX_DISTANCE_FROM_CA)
        coords[:, :OTHER][is_wrapped] += shifts[is_wrapped]
        is_moved |= is_wrapped.any(axis=1)

    steps = np.zeros((len(residues), 3))
    steps[1:] = coords[1:, N] - coords[:-1, C]
    is_break = compute_lengths(steps) > _MIN_WRAPPED_DISTANCE
    if not is_break.any():
        return is_moved
    starts_molecule = find_boundaries(residues.chain_id, residues.ter_count, residues.segment)
    is_break &= ~starts_molecule
    if not (is_break.any() and _is_invertible(box)):
        return is_moved
    shifts = _compute_image_shifts(steps, box) * is_break[:, None]
    bond_lengths = compute_lengths(steps + shifts)
    restores_bond = is_break & (bond_lengths > _PEPTIDE_BOND_RANGE[0]) & (bond_lengths < _PEPTIDE_BOND_RANGE[1])
    molecule_indices = np.cumsum(starts_molecule) - 1
    for molecule_index in np.unique(molecule_indices[restores_bond | is_moved]).tolist():
        # In a wrapped molecule, the residues after a real gap take their nearest image too.
        rows = slice(*np.searchsorted(molecule_indices, [molecule_index, molecule_index + 1]))
        is_gap = np.diff(residues.residue_number[rows], prepend=0) > 1
        cumulative_shifts = np.cumsum(shifts[rows] * (restores_bond[rows] | is_gap)[:, None], axis=0)
        coords[rows] += cumulative_shifts[:, None]
        is_moved[rows] |= compute_lengths(cumulative_shifts) > 1
    return is_moved


def _is_invertible(box: NDArray[Any]) -> bool:
    return bool(np.isfinite(box).all() and abs(np.linalg.det(box)) > _MIN_WRAPPED_DISTANCE**3)


def _compute_image_shifts(vectors: NDArray[Any], box: NDArray[Any]) -> NDArray[Any]:
    """Return the lattice translation that moves each of `[..., 3]` `vectors` into the cell around the origin."""
    return np.asarray(-np.round(vectors @ np.linalg.inv(box)) @ box)
