"""Read a user's task: a table of labels that refers to structure files."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.data.split_names import parse_split_column
from aminoaseed.data.tasks.labels import parse_labels
from aminoaseed.data.tasks.rigid_copies import find_rigid_copy
from aminoaseed.data.tasks.structure_cache import StructureCache
from aminoaseed.data.tasks.task import Example, Task
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.tables import Table, read_table

TASK_COLUMNS = ("structure", "split", "label")
MAX_UNMATCHED_FRACTION = 0.05
"""If more labels than this match no residue, the table probably uses another residue numbering."""

_RESIDUE_PATTERN = re.compile(r"(?P<number>[+-]?\d+([.,]\d+)?([eE][+-]\d+)?) *(?P<insertion_code>[A-Za-z]?)")
logger = logging.getLogger(__name__)

type _ResidueId = tuple[int, str]


class ChainRows(NamedTuple):
    """Hold a chain and the indices of the table rows that refer to it."""

    chain: Chain
    row_indices: list[int]


def read_task(path: Path, structure_cache: StructureCache | None = None, task_type: str | None = None) -> Task:
    """Read a task table and the structures that it refers to.

    Args:
        path: A table with the columns `structure`, `split`, `label` and, for per-residue labels, `residue`.
        structure_cache: A cache shared with other tables.
        task_type: `binary`, `regression` or `classes`. By default it comes from the table's `task_type` column, or
            is inferred from the labels.

    Raises:
        InputError: The table is invalid or ambiguous, or a chain or a rigid copy of it is in two splits.
    """
    table = read_table(path, TASK_COLUMNS)
    splits = parse_split_column(table)
    residue_ids = _parse_residue_ids(table) if "residue" in table.columns else None
    labels = parse_labels(table, task_type)
    groups = [cell.casefold() for cell in table.get_optional_column("group")]
    chain_rows = group_rows_by_chain(table, structure_cache or StructureCache())

    examples = []
    unmatched_rows: list[int] = []
    for chain, row_indices in chain_rows:
        split = _get_single_value(table, row_indices, splits, f"{chain.label} is in two splits")
        group = _get_single_value(table, row_indices, groups, f"{chain.label} is in two groups")
        labeled_rows = [index for index in row_indices if not math.isnan(labels.values[index])]
        if residue_ids is None:
            chain_labels = _build_chain_labels(table, chain, labeled_rows, labels.values)
        else:
            rows_by_residue = _index_rows_by_residue(table, labeled_rows, residue_ids, labels.values)
            chain_labels, chain_unmatched_rows = _build_residue_labels(chain, rows_by_residue, labels.values)
            unmatched_rows += chain_unmatched_rows
        if not np.isnan(chain_labels).all():
            examples.append(Example(chain, chain_labels, split, group or chain.digest))
    _reject_rigid_copies(table, chain_rows, splits)
    _report_unmatched_rows(table, unmatched_rows, sum(not math.isnan(value) for value in labels.values))
    return Task(path.stem, labels.task_type, examples, labels.classes)


def group_rows_by_chain(table: Table, structure_cache: StructureCache) -> list[ChainRows]:
    """Return each distinct chain of `table` with its rows. An exact copy under another name is the same chain."""
    rows_by_reference: dict[tuple[str, str], list[int]] = {}
    references = zip(table.columns["structure"], table.get_optional_column("chain"), strict=True)
    for row_index, reference in enumerate(references):
        rows_by_reference.setdefault(reference, []).append(row_index)

    rows_by_digest: dict[str, ChainRows] = {}
    for structure, chain_id in track_progress(list(rows_by_reference), f"Reading {table.path.name}"):
        row_indices = rows_by_reference[structure, chain_id]
        chain = read_row_chain(table, row_indices[0], structure_cache, structure, chain_id)
        rows_by_digest.setdefault(chain.digest, ChainRows(chain, [])).row_indices.extend(row_indices)
    structure_cache.log_omissions()
    return list(rows_by_digest.values())


def read_row_chain(
    table: Table, row_index: int, structure_cache: StructureCache, structure: str, chain_id: str
) -> Chain:
    """Return the chain `chain_id` of the file `structure`. An error names the line of row `row_index`."""
    if not structure:
        raise table.create_error(row_index, "the row names no structure")
    try:
        return structure_cache.get_chain(table.path.parent, structure, chain_id)
    except InputError as error:
        hint = "; write '# ' before a comment" if structure.startswith("#") else ""
        raise table.create_error(row_index, f"{error}{hint}") from error


def _get_single_value(table: Table, row_indices: list[int], column: Sequence[str], message: str) -> str:
    first_value = column[row_indices[0]]
    for row_index in row_indices:
        if column[row_index] != first_value:
            first_line = table.line_numbers[row_indices[0]]
            raise table.create_error(
                row_index, f"{message}: {column[row_index]!r} here and {first_value!r} on line {first_line}"
            )
    return first_value


def _reject_rigid_copies(table: Table, chain_rows: list[ChainRows], splits: Sequence[str]) -> None:
    chains = [chain for chain, _ in chain_rows]
    first_rows = [row_indices[0] for _, row_indices in chain_rows]
    indices = find_rigid_copy(chains, [splits[row_index] for row_index in first_rows])
    if indices is None:
        return
    original_row, copy_row = (first_rows[index] for index in indices)
    original, copy = (chains[index] for index in indices)
    raise table.create_error(
        copy_row,
        f"one chain is in two splits: {copy.label} ({splits[copy_row]}) is a copy of {original.label} "
        f"({splits[original_row]}, line {table.line_numbers[original_row]}), up to a rotation and a translation",
    )


def _parse_residue_ids(table: Table) -> list[_ResidueId]:
    cells = table.columns["residue"]
    if "insertion_code" in table.columns:
        cells = [cell + code.strip(".?") for cell, code in zip(cells, table.columns["insertion_code"], strict=True)]
    residue_ids = {}
    for cell in dict.fromkeys(cells):
        match = _RESIDUE_PATTERN.fullmatch(cell.replace("\N{MINUS SIGN}", "-"))
        number = float(match["number"].replace(",", ".")) if match else math.nan
        if match is None or not number.is_integer():
            raise table.create_error(cells.index(cell), f"a residue is written 112 or 112A, not {cell!r}")
        residue_ids[cell] = int(number), match["insertion_code"].upper()
    return [residue_ids[cell] for cell in cells]


def _build_chain_labels(table: Table, chain: Chain, row_indices: list[int], values: list[float]) -> NDArray[np.float32]:
    label = values[row_indices[0]] if row_indices else math.nan
    for row_index in row_indices:
        if values[row_index] != label:
            raise table.create_error(
                row_index,
                f"the label contradicts line {table.line_numbers[row_indices[0]]}. For per-residue labels, the column "
                f"'residue' is missing; the header has {', '.join(table.columns)}",
            )
    return np.full(len(chain), label, np.float32)


def _index_rows_by_residue(
    table: Table, row_indices: list[int], residue_ids: list[_ResidueId], values: list[float]
) -> dict[_ResidueId, int]:
    rows_by_residue: dict[_ResidueId, int] = {}
    for row_index in row_indices:
        first_row = rows_by_residue.setdefault(residue_ids[row_index], row_index)
        if values[first_row] != values[row_index]:
            raise table.create_error(row_index, f"the label contradicts line {table.line_numbers[first_row]}")
    return rows_by_residue


def _build_residue_labels(
    chain: Chain, rows_by_residue: dict[_ResidueId, int], values: list[float]
) -> tuple[NDArray[np.float32], list[int]]:
    """Return the `[residue_count]` labels of `chain`, and the indices of the rows that match none of its residues."""
    residue_ids = [(number, code.upper()) for number, code in chain.residue_ids()]
    row_indices = [rows_by_residue.get(residue_id) for residue_id in residue_ids]
    labels = [math.nan if row_index is None else values[row_index] for row_index in row_indices]
    unmatched_rows = [rows_by_residue[residue_id] for residue_id in rows_by_residue.keys() - residue_ids]
    return np.array(labels, np.float32), unmatched_rows


def _report_unmatched_rows(table: Table, unmatched_rows: list[int], label_count: int) -> None:
    if not unmatched_rows:
        return
    row_index = min(unmatched_rows)
    message = (
        f"{len(unmatched_rows):,} of {label_count:,} labels match no residue; the first is residue "
        f"{table.columns['residue'][row_index]} of {table.columns['structure'][row_index]}"
    )
    if len(unmatched_rows) > MAX_UNMATCHED_FRACTION * label_count:
        raise table.create_error(row_index, f"{message}. `residue` must be the author number in the structure file")
    logger.warning("%s: %s. They are skipped.", table.path, message)
