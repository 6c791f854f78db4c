"""Anchors: a few input coordinates that return a decoded chain to its position in the complex.

A decoder returns a chain in an arbitrary frame. Unlike a rotation and a translation, anchors need no decoding at
encode time and remain valid when tokens are edited. The choice of atoms is part of the token file format.
"""

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.superposition import fit_rigid_transform
from aminoaseed.utils.errors import InputError

ANCHOR_COUNT = 32
# Equal spacing could match the period of a helix and select collinear atoms. Golden-ratio spacing has no period.
_ANCHOR_FRACTIONS = np.sort(np.arange(ANCHOR_COUNT) * (5**0.5 - 1) / 2 % 1)


def select_anchors(coords: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return at most `ANCHOR_COUNT` of the N, CA and C atoms in `[L, 3 or 4, 3]` `coords`, as `[anchor_count, 3]`."""
    atoms = coords[:, :3].reshape(-1, 3)
    if len(atoms) <= ANCHOR_COUNT:
        return atoms.copy()
    return atoms[(_ANCHOR_FRACTIONS * len(atoms)).astype(np.int64)]


def restore_pose(coords: NDArray[np.float32], anchors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Move decoded `[L, 4, 3]` `coords` rigidly, so that their anchor atoms best fit `[anchor_count, 3]` `anchors`."""
    decoded_anchors = select_anchors(coords)
    if anchors.shape != decoded_anchors.shape or not np.isfinite(anchors).all():
        raise InputError(f"anchors must be finite and of shape {decoded_anchors.shape}; the shape is {anchors.shape}")
    transform = fit_rigid_transform(decoded_anchors, anchors)
    return np.asarray(transform.apply(coords), dtype=np.float32)
