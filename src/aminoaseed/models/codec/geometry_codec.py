"""The geometry codec's format: one code for each relative transform from a residue's frame to the next.

A frame is a `[4, 4]` matrix. A transform vector is six numbers: a rotation vector and a translation in Å. A jump is
an escape code that stores a transform vector explicitly, at a chain break or where no code is accurate enough.

Token files carry their codebook and must decode in every later release, so the constants that `decode_backbone`
uses are part of the file format.
"""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from aminoaseed.structures.geometry import IDEAL_BACKBONE, compute_carbonyl_oxygens, compute_residue_rotations
from aminoaseed.utils.errors import InputError

Array = NDArray[Any]

JUMP_UNITS = np.array([0.1, 0.1, 0.1, 0.25, 0.25, 0.25])
JUMP_COLUMNS = 1 + len(JUMP_UNITS)
_MAX_JUMP_VALUE = 1 << 21
_HOMOGENEOUS_ATOMS = np.pad(np.array(IDEAL_BACKBONE), ((0, 0), (0, 1)), constant_values=1)


class Geometry(NamedTuple):
    """Hold an encoded backbone.

    Attributes:
        codes: `[residue_count]` codebook indices. The first, and the one at each jump, is 0 and is not read.
        jumps: `[jump_count, 7]` rows of a residue's position and its transform vector in `JUMP_UNITS`.
    """

    codes: NDArray[np.int64]
    jumps: NDArray[np.int64]

    def count_bits(self, codebook_size: int) -> float:
        """Return the size in bits, with the integers of `jumps` as signed exponential-Golomb codes of order 4."""
        jump_bits = 2 * np.floor(np.log2(np.abs(self.jumps) / 8 + 1)) + 5
        return float(len(self.codes) * np.log2(codebook_size) + jump_bits.sum())


def convert_vectors_to_frames(vectors: Array) -> Array:
    """Convert `[count, 6]` transform `vectors`, such as a codebook, to `[count, 4, 4]` frames."""
    rotations = Rotation.from_rotvec(vectors[:, :3].astype(float)).as_matrix()
    return _assemble_frames(rotations, vectors[:, 3:])


def convert_frames_to_vectors(frames: Array) -> Array:
    """Convert `[count, 4, 4]` `frames` to `[count, 6]` transform vectors."""
    return np.hstack([Rotation.from_matrix(frames[:, :3, :3]).as_rotvec(), frames[:, :3, 3]])


def compute_backbone_frames(coords: Array) -> Array:
    """Return the `[residue_count, 4, 4]` frames of `[residue_count, 3 or 4, 3]` `coords`."""
    backbone = torch.tensor(coords[:, :3], dtype=torch.float64)
    rotations = compute_residue_rotations(backbone).numpy()
    # Collinear N, CA and C define no frame, and any rotation fits them equally well.
    is_degenerate = np.abs(np.einsum("nij,nij->n", rotations, rotations) - 3) > 2e-3
    rotations[is_degenerate] = np.eye(3)
    return _assemble_frames(rotations, backbone[:, 1].numpy())


def compute_frame_atoms(frames: Array) -> Array:
    """Return the `[count, 3, 3]` ideal N, CA and C in `[count, 3 or 4, 4]` `frames`."""
    return np.asarray(_HOMOGENEOUS_ATOMS @ frames[:, :3].mT)


def decode_backbone(geometry: Geometry, code_frames: Array) -> NDArray[np.float32]:
    """Decode a backbone.

    Args:
        geometry: The codes and jumps of one chain.
        code_frames: `[codebook_size, 4, 4]`, from `convert_vectors_to_frames`.

    Returns:
        `[residue_count, 4, 3]` coordinates of N, CA, C and O, with the first CA at the origin.

    Raises:
        InputError: A code or a jump is out of range.
    """
    _validate_geometry(geometry, len(code_frames))
    backbone = torch.from_numpy(compute_frame_atoms(_compose_codes(geometry, code_frames)))
    oxygens = compute_carbonyl_oxygens(backbone)
    return torch.cat([backbone, oxygens[:, None]], 1).float().numpy()


def _validate_geometry(geometry: Geometry, codebook_size: int) -> None:
    codes, jumps = geometry
    if codes.ndim != 1 or not len(codes):
        raise InputError("`geometry` must have one code for each residue, and at least one")
    invalid_codes = codes[(codes < 0) | (codes >= codebook_size)]
    if len(invalid_codes):
        raise InputError(f"`geometry` has id {invalid_codes[0]}, but its ids run from 0 to {codebook_size - 1}")
    if jumps.shape[1:] != (JUMP_COLUMNS,) or (np.abs(jumps) > _MAX_JUMP_VALUE).any():
        raise InputError(f"each row of `jumps` must be {JUMP_COLUMNS} integers, none beyond {_MAX_JUMP_VALUE:,}")
    if (np.diff(jumps[:, 0], prepend=0, append=len(codes)) <= 0).any():
        raise InputError(f"the positions in `jumps` must increase, from 1 to at most {len(codes) - 1}")


def _compose_codes(geometry: Geometry, code_frames: Array) -> Array:
    relative_frames = code_frames[geometry.codes]
    relative_frames[0] = np.eye(4)
    if len(geometry.jumps):
        relative_frames[geometry.jumps[:, 0]] = convert_vectors_to_frames(geometry.jumps[:, 1:] * JUMP_UNITS)
    return np.array(list(accumulate(relative_frames, np.dot)))


def _assemble_frames(rotations: Array, translations: Array) -> Array:
    frames = np.zeros((len(translations), 4, 4))
    frames[:, :3, :3] = rotations
    frames[:, :3, 3] = translations
    frames[:, 3, 3] = 1
    return frames
