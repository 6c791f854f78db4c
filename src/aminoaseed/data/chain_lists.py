"""Users' lists of chains, with or without splits, and the matching of their rows to structure files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from aminoaseed.data.split_names import parse_split_column
from aminoaseed.data.store import TRAIN
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.file_types import get_structure_name
from aminoaseed.structures.pdb_ids import normalize_entry_name, parse_pdb_id
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.tables import WORKBOOK_SUFFIXES, MissingColumnError, read_table, read_user_text

_COMMENT_PATTERN = re.compile(r"(^|\s)#.*")
_ENTRY_AND_CHAIN_PATTERN = re.compile(r"(\S+?)[\s,;]+([A-Za-z0-9]{1,4})[\s,;]*")
_NAME_AND_CHAIN_PATTERN = re.compile(r"(.+)[_.:]([^_.:]+)")


class ListRow(NamedTuple):
    """Hold one row of a chain list.

    Attributes:
        structure: A path, a file name or an id, as written.
        chain_id: The chain, or "" for all chains of the structure.
        split: The normalized split name.
    """

    structure: str
    chain_id: str = ""
    split: str = TRAIN

    def __str__(self) -> str:
        return f"{self.structure} {self.chain_id}".strip()


class _MatchKey(NamedTuple):
    """Identify chains either by `resolved_path`, or by `name` and the trailing `directories` of their path."""

    chain_id: str
    resolved_path: Path | None = None
    directories: tuple[str, ...] = ()
    name: str = ""


def read_chain_list(path: Path) -> list[ListRow]:
    """Read a table with a `structure` column and optionally a `chain` column, or a list with no header."""
    try:
        table = read_table(path, ["structure"])
    except MissingColumnError:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise
        return _read_headerless_list(path)
    if not any(table.columns["structure"]):
        # A title such as `My PDB list` was taken for the header.
        return _read_headerless_list(path)
    rows = map(ListRow, table.columns["structure"], table.get_optional_column("chain"), strict=True)
    return [row for row in rows if row.structure]


def read_split_table(path: Path) -> list[ListRow]:
    """Read a table with the columns `structure`, `split` and optionally `chain`."""
    table = read_table(path, ["structure", "split"])
    splits = parse_split_column(table)
    return list(map(ListRow, table.columns["structure"], table.get_optional_column("chain"), splits, strict=True))


def _read_headerless_list(path: Path) -> list[ListRow]:
    rows = []
    for raw_line in read_user_text(path).splitlines():
        line = _COMMENT_PATTERN.sub("", raw_line).replace('"', "").strip()
        match = _ENTRY_AND_CHAIN_PATTERN.fullmatch(line)
        if match and parse_pdb_id(match[1]) and not parse_pdb_id(match[2]):
            rows.append(ListRow(match[1], match[2]))
            continue
        # Spaces separate ids, but are part of a path.
        fields = line.replace(",", " ").split()
        cells = fields if all(map(parse_pdb_id, fields)) else re.split(r"[,;\t]", line)
        rows += [ListRow(cell.strip()) for cell in cells if cell.strip()]
    if not rows:
        raise InputError(f"{path}: the list is empty")
    return rows


class ChainMatcher:
    """Match chains to the rows of a list.

    A row that is the path of an existing file, relative to the list or to the working directory, matches that file
    only. Any other row matches by name and by the directories that it includes, and must not match several files.

    Args:
        path: The file that `rows` were read from.
        rows: The result of `read_chain_list` or `read_split_table`.
    """

    def __init__(self, path: Path, rows: list[ListRow]) -> None:
        self.path = path
        self._unmatched_rows = dict.fromkeys(rows)
        self._rows_by_key: dict[_MatchKey, list[ListRow]] = {}
        self._matched_files: dict[_MatchKey, Path] = {}
        for row in self._unmatched_rows:
            for key in self._build_row_keys(row):
                self._rows_by_key.setdefault(key, []).append(row)

    def get_split(self, file: Path, chain: Chain) -> str | None:
        """Return the split of `chain`, which was read from `file`, or None if no row matches it.

        A row that names the chain takes precedence over a row that names only its file.

        Raises:
            InputError: Rows give the chain two splits, or a row also matched a different file.
        """
        chain_rows = self._match_rows(file, chain.chain_id)
        file_rows = self._match_rows(file, "")
        splits = sorted({row.split for row in chain_rows or file_rows})
        if len(splits) > 1:
            raise InputError(f"{self.path}: {chain.label} is in both {' and '.join(splits)}")
        return splits[0] if splits else None

    def get_unmatched_rows(self) -> list[ListRow]:
        """Return the rows that no call of `get_split` has matched."""
        return list(self._unmatched_rows)

    def _build_row_keys(self, row: ListRow) -> Iterator[_MatchKey]:
        reference = PurePosixPath(row.structure.replace("\\", "/"))
        path = Path(os.path.expanduser(reference))  # noqa: PTH111 - Path.expanduser raises for a name such as `~x`
        for candidate in (self.path.parent / path, path):
            if os.path.isfile(candidate):  # noqa: PTH113 - Path.is_file raises for a name that is too long
                yield _MatchKey(row.chain_id, candidate.resolve())
                return
        directories = tuple(part for part in reference.parent.parts if part != "..")
        name = get_structure_name(path)
        yield _MatchKey(row.chain_id, None, directories, _normalize_file_name(name))
        if row.chain_id or name != path.name:
            return
        # `1abc_A` is a file of that name, or chain A of the file 1abc.
        pdb_id = parse_pdb_id(name)
        if pdb_id and pdb_id.chain_id:
            yield _MatchKey(pdb_id.chain_id, None, directories, pdb_id.entry)
        elif not pdb_id and (match := _NAME_AND_CHAIN_PATTERN.fullmatch(name)):
            yield _MatchKey(match[2], None, directories, _normalize_file_name(match[1]))

    def _match_rows(self, file: Path, chain_id: str) -> list[ListRow]:
        name = _normalize_file_name(get_structure_name(file))
        directories = Path(os.path.normpath(file.absolute())).parent.parts
        keys = [_MatchKey(chain_id, file.resolve())]
        keys += [_MatchKey(chain_id, None, directories[start:], name) for start in range(len(directories) + 1)]
        rows = []
        for key in keys:
            if key not in self._rows_by_key:
                continue
            rows += self._rows_by_key[key]
            previous_file = self._matched_files.setdefault(key, file)
            if key.resolved_path is None and not _is_same_structure(previous_file, file):
                raise InputError(
                    f"{self.path}: the row '{rows[-1]}' matches both {previous_file} and {file}; "
                    "write each file's path, relative to the list"
                )
        for row in rows:
            self._unmatched_rows.pop(row, None)
        return rows


def _normalize_file_name(name: str) -> str:
    """Return `name` in lower case, except for the chain id of a name such as `1ABC_A`."""
    pdb_id = parse_pdb_id(name)
    if pdb_id and pdb_id.chain_id:
        return f"{pdb_id.entry}_{pdb_id.chain_id}"
    return normalize_entry_name(name)


def _is_same_structure(first: Path, second: Path) -> bool:
    """Return whether two files with equal normalized names differ only in format or in the spelling of a PDB id."""
    first_name = get_structure_name(first)
    has_same_name = first_name == get_structure_name(second) or parse_pdb_id(first_name) is not None
    return first.parent == second.parent and has_same_name
