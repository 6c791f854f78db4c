"""Read and write small tables, in the forms that people type and spreadsheets save."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import check_overwrite, has_prefix, write_atomically

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)

_SEPARATORS = ",\t;| "
_MAX_HEADER_LINE = 50
_COLUMN_ALIASES = {
    **dict.fromkeys(("name", "file", "path", "entry", "pdb", "pdb_id"), "structure"),
    **dict.fromkeys(("residue_number", "resnum", "resi", "res_id"), "residue"),
    **dict.fromkeys(("icode", "ins_code"), "insertion_code"),
    "chain_id": "chain",
    "set": "split",
}
# Text that a spreadsheet would evaluate. A negative number, or a residue such as -1A, is not a formula.
_FORMULA_PATTERN = re.compile(r"[=+@\t\r]|-(?![\d.,]*[A-Za-z]?$|[\d.]+[eE][+-]?\d+$)")

type _Row = tuple[int, list[str]]
"""A line number and the cells on that line."""


class MissingColumnError(InputError):
    """Signal that no row of a file is a header with all required columns.

    Attributes:
        matched_count: The number of required columns in the best candidate for the header.
    """

    matched_count = 0


@dataclass(frozen=True)
class Table:
    """Hold the cells of a table as text.

    Attributes:
        path: The file that was read.
        columns: The cells of each column, by normalized column name.
        line_numbers: The line on which each row ends.
    """

    path: Path
    columns: dict[str, list[str]]
    line_numbers: list[int]

    def get_rows(self) -> list[dict[str, str]]:
        """Return each row as a mapping from column name to cell."""
        return [dict(zip(self.columns, cells, strict=True)) for cells in zip(*self.columns.values(), strict=True)]

    def get_optional_column(self, name: str) -> list[str]:
        """Return the column `name`, or empty cells if the table does not have it."""
        return self.columns.get(name) or [""] * len(self.line_numbers)

    def create_error(self, row_index: int, message: str) -> InputError:
        """Return an InputError that prefixes `message` with the path and the line number of row `row_index`."""
        return InputError(f"{self.path}, line {self.line_numbers[row_index]}: {message}")


class _Header(NamedTuple):
    line_number: int
    cells: list[str]
    names: list[str]
    matched_count: int


def read_table(path: Path, required_columns: Collection[str]) -> Table:
    """Read a delimited text file or a workbook.

    The header is the first row that has all `required_columns`, in any letter case. Titles above it, empty rows,
    repeated headers and comments are skipped.

    Raises:
        MissingColumnError: No row has all `required_columns`.
        InputError: The file cannot be parsed, or has no rows.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        header, rows = _read_workbook(path, required_columns)
    else:
        header, rows = _read_delimited_text(path, required_columns)
    if header.matched_count < len(required_columns):
        raise _create_missing_column_error(path, header, required_columns)
    for name in filter(None, header.names):
        if header.names.count(name) > 1:
            raise InputError(f"{path}: more than one column means {name!r}")

    rows = [(number, cells) for number, cells in rows if number > header.line_number and cells != header.cells]
    rows = _remove_comments(path, header, rows, required_columns)
    if not rows:
        raise InputError(f"{path}: the table has no rows")
    column_count = len(header.names)
    for line_number, cells in rows:
        if any(cells[column_count:]):
            raise InputError(
                f"{path}, line {line_number}: the row has more cells than the header's {column_count}; "
                "quote cells that contain the separator"
            )
        cells.extend([""] * (column_count - len(cells)))
    columns = {name: [cells[index] for _, cells in rows] for index, name in enumerate(header.names) if name}
    return Table(path, columns, [line_number for line_number, _ in rows])


def read_user_text(path: Path) -> str:
    """Return the text of a UTF-8, UTF-16 or Windows-1252 file, with `\\n` line endings."""
    from bs4.dammit import UnicodeDammit

    with wrap_errors(path):
        content = path.read_bytes()
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path}: the file is not text; save it as CSV in UTF-8")
    return io.StringIO(text, newline=None).read()


def _read_delimited_text(path: Path, required_columns: Collection[str]) -> tuple[_Header, list[_Row]]:
    text = read_user_text(path)
    first_lines = "".join(islice(io.StringIO(text), _MAX_HEADER_LINE))
    with wrap_errors(path, "the file is not CSV or TSV", csv.Error):
        headers = {}
        for separator in _SEPARATORS:
            headers[separator] = _find_header(_parse_rows(first_lines, separator), required_columns, separator == " ")
        separator = max(headers, key=lambda candidate: headers[candidate].matched_count)
        # An unclosed quote would silently consume all later rows, including this sentinel.
        *rows, (_, last_cells) = _parse_rows(f"{text}\nEND", separator)
    if last_cells != ["END"]:
        line_number = rows[-1][0] + 1 if rows else 1
        raise InputError(f"{path}, line {line_number}: a quote is never closed")
    return headers[separator], rows


def _parse_rows(text: str, separator: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    has_escaped_cells = "'" in text
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells]
        if has_escaped_cells:
            cells = list(map(unescape_cell, cells))
        if any(cells):
            yield reader.line_num, cells


def _read_workbook(path: Path, required_columns: Collection[str]) -> tuple[_Header, list[_Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    sheets: dict[str, tuple[_Header, list[_Row]]] = {}
    with wrap_errors(path, "the file is not a readable workbook", CalamineError), path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
        for name in workbook.sheet_names:
            rows = _read_sheet(workbook.get_sheet_by_name(name, load_merged_cells=True))
            sheets[name] = _find_header(rows[:_MAX_HEADER_LINE], required_columns), rows
    matching_names = [name for name, (header, _) in sheets.items() if header.matched_count == len(required_columns)]
    if len(matching_names) > 1:
        raise InputError(f"{path}: the sheets {', '.join(matching_names)} each hold a table; keep one in each file")
    return max(sheets.values(), key=lambda sheet: sheet[0].matched_count)


def _read_sheet(sheet: CalamineSheet) -> list[_Row]:
    """Return the non-empty rows of `sheet`. A cell that is merged over several rows applies to each of them."""
    rows = [list(map(_format_workbook_cell, values)) for values in sheet.to_python(skip_empty_area=False)]
    for (first_row, column_index), (last_row, _) in sheet.merged_cell_ranges or ():
        for cells in rows[first_row + 1 : last_row + 1]:
            cells[column_index : column_index + 1] = rows[first_row][column_index : column_index + 1]
    return [(line_number, cells) for line_number, cells in enumerate(rows, start=1) if any(cells)]


def _format_workbook_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _find_header(rows: Iterable[_Row], required_columns: Collection[str], is_space_separated: bool = False) -> _Header:
    """Return the first of `rows` with the highest number of `required_columns`."""
    candidates = []
    for line_number, cells in rows:
        if is_space_separated and not cells[0].strip("#"):
            continue  # A comment, such as `# my file list`.
        names = [normalize_name(cell.lstrip("# ")) for cell in cells]
        names = [name if _COLUMN_ALIASES.get(name) in names else _COLUMN_ALIASES.get(name, name) for name in names]
        candidates.append(_Header(line_number, cells, names, len(set(required_columns).intersection(names))))
    return max(candidates, key=lambda header: header.matched_count, default=_Header(0, [], [], 0))


def _create_missing_column_error(path: Path, header: _Header, required_columns: Collection[str]) -> InputError:
    if header.matched_count:
        missing_columns = ", ".join(repr(name) for name in required_columns if name not in header.names)
        error = MissingColumnError(
            f"{path}, line {header.line_number}: missing column {missing_columns}; "
            f"the header has {', '.join(filter(None, header.cells))}"
        )
    else:
        error = MissingColumnError(f"{path}: no header row with the columns {', '.join(required_columns)}")
    error.matched_count = header.matched_count
    return error


def _remove_comments(path: Path, header: _Header, rows: list[_Row], required_columns: Collection[str]) -> list[_Row]:
    """Return `rows` without comments. A row such as `#1,a.pdb,train`, which fills every required column, is data."""
    required_indices = [header.names.index(name) for name in required_columns]
    data_rows = []
    hash_line_numbers = []
    for line_number, cells in rows:
        if cells[0].startswith("#"):
            is_complete = all(index < len(cells) and cells[index] for index in required_indices)
            if not is_complete or not cells[0].split()[0].strip("#"):
                continue
            hash_line_numbers.append(line_number)
        data_rows.append((line_number, cells))
    # The caller validates a required first column. In any other column, a disabled row would go unnoticed.
    if 0 < len(hash_line_numbers) < len(data_rows) and header.names[0] not in required_columns:
        raise InputError(
            f"{path}, line {hash_line_numbers[0]}: the row starts with '#', so it could be data or a comment; "
            "write '# ' before a comment, or move another column to the front"
        )
    return data_rows


def normalize_name(text: str) -> str:
    """Return `text` in lower case with underscores for spaces and hyphens: `Fold test` gives `fold_test`."""
    return re.sub(r"[\s-]+", "_", text.lower())


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write a CSV file atomically. Text that a spreadsheet would evaluate is escaped; NaN and None are empty cells.

    Args:
        path: The output file.
        columns: The header.
        rows: For each row, its values by column name.
    """
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_format_cell, columns))
        writer.writerows([_format_cell(row.get(name)) for name in columns] for row in rows)


def validate_table_output(path: Path, columns: Sequence[str]) -> None:
    """Raise InputError unless `path` is absent, empty, or a table that `write_table` wrote with exactly `columns`."""
    header = ",".join(columns)
    check_overwrite(path, lambda existing: has_prefix(existing, f"{header}\n"), f"a table with the header {header}")


def escape_formula(text: str) -> str:
    """Return `text` with a leading apostrophe if a spreadsheet would evaluate it."""
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def unescape_cell(text: str) -> str:
    """Return `text` without the apostrophe that `escape_formula` adds."""
    return text[1:] if text.startswith("'") and _FORMULA_PATTERN.match(text, 1) else text


def _format_cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    return escape_formula(value) if isinstance(value, str) else value
