"""The format-independent result of parsing a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import BFactorType

ATOM_NAMES = ("N", "CA", "C", "O", "CB", "OXT")
N, CA, C, O, CB, OXT, OTHER = range(len(ATOM_NAMES) + 1)  # noqa: E741
SLOT_COUNT = OTHER + 1
ATOM_SLOTS = {name: slot for slot, name in enumerate(ATOM_NAMES)}
"""The slot of each atom name that a chain needs. All other atoms have the slot `OTHER`."""
# The two oxygens of a C-terminus, as CHARMM and GROMACS name them.
ATOM_SLOTS |= {"OT1": O, "OC1": O, "O1": O, "OT2": OXT, "OC2": OXT}

NOT_PLDDT_REMARK = "The B-factor column is not pLDDT"
"""Marks written files, which lack the experimental header of their source."""
BLANK_IDS_REMARK = "Substitute for a blank chain id:"
"""Precedes a chain id that a written file uses instead of a blank one, which DSSP rejects."""


@dataclass(frozen=True)
class ColumnTable:
    """Store rows as one array for each field, with the labels that atoms and residues share.

    Attributes:
        ter_count: The number of preceding TER records.
        segment: The segment id of a PDB file, or the `label_asym_id` of a CIF file.
    """

    residue_name: NDArray[np.str_]
    residue_number: NDArray[np.int64]
    insertion_code: NDArray[np.str_]
    chain_id: NDArray[np.str_]
    is_hetero: NDArray[np.bool_]
    ter_count: NDArray[np.int64]
    segment: NDArray[Any]

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        return type(self)(*[column[rows] for column in vars(self).values()])

    def select_rows(self, rows: NDArray[np.int64]) -> Self:
        """Return `self[rows]` for distinct, ascending `rows`, as a view if they are contiguous."""
        is_contiguous = len(rows) and rows[-1] - rows[0] == len(rows) - 1
        return self[rows[0] : rows[-1] + 1] if is_contiguous else self[rows]

    def __len__(self) -> int:
        return len(self.residue_number)

    def list_residue_ids(self) -> list[tuple[str, int, str]]:
        """Return the chain id, residue number and insertion code of each row."""
        columns = (self.chain_id, self.residue_number, self.insertion_code)
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def find_id_boundaries(self) -> NDArray[np.bool_]:
        """Mark the rows whose chain id, residue number or insertion code differs from that of the previous row."""
        return find_boundaries(self.chain_id, self.residue_number, self.insertion_code)


@dataclass(frozen=True)
class Atoms(ColumnTable):
    """Store the atoms of one model in file order.

    A parser may omit solvent, and `OTHER` atoms except for the first atom of each residue.

    Attributes:
        coords: `[atom_count, 3]`, in Å.
        record_index: The index among all atom records of the model.
    """

    slot: NDArray[np.integer[Any]]
    coords: NDArray[np.float32]
    b_factor: NDArray[np.float32]
    altloc: NDArray[np.str_]
    record_index: NDArray[np.int64]


@dataclass(frozen=True)
class Model:
    """Store one model or trajectory frame.

    Attributes:
        record_count: The number of atom records, including those that `atoms` omits.
        box: The `[3, 3]` cell vectors as rows, or None.
    """

    number: int
    atoms: Atoms
    record_count: int
    box: NDArray[Any] | None = None


@dataclass(frozen=True)
class Header:
    """Store the metadata of an entry.

    Attributes:
        deposited: The deposition date, such as "2020-05-01".
        resolution: In Å.
    """

    deposited: str | None = None
    resolution: float | None = None
    b_factor_type: BFactorType = BFactorType.UNKNOWN


@dataclass(frozen=True)
class ParsedFile:
    """Store the models that were requested from a file. `models` may be an iterator."""

    models: Iterable[Model]
    header: Header = field(default_factory=Header)
    skipped_model_count: int = 0


def classify_b_factors(method: str, is_experimental: bool, is_prediction: bool) -> BFactorType:
    """Classify B-factors from a header. Evidence of an experiment takes precedence over the mention of a predictor.

    Args:
        method: The experimental method, or "".
        is_experimental: Whether the file has other evidence of an experiment, such as a resolution.
        is_prediction: Whether the file names a structure predictor or pLDDT.
    """
    is_computational = any(keyword in method.upper() for keyword in ("THEORETICAL", "PREDICT", "MODEL"))
    if is_experimental or (method and not is_computational):
        return BFactorType.EXPERIMENTAL
    return BFactorType.PLDDT if is_prediction else BFactorType.UNKNOWN


def find_boundaries(*columns: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the first row, and each row in which one of `columns` differs from the previous row."""
    is_boundary = np.empty(len(columns[0]), dtype=bool)
    is_boundary[:1] = True
    tail = is_boundary[1:]
    for index, column in enumerate(columns):
        if column.dtype.kind == "U" and column.itemsize <= 8:
            column = column.view(f"u{column.itemsize}")  # Integers compare several times faster than strings.
        if index == 0:
            np.not_equal(column[1:], column[:-1], out=tail)
        else:
            tail |= column[1:] != column[:-1]
    return is_boundary
