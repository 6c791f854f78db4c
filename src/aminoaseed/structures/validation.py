"""Detection of backbone coordinates that no protein can have.

Each check matches the signature of one mistake. Chain breaks and noisy coordinates match none of them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.utils.errors import InputError

MAX_PEPTIDE_BOND_LENGTH = 2.0
"""In Å. A longer distance from C to the next N is a chain break."""
MIN_BOND_LENGTH = 0.1
"""In Å. Two atoms that are closer define no direction."""

_MEAN_BOND_LENGTH = 1.49  # Of N-CA and CA-C.
_MIN_BOX_LENGTH = 15.0
_MIN_AXIAL_JUMP_LENGTH = 25.0
_MIN_OBLIQUE_JUMP_LENGTH = 40.0
_MAX_BOX_VECTOR_DEVIATION = 1.5
_OBLIQUE_BOX_DIRECTIONS = np.sqrt([(0, 1 / 4, 3 / 4), (1 / 4, 1 / 4, 1 / 2), (0, 1 / 9, 8 / 9), (1 / 9, 2 / 9, 2 / 3)])
"""The sorted absolute components of the unit vectors of hexagonal, dodecahedral and octahedral simulation boxes."""
_MIN_PEPTIDE_COSINE = np.cos(np.radians(25))
_MAX_JUMP_COUNT = 1000
_PERIODIC_ADVICE = "make the molecule whole, or read it from a file that gives the cell"


def compute_lengths(vectors: NDArray[Any]) -> NDArray[Any]:
    """Return the Euclidean norms of `[..., 3]` vectors. For small arrays this is faster than `np.linalg.norm`."""
    squares = np.square(vectors)
    return np.sqrt(squares[..., 0] + squares[..., 1] + squares[..., 2])


def validate_backbone(coords: NDArray[np.float32], residue_numbers: NDArray[np.int64]) -> None:
    """Raise `InputError` for coordinates that are not in Å, are padded, or are wrapped across a periodic box.

    Args:
        coords: `[residue_count, 4, 3]` for N, CA, C and O. Only O may be NaN.
        residue_numbers: `[residue_count]`. A gap in the numbers marks a real break.
    """
    bond_lengths = compute_lengths(coords[:, 1:3] - coords[:, :2])
    if bond_lengths.min() < 1 or bond_lengths.max() > 2:
        _validate_bond_lengths(bond_lengths, residue_numbers)
    elif (is_detached := compute_lengths(coords[:, 3] - coords[:, 2]) > _MIN_BOX_LENGTH).any():
        raise InputError(
            f"the O atom of residue {residue_numbers[is_detached.argmax()]} is over {_MIN_BOX_LENGTH:g} Å from its C, "
            "so it is zero padding or wrapped across a periodic box; use NaN for a missing O"
        )
    indices, jumps = _find_translated_peptide_bonds(coords, residue_numbers)
    if not len(indices):
        return
    # A jump is a box vector plus one peptide bond. It has a standard direction or is undone by another jump.
    jump_lengths = compute_lengths(jumps)
    components = np.sort(np.abs(jumps), axis=1)
    off_axis_lengths = np.hypot(components[:, 0], components[:, 1])
    follows_axis = (off_axis_lengths < _MAX_BOX_VECTOR_DEVIATION) & (jump_lengths > _MIN_AXIAL_JUMP_LENGTH)
    oblique_deviations = compute_lengths(np.cross(components[:, None], _OBLIQUE_BOX_DIRECTIONS)).min(axis=1)
    follows_oblique_box = (oblique_deviations < _MAX_BOX_VECTOR_DEVIATION) & (jump_lengths > _MIN_OBLIQUE_JUMP_LENGTH)
    has_inverse = (compute_lengths(jumps[:, None] + jumps) < 3).any(axis=1)
    is_periodic = follows_axis | follows_oblique_box | has_inverse
    if is_periodic.any():
        first = is_periodic.argmax()
        raise InputError(
            f"the peptide bond after residue {residue_numbers[indices[first]]} is {jump_lengths[first]:.1f} Å long, "
            f"so the chain is wrapped across a periodic box; {_PERIODIC_ADVICE}"
        )


def _validate_bond_lengths(bond_lengths: NDArray[Any], residue_numbers: NDArray[np.int64]) -> None:
    is_collapsed = (bond_lengths == 0).all(axis=1)
    if is_collapsed.any():
        raise InputError(
            f"N, CA and C have identical coordinates in {is_collapsed.sum():,} residue(s), first at position "
            f"{is_collapsed.argmax()}; remove zero padding and missing residues from coords"
        )
    median_length = float(np.median(bond_lengths))
    is_typical = np.abs(bond_lengths - median_length) < 0.12 * median_length
    if is_typical.mean() < 0.8:
        return  # Irregular bond lengths are noise, such as the output of an untrained decoder.
    scale = median_length / _MEAN_BOND_LENGTH
    if not 0.6 < scale < 1.6:
        cause = "are in nm; multiply them by 10" if 0.08 < scale < 0.12 else "are not in Å"
        raise InputError(
            f"the median backbone bond length is {median_length:.3g} instead of 1.5 Å, so the coordinates {cause}"
        )
    longest_bonds = bond_lengths.max(axis=1)
    if longest_bonds.max() > _MIN_BOX_LENGTH:
        raise InputError(
            f"residue {residue_numbers[longest_bonds.argmax()]} has a backbone bond of {longest_bonds.max():.1f} Å, so "
            f"an atom is misplaced or the chain is wrapped across a periodic box; {_PERIODIC_ADVICE}"
        )


def _find_translated_peptide_bonds(
    coords: NDArray[np.float32], residue_numbers: NDArray[np.int64]
) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Find consecutive residues that are far apart but oriented as if bonded. Return indices and C-to-N vectors."""
    jumps = coords[1:, 0] - coords[:-1, 2]
    jump_lengths = compute_lengths(jumps)
    (indices,) = (jump_lengths > _MIN_BOX_LENGTH).nonzero()
    if not len(indices) or np.median(jump_lengths) > MAX_PEPTIDE_BOND_LENGTH:
        return indices[:0], jumps[:0]
    # Across a trans peptide bond, CA-C and the next N-CA are almost parallel. A translation preserves that.
    before = coords[indices, 2] - coords[indices, 1]
    after = coords[indices + 1, 1] - coords[indices + 1, 0]
    is_parallel = (before * after).sum(axis=1) > _MIN_PEPTIDE_COSINE * compute_lengths(before) * compute_lengths(after)
    is_consecutive = np.isin(residue_numbers[indices + 1] - residue_numbers[indices], (0, 1))
    indices = indices[is_parallel & is_consecutive][:_MAX_JUMP_COUNT]
    return indices, jumps[indices]
