"""Read the authors' release of StructTokenBench as a suite."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.data.store import TRAIN
from aminoaseed.data.tasks.release_layout import PROCESSED_PREFIX, TASK_LAYOUTS, ReleaseRow, TaskLayout
from aminoaseed.data.tasks.structure_cache import MissingChainError, StructureCache
from aminoaseed.data.tasks.suite import ConformerPair, Suite
from aminoaseed.data.tasks.task import Example, Task
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.pickle_stubs import convert_stub
from aminoaseed.utils.safe_pickle import load_torch_file

_MAX_CHAIN_LENGTH = 1024
_TOP_LEVEL_DIRECTORIES = ("functional", "physicochemical", "structural", "sensitivity", "utility")
_ATOM37_BACKBONE_INDICES = [0, 1, 2, 4]
_ATOM37_CB_INDEX = 3
logger = logging.getLogger(__name__)


class _RowChain(NamedTuple):
    """Hold the chain of a row, and a mask over the row's residues that is true for those with N, CA and C."""

    chain: Chain
    is_complete: NDArray[np.bool_]


def find_release_root(directory: Path) -> Path | None:
    """Return the release's `data` directory if `directory` is it or contains it, as unpacked; otherwise None."""
    candidates = [directory, directory / "data", *sorted(directory.glob("struct_token_bench_release_data*/data"))]
    for candidate in candidates:
        if any((candidate / name).is_dir() for name in _TOP_LEVEL_DIRECTORIES):
            return candidate
    return None


def read_release_suite(root: Path, structure_directory: Path | None) -> Suite:
    """Return the tasks, conformer pairs and held-out sets of the release.

    Args:
        root: The result of `find_release_root`.
        structure_directory: A file for each PDB entry. Only label-only files, which embed no coordinates, need it.
    """
    suite = Suite()
    structure_cache = StructureCache()
    for name, layout in TASK_LAYOUTS.items():
        if layout.find_files(root):
            suite.tasks[name] = partial(_read_task, name, root, structure_directory, structure_cache)
    for name in ("apo_holo", "fold_switching"):
        path = root / f"sensitivity/conformational/{PROCESSED_PREFIX}_tm_score_{name}_test"
        if path.is_file():
            suite.pairs[name] = partial(_read_pairs, path)
    for name in ("cameo", "casp14"):
        path = root / "utility" / name / PROCESSED_PREFIX
        if path.is_file():
            suite.sets[name] = partial(_read_chains, path)
    return suite


@contextmanager
def _open_rows(path: Path) -> Iterator[Iterator[ReleaseRow]]:
    """Yield the rows of `path`, and report a missing or mistyped field in the block as an invalid file."""
    logger.info("Loading %s", path)
    rows = load_torch_file(path)
    message = "it does not have the layout of the release"
    with wrap_errors(path, message, KeyError, TypeError, ValueError, AttributeError, IndexError):
        yield track_progress(rows, f"Reading {path.name}")


def _extract_chain(row: ReleaseRow, prefix: str = "") -> _RowChain:
    state = row[f"{prefix}pdb_chain"].state
    atoms = np.asarray(convert_stub(state["atom37_positions"]), dtype=np.float32)
    is_complete = np.asarray(np.isfinite(atoms[:, :3]).all(axis=(1, 2)))
    letters = np.array(list(convert_stub(state["sequence"])))
    residue_numbers = np.asarray(convert_stub(state["residue_index"]))
    insertion_codes = np.strings.strip(np.asarray(convert_stub(state["insertion_code"]), dtype=np.str_))
    chain = Chain(
        "".join(letters[is_complete]),
        atoms[is_complete][:, _ATOM37_BACKBONE_INDICES],
        residue_numbers[is_complete],
        insertion_codes[is_complete],
        cb=atoms[is_complete, _ATOM37_CB_INDEX],
        chain_id=str(convert_stub(row[f"{prefix}chain_id"])),
        name=str(convert_stub(row[f"{prefix}pdb_id"])),
        check_geometry=False,  # The published scores include every row.
    )
    return _RowChain(chain, is_complete)


def _read_chains(path: Path) -> list[Chain]:
    with _open_rows(path) as rows:
        return [_extract_chain(row).chain for row in rows]


def _read_pairs(path: Path) -> list[ConformerPair]:
    pairs = []
    with _open_rows(path) as rows:
        for row in rows:
            tm_score = float(convert_stub(row["tm_score"]))
            rmsd = -float(convert_stub(row["negrmsd_score"]))
            first = _extract_chain(row, "prot1_").chain
            second = _extract_chain(row, "prot2_").chain
            pairs.append(ConformerPair(first, second, (tm_score, rmsd)))
    return pairs


def _read_task(name: str, root: Path, structure_directory: Path | None, structure_cache: StructureCache) -> Task:
    layout = TASK_LAYOUTS[name]
    examples = []
    for split, path in layout.find_files(root).items():
        split_examples = []
        skipped_count = 0
        with _open_rows(path) as rows:
            for row in rows:
                row_chain = _get_row_chain(row, structure_directory, structure_cache)
                if row_chain is None:
                    skipped_count += 1
                elif len(row_chain.is_complete) <= _MAX_CHAIN_LENGTH:
                    split_examples.append(_build_example(row, row_chain, layout, split))
        if skipped_count:
            logger.warning("%s: skipped %d rows that have no usable structure.", path, skipped_count)
        if split == TRAIN:
            for index in layout.deleted_training_indices:
                del split_examples[index : index + 1]
        examples += [example for example in split_examples if not np.isnan(example.labels).all()]
    structure_cache.log_omissions()
    return Task(name, layout.task_type, examples, layout.classes, layout.get_note(root))


def _get_row_chain(
    row: ReleaseRow, structure_directory: Path | None, structure_cache: StructureCache
) -> _RowChain | None:
    if "pdb_chain" in row:
        try:
            return _extract_chain(row)
        except InputError:
            return None
    if structure_directory is None:
        raise InputError("it holds labels only; set structures=DIRECTORY, with a file for each PDB entry")
    pdb_id = str(convert_stub(row["pdb_id"]))
    chain_id = str(convert_stub(row["chain_id"]))
    try:
        chain = structure_cache.get_chain(structure_directory, pdb_id, chain_id)
    except MissingChainError:
        return None
    return _RowChain(chain, np.ones(len(chain), dtype=bool))


def _build_example(row: ReleaseRow, row_chain: _RowChain, layout: TaskLayout, split: str) -> Example:
    chain, is_complete = row_chain
    labels = np.asarray(layout.get_labels(row, chain), dtype=np.float32)
    if len(labels) == len(is_complete):
        labels = labels[is_complete]
    if len(labels) != len(chain):
        raise InputError(f"{chain.label} has {len(is_complete)} residues but {len(labels)} labels")
    return Example(chain, labels, split, chain.digest)
