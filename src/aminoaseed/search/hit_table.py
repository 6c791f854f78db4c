"""Foldseek's tab-separated table of hits, which has no header."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from aminoaseed.search.hits import Hit
from aminoaseed.utils.errors import InputError, format_suggestion
from aminoaseed.utils.files import check_overwrite, write_atomically
from aminoaseed.utils.tables import escape_formula

DEFAULT_COLUMNS = "query,target,fident,alnlen,mismatch,gapopen,qstart,qend,tstart,tend,evalue,bits"
_COLUMN_FORMATS = {
    **dict.fromkeys(("query", "target", "qseq", "tseq", "qaln", "taln", "cigar"), "s"),
    **dict.fromkeys(("alnlen", "nident", "mismatch", "gapopen", "bits"), "d"),
    **dict.fromkeys(("qstart", "qend", "tstart", "tend", "qlen", "tlen"), "d"),
    **dict.fromkeys(("fident", "pident", "qcov", "tcov"), ".3f"),
    **dict.fromkeys(("evalue", "qtmscore", "ttmscore", "alntmscore", "lddt", "rmsd"), ".3E"),
    **dict.fromkeys(("u", "t"), ".6f"),
}
_CELL_PATTERNS = {"s": r"\S+", "d": r"\d+", ".3f": r"\d+\.\d{3}", ".3E": r"\d\.\d{3}E[+-]\d+", ".6f": r"[-\d.,]+"}
_MAX_LINE_LENGTH = 1 << 17


def parse_columns(columns: str | Sequence[str]) -> list[str]:
    """Return the validated names in `columns`, which is a list or comma-separated text."""
    names = columns.lower().replace(",", " ").split() if isinstance(columns, str) else list(columns)
    for name in names or [""]:
        if name not in _COLUMN_FORMATS:
            raise InputError(f"unknown output column {name!r}. {format_suggestion(name, _COLUMN_FORMATS)}")
    return names


def write_hit_table(
    hits: Iterable[Hit], path: str | os.PathLike[str], columns: str | Sequence[str] = DEFAULT_COLUMNS
) -> int:
    """Write one line for each of `hits`, atomically, and return their number.

    Args:
        hits: The hits, which are consumed lazily, after the other arguments are validated.
        path: The output file. An existing file is replaced only if it is a hit table.
        columns: Attribute names of `Hit`, as a list or separated by commas.
    """
    path = Path(path).expanduser()
    names = parse_columns(columns)
    check_overwrite(path, partial(_is_hit_table, names=names), "a hit table")
    hit_count = 0
    with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8", errors="replace") as file:
        for hit in hits:
            file.write("\t".join([_format_cell(hit, name) for name in names]) + "\n")
            hit_count += 1
    return hit_count


def _format_cell(hit: Hit, name: str) -> str:
    value = getattr(hit, name)
    if isinstance(value, np.ndarray):
        return ",".join(format(element, _COLUMN_FORMATS[name]) for element in value.flat)
    return escape_formula(value) if name in ("query", "target") else format(value, _COLUMN_FORMATS[name])


def _is_hit_table(path: Path, names: list[str]) -> bool:
    """Return whether the first line of `path` has a cell formatted as an E-value, or the numeric columns `names`."""
    with path.open(encoding="utf-8") as file:
        line = file.readline(_MAX_LINE_LENGTH).rstrip("\n")
    formats = [_COLUMN_FORMATS[name] for name in names]
    if set(formats) != {"s"} and re.fullmatch("\t".join(_CELL_PATTERNS[spec] for spec in formats), line):
        return True
    cells = line.split("\t")
    return len(cells) > 2 and any(re.fullmatch(_CELL_PATTERNS[".3E"], cell) for cell in cells)
