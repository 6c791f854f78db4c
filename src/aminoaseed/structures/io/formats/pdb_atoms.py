"""The ATOM and HETATM records of one model.

Records in the standard columns are parsed with array operations. The others, such as those of a whitespace-separated
PQR file or with a long chain id, are parsed one by one.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.amino_acids import SOLVENT_NAMES
from aminoaseed.structures.io.atoms import ATOM_SLOTS, OTHER, Atoms, find_boundaries
from aminoaseed.structures.io.formats.fields import (
    SPACE,
    Fields,
    decode_runs,
    gather_fields,
    parse_numbers,
    parse_slots,
    view_as_keys,
)
from aminoaseed.structures.io.formats.pdb_labels import parse_names_and_chain_ids, parse_residue_numbers
from aminoaseed.utils.errors import InputError

COORDS_END = 54
FREE_FORMAT_COORDS = re.compile(
    r"(?<=\s)(-?\d+\.\d+)(?:\s+|(?=-))(-?\d+\.\d+)(?:\s+|(?=-))(-?\d+\.(?:\d{3}(?=\d\.\d\d)|\d+))"
)
_RECORD_WIDTH = 80
_FREE_FORMAT_ATOM = re.compile(r"(?:ATOM|HETATM)\s*[\w*]+\s+(?P<atom_name>\S+)\s+(?P<labels>\S.*)", re.ASCII)
_FREE_FORMAT_LABELS = re.compile(r"(\S+)\s+(?:(\S+?)\s*)??(-?\d{1,9})([A-Za-z]?)\s*", re.ASCII)
_FREE_FORMAT_B_FACTOR = re.compile(r"\s*\d\.\d\d\s*(-?\d+\.\d\d)(?!\d)")
_SOLVENT_KEYS = np.array([name.ljust(4) for name in SOLVENT_NAMES], dtype="S4").view(np.uint32)


@dataclass(frozen=True)
class AtomRecords:
    """Locate the atom records of one model in `content`. Each array has the shape `[record_count]`."""

    content: bytes
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    line_indices: NDArray[np.int64]
    ter_counts: NDArray[np.int64]

    def get_text(self, index: int) -> str:
        """Return the record at `index`."""
        start = self.starts[index]
        return self.content[start : start + self.lengths[index]].decode(errors="replace")

    def create_error(self, index: int, cause: str) -> InputError:
        """Return an error that gives the line number, the `cause` and the text of the record at `index`."""
        return InputError(f"line {self.line_indices[index] + 1}: {cause}: {self.get_text(index)[:100]!r}")


def parse_atom_records(records: AtomRecords, all_atoms: bool) -> Atoms:
    """Parse `records` except for solvent. Unless `all_atoms` is set, omit the atoms that `Atoms` does not require."""
    table = gather_fields(records.content, records.starts, records.lengths, _RECORD_WIDTH)
    is_fixed = _has_fixed_columns(table)
    residue_keys = view_as_keys(table[:, 17:21])
    starts_residue = find_boundaries(residue_keys, view_as_keys(table[:, 20:28]))
    slots = parse_slots(table[:, 12:16])
    is_selected = is_fixed.copy() if all_atoms else is_fixed & ((slots != OTHER) | starts_residue)
    first_records = np.flatnonzero(starts_residue)
    is_solvent = (residue_keys[first_records] == _SOLVENT_KEYS[:, None]).any(axis=0)
    if is_solvent.any():
        is_selected &= ~is_solvent[starts_residue.cumsum() - 1]
    indices = np.flatnonzero(is_selected)
    atoms = _parse_fixed_columns(records, indices, table.take(indices, axis=0), slots[indices], starts_residue[indices])
    if not is_fixed.all():
        atoms = _add_free_format_records(atoms, records, np.flatnonzero(~is_fixed))
    return _discard_invalid_segments(atoms)


def _has_fixed_columns(table: Fields) -> NDArray[np.bool_]:
    is_fixed = (table[:, 34] == ord(".")) & (table[:, 42] == ord(".")) & (table[:, 50] == ord("."))
    if not is_fixed.all():
        # Other precisions are valid if each number is right-aligned in its field.
        fields = table[~is_fixed, 30:COORDS_END].reshape(-1, 8)
        is_aligned = parse_numbers(fields)[1] & (fields[:, -1] != SPACE)
        is_fixed[~is_fixed] = is_aligned.reshape(-1, 3).all(axis=1)
    return is_fixed & (table[:, 27] == SPACE) & (table[:, COORDS_END - 1] != SPACE)


def _parse_fixed_columns(
    records: AtomRecords,
    indices: NDArray[np.int64],
    table: Fields,
    slots: NDArray[np.int64],
    starts_residue: NDArray[np.bool_],
) -> Atoms:
    coords, is_number = parse_numbers(view_as_keys(table[:, 30:COORDS_END]).view(np.uint8).reshape(-1, 8))
    if not is_number.all():
        raise records.create_error(indices[is_number.argmin() // 3], "a coordinate is not a number")

    # The labels are parsed once for each residue.
    starts_residue[:1] = True
    residue_table = table.compress(starts_residue, axis=0)
    residue_indices = starts_residue.cumsum() - 1
    numbers, insertion_codes, is_valid = parse_residue_numbers(residue_table)
    if not is_valid.all():
        raise records.create_error(indices[starts_residue][is_valid.argmin()], "the residue number is invalid")
    names, chain_ids = parse_names_and_chain_ids(residue_table, numbers)
    return Atoms(
        residue_name=names.take(residue_indices),
        residue_number=numbers[residue_indices],
        insertion_code=insertion_codes.take(residue_indices),
        chain_id=chain_ids.take(residue_indices),
        is_hetero=table[:, 0] == ord("H"),
        ter_count=records.ter_counts[indices],
        segment=view_as_keys(table[:, 72:76]),
        slot=slots,
        coords=coords.reshape(-1, 3).astype(np.float32),
        # A blank or overflowed B-factor is NaN, and no reason to reject the coordinates.
        b_factor=parse_numbers(table[:, 60:66])[0].astype(np.float32),
        altloc=decode_runs(table[:, 16:17]),
        record_index=indices,
    )


def _add_free_format_records(atoms: Atoms, records: AtomRecords, indices: NDArray[np.int64]) -> Atoms:
    rows = [row for index in indices.tolist() if (row := _parse_free_format_record(records, index))]
    if not rows:
        return atoms
    columns = {}
    for name, column in vars(atoms).items():
        dtype = np.str_ if column.dtype.kind == "U" else column.dtype
        columns[name] = np.concatenate([column, np.array([row[name] for row in rows], dtype=dtype)])
    return Atoms(**columns)[np.argsort(columns["record_index"])]


def _parse_free_format_record(records: AtomRecords, index: int) -> dict[str, Any] | None:
    """Return the value of each field of `Atoms`, or None for solvent."""
    text = records.get_text(index)
    coords = FREE_FORMAT_COORDS.search(text)
    if text[17:21].strip() in SOLVENT_NAMES and len(text) >= COORDS_END:
        return None
    if not text[:COORDS_END].isascii():
        raise records.create_error(index, "the atom record has characters that are not ASCII")
    if coords is None or _lacks_standard_coordinate(coords):
        cause = "the atom record is cut short" if len(text) < COORDS_END else "a coordinate is not a number"
        raise records.create_error(index, cause)
    atom = _FREE_FORMAT_ATOM.match(text[: coords.start()])
    if atom and atom["labels"].split()[0] in SOLVENT_NAMES:
        return None
    labels = _FREE_FORMAT_LABELS.fullmatch(atom["labels"]) if atom else None
    if atom is None or labels is None:
        raise records.create_error(index, "the columns of the atom record are shifted and its fields are ambiguous")

    residue_name, chain_id, number, insertion_code = labels.groups("")
    altloc = ""
    if len(residue_name) > 3 and atom.start("labels") == 16:
        altloc, residue_name = residue_name[0], residue_name[1:]
    b_factor = _FREE_FORMAT_B_FACTOR.match(text, coords.end())
    segment = text[coords.end() + 18 : coords.end() + 22].encode("ascii", errors="replace").ljust(4)
    return {
        "residue_name": residue_name.upper(),
        "residue_number": int(number),
        "insertion_code": insertion_code,
        "chain_id": chain_id,
        "is_hetero": text.startswith("H"),
        "ter_count": records.ter_counts[index],
        "segment": np.frombuffer(segment, dtype=np.uint32)[0],
        "slot": ATOM_SLOTS.get(atom["atom_name"], OTHER),
        "coords": list(map(float, coords.groups())),
        "b_factor": float(b_factor[1]) if b_factor else np.nan,
        "altloc": altloc,
        "record_index": index,
    }


def _lacks_standard_coordinate(coords: re.Match[str]) -> bool:
    """Return whether a record in the standard columns matched only because of a partial z or its occupancy."""
    first_decimals, last_decimals = (len(coords[group].partition(".")[2]) for group in (1, 3))
    return coords.end(1) in (38, 46) and first_decimals == 3 and last_decimals < 3


def _discard_invalid_segments(atoms: Atoms) -> Atoms:
    """Clear the segment ids if they vary within residues. PDBQT and others store charges in those columns."""
    changes_segment = find_boundaries(atoms.segment)
    if changes_segment[1:].any() and (changes_segment & ~atoms.find_id_boundaries()).sum() > 2:
        return replace(atoms, segment=np.zeros_like(atoms.segment))
    return atoms
