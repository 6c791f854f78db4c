"""The data that a benchmark runs on: tasks, conformer pairs, held-out sets and retrieval sets."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from aminoaseed.data.split_names import parse_split_column
from aminoaseed.data.tasks.structure_cache import StructureCache
from aminoaseed.data.tasks.task import Task
from aminoaseed.data.tasks.task_tables import TASK_COLUMNS, read_row_chain, read_task
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.structures.io.streaming import read_structures
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError, format_suggestion
from aminoaseed.utils.tables import TABLE_SUFFIXES, MissingColumnError, read_table

PAIR_COLUMNS = ("first", "second")
RETRIEVAL_COLUMNS = ("structure", "label")
_MIN_HEADER_MATCH_COUNT = 2
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConformerPair:
    """Hold two conformations of one protein.

    Attributes:
        first: One conformation.
        second: The other conformation.
        targets: Their TM-score and RMSD, if the dataset provides them.
    """

    first: Chain
    second: Chain
    targets: tuple[float, float] | None = None


@dataclass(frozen=True)
class RetrievalSet:
    """Hold chains with hierarchical labels.

    Attributes:
        chains: The chain of each row of the table.
        labels: For each chain, a dotted label such as `b.36.1.1`.
        splits: For each chain, its normalized split, or None if the table has no `split` column.
    """

    chains: list[Chain]
    labels: list[str]
    splits: list[str] | None = None


@dataclass(frozen=True)
class Suite:
    """Map dataset names to loader functions. Loading is lazy because the authors' release does not fit in memory.

    Attributes:
        failures: The error message of each file that a loader of `sets` has skipped.
    """

    tasks: dict[str, Callable[[], Task]] = field(default_factory=dict)
    pairs: dict[str, Callable[[], list[ConformerPair]]] = field(default_factory=dict)
    sets: dict[str, Callable[[], list[Chain]]] = field(default_factory=dict)
    retrieval_sets: dict[str, Callable[[], RetrievalSet]] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)


def read_directory_suite(directory: Path, task_types: Mapping[str, str] | None = None) -> Suite:
    """Return the suite in `directory`.

    Args:
        directory: Contains any of `tasks/`, `pairs/` and `retrieval/`, with tables, and of `sets/NAME/`.
        task_types: `binary`, `regression` or `classes` by task name, for tasks whose type is not to be inferred.
    """
    task_types = task_types or {}
    task_paths = _find_tables(directory, "tasks", TASK_COLUMNS)
    for name in task_types:
        if name not in task_paths:
            raise InputError(f"task_types names the unknown task {name!r}. {format_suggestion(name, task_paths)}")
    pair_paths = _find_tables(directory, "pairs", PAIR_COLUMNS)
    retrieval_paths = _find_tables(directory, "retrieval", RETRIEVAL_COLUMNS)
    set_directories = [path for path in _list_visible_paths(directory, "sets") if path.is_dir()]
    cache = StructureCache()
    failures: dict[Path, str] = {}
    return Suite(
        tasks={name: partial(read_task, path, cache, task_types.get(name)) for name, path in task_paths.items()},
        pairs={name: partial(read_pairs, path, cache) for name, path in pair_paths.items()},
        sets={path.name: partial(read_set, path, failures) for path in set_directories},
        retrieval_sets={name: partial(read_retrieval_set, path, cache) for name, path in retrieval_paths.items()},
        failures=failures,
    )


def read_pairs(path: Path, structure_cache: StructureCache) -> list[ConformerPair]:
    """Read the table at `path`, with the columns `first`, `second` and optionally `first_chain`, `second_chain`."""
    table = read_table(path, PAIR_COLUMNS)
    pairs = []
    for row_index, row in enumerate(track_progress(table.get_rows(), f"Reading {path.name}")):
        first = read_row_chain(table, row_index, structure_cache, row["first"], row.get("first_chain", ""))
        second = read_row_chain(table, row_index, structure_cache, row["second"], row.get("second_chain", ""))
        pairs.append(ConformerPair(first, second))
    structure_cache.log_omissions()
    return pairs


def read_retrieval_set(path: Path, structure_cache: StructureCache) -> RetrievalSet:
    """Read the table at `path`, with the columns `structure`, `label` and optionally `chain`, `split`."""
    table = read_table(path, RETRIEVAL_COLUMNS)
    splits = parse_split_column(table) if "split" in table.columns else None
    chains = []
    first_row_indices: dict[int, int] = {}
    for row_index, row in enumerate(track_progress(table.get_rows(), f"Reading {path.name}")):
        if not row["label"]:
            raise table.create_error(row_index, "the row has no label")
        chain = read_row_chain(table, row_index, structure_cache, row["structure"], row.get("chain", ""))
        first_row_index = first_row_indices.setdefault(id(chain), row_index)
        if first_row_index != row_index:
            raise table.create_error(row_index, f"{chain.label} is also on line {table.line_numbers[first_row_index]}")
        chains.append(chain)
    structure_cache.log_omissions()
    return RetrievalSet(chains, table.columns["label"], splits)


def read_set(directory: Path, failures: dict[Path, str] | None = None) -> list[Chain]:
    """Return all chains of the structure files in `directory`, and record unreadable files in `failures`."""
    files = track_progress(find_structure_files([directory]), f"Reading {directory.name}")
    chains = [
        chain
        for structure in read_structures(files, {} if failures is None else failures)
        for chain in structure.chains
    ]
    if not chains:
        raise InputError(f"{directory}: no file contains a protein chain")
    return chains


def _list_visible_paths(directory: Path, subdirectory_name: str) -> list[Path]:
    for subdirectory in directory.iterdir():
        if subdirectory.name.lower() == subdirectory_name and subdirectory.is_dir():
            # Names that start with ~$ are Excel's lock files.
            return sorted(path for path in subdirectory.iterdir() if not path.name.startswith((".", "~")))
    return []


def _find_tables(directory: Path, subdirectory_name: str, columns: Sequence[str]) -> dict[str, Path]:
    tables: dict[str, Path] = {}
    for path in _list_visible_paths(directory, subdirectory_name):
        suffix = path.suffix.lower()
        if suffix not in TABLE_SUFFIXES:
            continue
        if suffix == ".txt" and not _has_header(path, columns):
            logger.warning("Skipped %s: it has no header with the columns %s.", path, ", ".join(columns))
            continue
        if path.stem in tables:
            raise InputError(f"{tables[path.stem]} and {path} have the same name; rename or remove one")
        tables[path.stem] = path
    return tables


def _has_header(path: Path, columns: Sequence[str]) -> bool:
    """Distinguish a table, valid or not, from prose such as a README.txt."""
    try:
        read_table(path, columns)
    except MissingColumnError as error:
        return error.matched_count >= _MIN_HEADER_MATCH_COUNT
    except InputError:
        pass  # The dataset's loader reports the error.
    return True
