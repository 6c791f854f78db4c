"""The arrays in which an index stores its chains: 9 bytes for each residue."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.search.kernels.simd import compile_kernel

LEVEL_COUNT = 2
"""The number of tokens for each residue."""
MAX_CHAIN_LENGTH = 10_000
"""The longest chain that can be indexed or searched for. Aligning two such chains takes 800 MB."""
_STEP_SIZES = (0.008, 0.064, 0.512, 32.0)
"""The units in Å in which a displacement between consecutive CA atoms can be stored."""
_FIELD_BITS = 10
_FIELD_MASK = (1 << _FIELD_BITS) - 1
_MAX_STEP_COUNT = _FIELD_MASK // 2


class Targets(NamedTuple):
    """Hold chains that are packed end to end, in a form that compiled code accepts.

    Attributes:
        offsets: `[chain_count + 1]`: chain i has the residues from `offsets[i]` to `offsets[i + 1]`.
        tokens: `[LEVEL_COUNT, residue_count]` tokens.
        letters: `[residue_count]` ASCII codes of the amino acids.
        displacements: `[residue_count]` CA atoms from `pack_displacements`.
        origins: `[chain_count, 3]`: the first CA atom of each chain, in Å.
    """

    offsets: NDArray[np.int64]
    tokens: NDArray[np.uint16]
    letters: NDArray[np.uint8]
    displacements: NDArray[np.uint32]
    origins: NDArray[np.float32]

    def get_sequence(self, index: int) -> str:
        """Return the one-letter sequence of chain `index`."""
        return self.letters[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def get_ca(self, index: int) -> NDArray[np.float32]:
        """Return the `[3, length]` CA coordinates of chain `index`."""
        displacements = self.displacements[self.offsets[index] : self.offsets[index + 1]]
        ca = np.empty((3, len(displacements)), np.float32)
        unpack_displacements(displacements, self.origins[index], ca)
        return ca


def pack_targets(
    sequences: Sequence[str], tokens: Sequence[NDArray[np.integer]], cas: Sequence[NDArray[np.float32]]
) -> Targets:
    """Pack one or more chains.

    Args:
        sequences: The one-letter sequence of each chain.
        tokens: `[length, LEVEL_COUNT]` for each chain.
        cas: `[length, 3]` CA coordinates for each chain.
    """
    return Targets(
        offsets=np.cumsum([0, *map(len, sequences)], dtype=np.int64),
        tokens=np.ascontiguousarray(np.concatenate(tokens).T, np.uint16),
        letters=np.frombuffer(bytearray("".join(sequences), "ascii"), np.uint8),
        displacements=np.concatenate([pack_displacements(ca) for ca in cas]),
        origins=np.array([ca[0] for ca in cas], np.float32),
    )


def concatenate_targets(parts: Sequence[Targets]) -> Targets:
    """Return the chains of one or more `parts`, in order."""
    lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    return Targets(
        offsets=lengths.cumsum(dtype=np.int64),
        tokens=np.concatenate([part.tokens for part in parts], axis=1),
        letters=np.concatenate([part.letters for part in parts]),
        displacements=np.concatenate([part.displacements for part in parts]),
        origins=np.concatenate([part.origins for part in parts]),
    )


def pack_displacements(ca: NDArray[np.float32]) -> NDArray[np.uint32]:
    """Store each of the `[length, 3]` atoms `ca` in 32 bits: a step size, and its displacement in steps on each axis.

    A displacement starts at the stored position of the previous atom, so rounding errors do not accumulate.
    """
    displacements = np.empty(len(ca), np.uint32)
    _fill_displacements(ca.astype(np.float64, order="C"), displacements)
    return displacements


@compile_kernel
def _fill_displacements(ca: NDArray[np.float64], displacements: NDArray[np.uint32]) -> None:
    """Write `displacements`, and replace each atom of `ca` by its stored position."""
    for index in range(len(ca)):
        previous = max(index - 1, 0)
        largest = 0.0
        for axis in range(3):
            largest = max(largest, abs(ca[index, axis] - ca[previous, axis]))
        size_index = 0
        while size_index < len(_STEP_SIZES) - 1 and largest > _MAX_STEP_COUNT * _STEP_SIZES[size_index]:
            size_index += 1
        packed = size_index << (3 * _FIELD_BITS)
        for axis in range(3):
            step_count = round((ca[index, axis] - ca[previous, axis]) / _STEP_SIZES[size_index])
            step_count = min(max(step_count, -_MAX_STEP_COUNT), _MAX_STEP_COUNT)
            ca[index, axis] = ca[previous, axis] + step_count * _STEP_SIZES[size_index]
            packed |= (step_count + _MAX_STEP_COUNT) << (axis * _FIELD_BITS)
        displacements[index] = packed


@compile_kernel
def unpack_displacements(
    displacements: NDArray[np.uint32], origin: NDArray[np.float32], ca: NDArray[np.float32]
) -> None:
    """Write the atoms of one chain to `ca` `[3, >= length]`, from its `displacements` and its first atom `origin`."""
    x, y, z = np.float64(origin[0]), np.float64(origin[1]), np.float64(origin[2])
    for index in range(len(displacements)):
        packed = np.int64(displacements[index])
        step_size = _STEP_SIZES[packed >> (3 * _FIELD_BITS)]
        x += step_size * ((packed & _FIELD_MASK) - _MAX_STEP_COUNT)
        y += step_size * ((packed >> _FIELD_BITS & _FIELD_MASK) - _MAX_STEP_COUNT)
        z += step_size * ((packed >> 2 * _FIELD_BITS & _FIELD_MASK) - _MAX_STEP_COUNT)
        ca[0, index], ca[1, index], ca[2, index] = x, y, z
