"""The backbone of a protein chain."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aminoaseed.structures.amino_acids import THREE_LETTER
from aminoaseed.structures.validation import validate_backbone
from aminoaseed.utils.errors import InputError

MAX_COORDINATE = 1e5
"""In Å. Beyond it, the resolution of float32 is worse than 0.01 Å."""

MAX_RESIDUES = 500_000
"""In one chain. All chains of the HIV-1 capsid 3J3Q together have 313,236."""

PER_RESIDUE_FIELDS = ("coords", "residue_numbers", "insertion_codes", "residue_names", "cb", "b_factors")


class BFactorType(Enum):
    """State what a file reveals about the values in its B-factor column."""

    EXPERIMENTAL = auto()
    PLDDT = auto()
    UNKNOWN_PER_ATOM = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Chain:
    """Hold the backbone of one protein chain with `L` residues.

    Args:
        sequence: `L` one-letter codes.
        coords: `[L, 4, 3]` for N, CA, C and O, or `[L, 3, 3]` without O, in Å. Only O may be NaN.
        residue_numbers: `[L]` author numbers. The default is 1 to `L`.
        insertion_codes: `[L]`, with "" for none.
        residue_names: `[L]`, such as "MSE". The default follows `sequence`.
        cb: `[L, 3]` coordinates of CB, with NaN where it is absent.
        b_factors: `[L]` B-factors of CA.
        chain_id: The author chain id, or "" if it is blank.
        name: The name of the structure.
        incomplete_residues: The number of residues that were skipped because they lack N, CA or C.
        model: The number of the model or trajectory frame.
        source_path: The file that the chain was read from.
        b_factor_type: Whether `b_factors` may be pLDDT.
        check_geometry: Whether to reject coordinates in other units, zero padding and periodic wrapping.

    Raises:
        InputError: If a shape does not match `sequence`, or the coordinates are impossible.
    """

    sequence: str
    coords: NDArray[np.float32]
    residue_numbers: NDArray[np.int64]
    insertion_codes: NDArray[np.str_]
    residue_names: NDArray[np.str_]
    cb: NDArray[np.float32]
    b_factors: NDArray[np.float32]
    chain_id: str
    name: str
    incomplete_residues: int
    model: int
    source_path: Path | None
    b_factor_type: BFactorType

    def __init__(
        self,
        sequence: str,
        coords: ArrayLike,
        residue_numbers: ArrayLike | None = None,
        insertion_codes: ArrayLike | None = None,
        residue_names: ArrayLike | None = None,
        cb: ArrayLike | None = None,
        b_factors: ArrayLike | None = None,
        chain_id: str = "A",
        name: str = "",
        incomplete_residues: int = 0,
        model: int = 1,
        source_path: Path | None = None,
        b_factor_type: BFactorType = BFactorType.UNKNOWN,
        check_geometry: bool = True,
    ) -> None:
        length = len(sequence)
        if length > MAX_RESIDUES:
            raise InputError(f"a chain has {length:,} residues; the limit is {MAX_RESIDUES:,}")
        if not (sequence.isascii() and sequence.isalpha()):
            raise InputError("a chain's sequence must be one or more letters")
        sequence = sequence.upper()
        if residue_numbers is None:
            residue_numbers = np.arange(1, length + 1)
        if residue_names is None:
            residue_names = [THREE_LETTER.get(code, "UNK") for code in sequence]
        vars(self).update(
            sequence=sequence,
            coords=_convert_coords(coords, length),
            residue_numbers=_convert_field("residue_numbers", residue_numbers, 0, np.int64, length),
            insertion_codes=_convert_field("insertion_codes", insertion_codes, "", np.str_, length),
            residue_names=_convert_field("residue_names", residue_names, "", np.str_, length),
            cb=_convert_field("cb", cb, np.nan, np.float32, length, 3),
            b_factors=_convert_field("b_factors", b_factors, 0, np.float32, length),
            chain_id=chain_id,
            name=name,
            incomplete_residues=incomplete_residues,
            model=model,
            source_path=source_path,
            b_factor_type=b_factor_type,
        )
        if check_geometry:
            validate_backbone(self.coords, self.residue_numbers)

    def __len__(self) -> int:
        return len(self.sequence)

    def __getitem__(self, indices: slice | Sequence[int] | NDArray[Any]) -> Chain:
        """Return the residues at the array positions `indices` as a chain."""
        codes = np.frombuffer(self.sequence.encode(), dtype=np.uint8)[indices]
        columns = {field: getattr(self, field)[indices] for field in PER_RESIDUE_FIELDS}
        return self.replace(sequence=codes.tobytes().decode(), check_geometry=False, **columns)

    def __repr__(self) -> str:
        return f"Chain(name={self.name!r}, chain_id={self.chain_id!r}, residues={len(self)})"

    @cached_property
    def digest(self) -> str:
        """A hash of all fields that a tokenizer may read. It excludes `name`, `chain_id` and the source."""
        digest = hashlib.sha256(self.sequence.encode())
        for column in (self.coords, self.cb, self.b_factors, self.residue_numbers):
            digest.update(column.tobytes())
        digest.update(" ".join([*self.insertion_codes.tolist(), *self.residue_names.tolist()]).encode())
        return digest.hexdigest()[:32]

    @property
    def label(self) -> str:
        """The name and the chain id, such as `1abc_A`, or `1abc` if the chain id is blank."""
        return "_".join(filter(None, (self.name, self.chain_id)))

    def replace(self, **changes: Any) -> Chain:
        """Return a copy with the constructor arguments in `changes`. Geometry is checked only for new `coords`."""
        arguments = {field.name: getattr(self, field.name) for field in fields(self)}
        arguments["check_geometry"] = "coords" in changes
        return Chain(**arguments | changes)

    def residue_ids(self) -> list[tuple[int, str]]:
        """Return the number and the insertion code of each residue."""
        return list(zip(self.residue_numbers.tolist(), self.insertion_codes.tolist(), strict=True))


def _convert_field(field: str, values: ArrayLike | None, default: object, dtype: type, *shape: int) -> NDArray[Any]:
    if values is None:
        values = np.full(shape, default)
    column: NDArray[Any] = np.asarray(values, dtype=dtype)
    if column.shape != shape:
        raise InputError(f"{field} has shape {column.shape}, but the sequence needs {shape}")
    return column


def _convert_coords(values: ArrayLike, length: int) -> NDArray[np.float32]:
    coords = np.asarray(values, dtype=np.float32)
    if coords.shape == (length, 3, 3):
        missing_oxygens = np.full((length, 1, 3), np.nan, dtype=np.float32)
        coords = np.concatenate([coords, missing_oxygens], axis=1)
    coords = _convert_field("coords", coords, None, np.float32, length, 4, 3)
    is_in_range = np.abs(coords[:, :3]) <= MAX_COORDINATE
    if not is_in_range.all():
        position = int(np.argmin(is_in_range.all(axis=(1, 2))))
        raise InputError(
            f"N, CA or C at position {position} is NaN or beyond {MAX_COORDINATE:,.0f} Å; remove that residue"
        )
    return coords
