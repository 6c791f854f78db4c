"""The strict reader of the CSV tables in a results directory."""

import csv
import io
import math
from collections.abc import Collection
from pathlib import Path

from aminoaseed.results.benchmark_files import FORMAT_VERSION
from aminoaseed.utils.errors import InputError, check_format_version, wrap_errors
from aminoaseed.utils.files import read_text
from aminoaseed.utils.tables import unescape_cell

type ResultRow = dict[str, str]


def read_result_table(path: Path, required_columns: Collection[str]) -> list[ResultRow]:
    """Read a table as a benchmark writes it: comma-separated UTF-8 with the header on the first line.

    Args:
        path: The table. A missing file has no rows, because a benchmark writes no empty table.
        required_columns: The columns that the header must contain.

    Returns:
        For each row, its cells by column name.

    Raises:
        InputError: A column is missing, a row has another number of cells than the header, or the format is newer.
    """
    if not path.exists():
        return []
    text = read_text(path)
    has_escaped_cells = "'" in text
    reader = csv.reader(io.StringIO(text), strict=True)
    rows = []
    with wrap_errors(path, "the file is corrupt", csv.Error, ValueError):
        header = next(reader, [])
        missing_columns = [name for name in required_columns if name not in header]
        if missing_columns:
            raise InputError(
                f"line 1 is not the comma-separated header of a results table: it lacks {', '.join(missing_columns)}"
            )
        for cells in filter(any, reader):
            if len(cells) != len(header):
                raise InputError(f"{path}, line {reader.line_num}: expected {len(header)} cells, got {len(cells)}")
            values = map(unescape_cell, cells) if has_escaped_cells else cells
            rows.append(dict(zip(header, values, strict=True)))
        for version in {row.get("format_version") or "1" for row in rows}:
            check_format_version(int(version), FORMAT_VERSION)
    return rows


def parse_number(cell: str) -> float:
    """Convert a cell of a results table to a float. An empty cell, which marks an undefined value, gives NaN."""
    return float(cell) if cell else math.nan
