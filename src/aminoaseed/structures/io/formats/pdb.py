"""The records of a PDB, PQR or PDBQT file: its header, its models, and the lines of each model.

General-purpose parsers regroup atoms and discard TER records, but chain building needs both.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.io.atoms import NOT_PLDDT_REMARK, Header, Model, ParsedFile, classify_b_factors
from aminoaseed.structures.io.formats.fields import SPACE, gather_fields, parse_cell, view_as_keys
from aminoaseed.structures.io.formats.pdb_atoms import COORDS_END, AtomRecords, parse_atom_records
from aminoaseed.utils.errors import InputError

_SIGNATURE = re.compile(
    rb"(?:^|[\r\n])[ \t]*(?:ATOM[ \t\d]|HETATM)"
    rb"(?:[^\r\n]{24,25}[ \d.+-]{8}|[^\r\n]{8,40}(?:[ \t]+-?\d+\.\d+){3})|^HEADER    "
)
_INDENTATION = re.compile(rb"^[ \t]+(?=ATOM |HETATM|TER|END|MODEL |CRYST1)", re.MULTILINE)
_PREDICTION_KEYWORDS = (b"ALPHAFOLD", b"ESMFOLD", b"COLABFOLD", b"OPENFOLD", b"OMEGAFOLD", b"PLDDT")
_CELL_COLUMNS = ((6, 15), (15, 24), (24, 33), (33, 40), (40, 47), (47, 54))
_ATOM_KEY, _HETATM_KEY = np.frombuffer(b"ATOMHETA", dtype=np.uint32)
_DELIMITER_KEYS = np.array([b"TER ", b"TER\t", b"END ", b"MODE", b"ENDM", b"CRYS"]).view(np.uint32)
_ATOM_ID_COLUMNS = slice(12, 27)
_REFERENCE_RECORD_COUNT = 20


@dataclass(frozen=True)
class PdbLines:
    """Index the lines of a PDB file.

    Attributes:
        content: The text, with LF line endings and no indentation before records.
        starts: `[line_count]` byte offsets.
        lengths: `[line_count]` lengths without the line ending.
        atom_lines: The indices of the ATOM and HETATM lines.
        delimiter_lines: The indices of the TER, END, MODEL, ENDMDL and CRYST1 lines, by their first four bytes.
    """

    content: bytes
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    atom_lines: NDArray[np.int64]
    delimiter_lines: dict[bytes, list[int]]

    def get_line(self, index: int) -> bytes:
        """Return the line at `index` without its line ending."""
        start = self.starts[index]
        return self.content[start : start + self.lengths[index]]

    def find_records(self, *names: bytes) -> list[int]:
        """Return the sorted indices of the delimiter lines that start with one of the four-byte `names`."""
        return sorted(index for name in names for index in self.delimiter_lines.get(name, ()))


def is_pdb(content: bytes) -> bool:
    """Return whether `content` has an atom record or starts with a HEADER record."""
    # Starting at the first likely match skips the header, where the search is slow.
    offset = max(content.find(b"\nATOM  "), 0)
    return bool(_SIGNATURE.search(content, offset) or (offset and _SIGNATURE.search(content)))


def index_lines(content: bytes) -> PdbLines:
    """Find the lines of `content`, which has LF line endings."""
    (newlines,) = (np.frombuffer(content, dtype=np.uint8) == ord("\n")).nonzero()
    starts, ends = np.concatenate([[0], newlines + 1]), np.concatenate([newlines, [len(content)]])
    lengths = ends - starts
    prefixes = gather_fields(content, starts, lengths, 8)
    if ((prefixes[:, 0] <= SPACE) & (lengths > 3)).any():
        unindented_content, indented_count = _INDENTATION.subn(b"", content)
        if indented_count:
            return index_lines(unindented_content)
    record_names = view_as_keys(prefixes[:, :4])
    # ATOM is followed by a space or a digit. Bytes that are not ASCII are negative as int8, and are rejected later.
    is_atom = (record_names == _ATOM_KEY) & (prefixes[:, 4].view(np.int8) <= ord("9"))
    is_atom |= record_names == _HETATM_KEY
    (candidates,) = (record_names == _DELIMITER_KEYS[:, None]).any(axis=0).nonzero()
    delimiter_lines: dict[bytes, list[int]] = {}
    for index, name in zip(candidates.tolist(), record_names[candidates].view("S4").tolist(), strict=True):
        delimiter_lines.setdefault(name, []).append(index)
    return PdbLines(content, starts, lengths, is_atom.nonzero()[0], delimiter_lines)


def parse_pdb(content: bytes, all_models: bool = False, all_atoms: bool = False) -> ParsedFile:
    """Parse PDB, PQR or PDBQT text with LF line endings.

    Args:
        content: The text.
        all_models: Whether to parse the models after the first.
        all_atoms: Whether to keep the side-chain atoms that a chain does not need.
    """
    lines = index_lines(content)
    if not len(lines.atom_lines):
        return ParsedFile([])
    _check_last_line(lines)
    model_lines = _split_models(lines)
    numbers = _get_model_numbers(lines, model_lines)
    requested_lines = model_lines if all_models else model_lines[:1]
    models = _parse_models(lines, requested_lines, numbers, all_atoms)
    header = _parse_header(content[: lines.starts[lines.atom_lines[0]]])
    return ParsedFile(models, header, len(model_lines) - len(requested_lines))


def _check_last_line(lines: PdbLines) -> None:
    """Raise `InputError` if the file ends, without a line ending, in the middle of a coordinate record."""
    line = lines.get_line(-1)
    if not line.strip():
        return
    if lines.atom_lines[-1] == len(lines.starts) - 1:
        previous_indices = lines.atom_lines[-_REFERENCE_RECORD_COUNT - 1 : -1]
        previous_lines = [lines.get_line(index).rstrip() for index in previous_indices]
        is_shorter = len(line) < min(map(len, previous_lines), default=0)
        has_fewer_fields = len(line.split()) < min((len(other.split()) for other in previous_lines), default=0)
        has_fixed_columns = line[34:COORDS_END:8] == b"..."
        is_appended_ligand = line.startswith(b"HETATM") and len(line) in (COORDS_END, 60, 66)
        is_truncated = is_shorter and (has_fixed_columns or has_fewer_fields) and not is_appended_ligand
    else:
        is_partial_name = any(name.startswith(line) for name in (b"ATOM", b"HETA", b"ANISOU"))
        is_truncated = is_partial_name or (line.startswith(b"ANISOU") and len(line) < 70)
    if is_truncated:
        raise InputError(
            f"line {len(lines.starts)}: the last record is cut short, so the file is truncated: "
            f"{line.decode(errors='replace')!r}"
        )


def _split_models(lines: PdbLines) -> list[NDArray[np.int64]]:
    """Return the atom line indices of each model."""
    atom_lines = lines.atom_lines
    starts = set(atom_lines.searchsorted(lines.find_records(b"MODE", b"ENDM")).tolist())
    # END separates the frames of a trajectory, but also the chains of concatenated files.
    first_atom_id = lines.get_line(atom_lines[0])[_ATOM_ID_COLUMNS]
    for start in atom_lines.searchsorted(lines.find_records(b"END ")).tolist():
        if start < len(atom_lines) and lines.get_line(atom_lines[start])[_ATOM_ID_COLUMNS] == first_atom_id:
            starts.add(start)
    return [atom_lines[start:stop] for start, stop in pairwise(sorted(starts | {0, len(atom_lines)}))]


def _get_model_numbers(lines: PdbLines, model_lines: list[NDArray[np.int64]]) -> list[int]:
    """Return the serial numbers of the MODEL records if each model has its own, otherwise count from 1."""
    serials = [lines.get_line(index)[5:].strip() for index in lines.find_records(b"MODE")]
    numbers = list(dict.fromkeys(int(serial) for serial in serials if serial.isdigit() and len(serial) < 10))
    return numbers if len(numbers) == len(model_lines) else list(range(1, len(model_lines) + 1))


def _parse_models(
    lines: PdbLines, model_lines: list[NDArray[np.int64]], numbers: list[int], all_atoms: bool
) -> Iterator[Model]:
    ter_lines = np.array(lines.find_records(b"TER ", b"TER\t", b"END "), dtype=np.int64)
    cell_lines = lines.find_records(b"CRYS")
    for number, line_indices in zip(numbers, model_lines, strict=False):
        records = AtomRecords(
            content=lines.content,
            starts=lines.starts[line_indices],
            lengths=lines.lengths[line_indices],
            line_indices=line_indices,
            ter_counts=ter_lines.searchsorted(line_indices),
        )
        box = None
        if cell_lines:
            # A simulation at constant pressure writes a cell before each frame.
            cell_index = max(bisect(cell_lines, line_indices[0]) - 1, 0)
            box = _parse_cryst1(lines.get_line(cell_lines[cell_index]))
        yield Model(number, parse_atom_records(records, all_atoms), len(line_indices), box)


def _parse_cryst1(line: bytes) -> NDArray[Any] | None:
    return parse_cell([line[start:stop] for start, stop in _CELL_COLUMNS])


@cache
def _parse_date(text: str) -> str | None:
    try:
        return datetime.strptime(text, "%d-%b-%y").date().isoformat()
    except ValueError:
        return None


def _parse_header(text: bytes) -> Header:
    # A pattern that starts with a literal is searched many times faster than one that starts with ^.
    deposited = None
    if date_match := re.search(rb"HEADER(?<![^\n]HEADER).{44}(\d\d-[A-Za-z]{3}-\d\d)", text):
        deposited = _parse_date(date_match[1].decode())
    resolution_match = re.search(rb"REMARK   2 RESOLUTION\. +(\d+\.?\d*)", text)
    resolution = float(resolution_match[1]) if resolution_match else None
    method_match = re.search(rb"EXPDTA +(.*)", text)
    method = method_match[1].decode(errors="replace").strip() if method_match else ""
    is_experimental = bool(resolution) or NOT_PLDDT_REMARK.encode() in text
    searched_text = b"" if is_experimental else text.upper()
    is_prediction = any(keyword in searched_text for keyword in _PREDICTION_KEYWORDS)
    return Header(deposited, resolution, classify_b_factors(method, is_experimental, is_prediction))
