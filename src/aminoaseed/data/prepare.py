"""Filter and split structure files into a store, and report what was dropped."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from aminoaseed.data import store
from aminoaseed.data.chain_lists import ChainMatcher, read_chain_list, read_split_table
from aminoaseed.data.config import PrepareConfig
from aminoaseed.data.splitting import Kmers, choose_validation, extract_kmers, find_near_duplicates
from aminoaseed.data.store import TRAIN, VALIDATION
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.atoms import Header
from aminoaseed.structures.io.omissions import OmissionSummary
from aminoaseed.structures.io.reading import Structure
from aminoaseed.structures.io.streaming import read_structures
from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import check_overwrite, hash_file, hash_json, write_atomically
from aminoaseed.utils.versioned_json import JsonFormat

REPORT_FILE = "report.json"
_REPORT_FORMAT = JsonFormat("a store report", required_keys=("chains", "dropped"))
_MAX_PRINTED_ROW_COUNT = 5
logger = logging.getLogger(__name__)


class DroppedChain(NamedTuple):
    """Identify a chain that was read but not stored, and give the reason."""

    name: str
    chain_id: str
    reason: str
    source: str


@dataclass
class PrepareReport:
    """Describe what `prepare_store` stored and dropped. `str()` returns a summary.

    Attributes:
        chain_counts: The number of stored chains in each split.
        residue_count: The number of stored residues.
        incomplete_residue_count: The number of residues of stored chains that were skipped for lack of N, CA or C.
        dropped_chains: The chains that a list or a filter excluded.
        failed_files: The error message of each file that gave no chain.
        omissions: What reading skipped or repaired.
        unmatched_rows: The rows of the chain list or split table that match no chain.
    """

    chain_counts: dict[str, int] = field(default_factory=dict)
    residue_count: int = 0
    incomplete_residue_count: int = 0
    dropped_chains: list[DroppedChain] = field(default_factory=list)
    failed_files: dict[Path, str] = field(default_factory=dict)
    omissions: OmissionSummary = field(default_factory=OmissionSummary)
    unmatched_rows: list[str] = field(default_factory=list)

    def format_reasons(self) -> list[str]:
        """Return one line for each reason for which chains, files or rows were dropped."""
        counts = Counter(chain.reason for chain in self.dropped_chains)
        lines = [f"{count:,} chains dropped: {reason}" for reason, count in counts.most_common()]
        if self.failed_files:
            lines.append(f"{len(self.failed_files):,} files gave no chain")
        if self.unmatched_rows:
            examples = ", ".join(self.unmatched_rows[:_MAX_PRINTED_ROW_COUNT])
            lines.append(f"{len(self.unmatched_rows):,} listed rows match no chain, such as {examples}")
        return lines

    def __str__(self) -> str:
        chains = f"{self.chain_counts[TRAIN]:,} training and {self.chain_counts[VALIDATION]:,} validation chains"
        return "\n  ".join([f"Kept {chains}, {self.residue_count:,} residues.", *self.format_reasons()])


@dataclass
class _StoredChain:
    index_entry: dict[str, Any]
    kmers: Kmers
    source: Path
    incomplete_residue_count: int

    @property
    def split(self) -> str:
        return str(self.index_entry["split"])


class _ChainSelector:
    """Apply the chain list, the split table and the filters of `config`."""

    def __init__(self, config: PrepareConfig) -> None:
        self._config = config
        self._allowlist = self._split_table = None
        if config.chains:
            path = Path(config.chains).expanduser()
            self._allowlist = ChainMatcher(path, read_chain_list(path))
        if config.split:
            path = Path(config.split).expanduser()
            self._split_table = ChainMatcher(path, read_split_table(path))

    def select_chain(self, structure: Structure, chain: Chain) -> tuple[str | None, str | None]:
        """Return the split of `chain`, and the reason to drop it or None."""
        split = self._split_table.get_split(structure.path, chain) if self._split_table else TRAIN
        if self._allowlist and self._allowlist.get_split(structure.path, chain) is None:
            return split, "not in the list of chains"
        if split is None:
            return split, "not in the split file"
        if split not in (TRAIN, VALIDATION):
            return split, "in a test split"
        return split, _find_violated_filter(chain, structure.header, self._config)

    def get_unmatched_rows(self) -> list[str]:
        matchers = filter(None, (self._allowlist, self._split_table))
        return [str(row) for matcher in matchers for row in matcher.get_unmatched_rows()]


def prepare_store(
    files: Iterable[Path], directory: str | os.PathLike[str], config: PrepareConfig, workers: int = 0
) -> PrepareReport:
    """Read, filter and split `files`, and write a store atomically.

    Args:
        files: Structure files and archives, as `find_structure_files` returns them.
        directory: The output directory. It must be new, empty or a previous store.
        config: The filters and the split.
        workers: The number of processes that read files; 0 reads in this process.

    Raises:
        InputError: `directory` holds other files, a list is ambiguous, or no training chain is left.
    """
    directory = Path(directory)
    check_overwrite(directory, _contains_only_store, "a store")
    selector = _ChainSelector(config)
    report = PrepareReport()
    structures = _read_with_progress(list(files), report, workers)
    with write_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        with (temporary_directory / store.RESIDUES_FILE).open("wb") as residues_file:
            chains = _append_selected_chains(structures, selector, residues_file, report)
        report.unmatched_rows = selector.get_unmatched_rows()
        if not any(chain.split == TRAIN for chain in chains):
            reasons = "; ".join(report.format_reasons()) or "all chains are in the validation split"
            raise InputError(f"no chain is left to train on: {reasons}")
        logger.info("Comparing the sequences of %s chains to split them.", f"{len(chains):,}")
        if not config.split:
            _assign_validation_split(chains, config)
        chains = _drop_validation_duplicates(chains, report)
        _write_metadata(temporary_directory, chains, config, report)
    return report


def _contains_only_store(directory: Path) -> bool:
    names = {path.name for path in directory.iterdir()}
    if not names <= {store.INDEX_FILE, store.RESIDUES_FILE, REPORT_FILE}:
        return False
    # Either file identifies a store, so that one with a corrupt index can be prepared again.
    return store.INDEX_FORMAT.matches(directory / store.INDEX_FILE) or _REPORT_FORMAT.matches(directory / REPORT_FILE)


def _read_with_progress(files: list[Path], report: PrepareReport, workers: int) -> Iterator[Structure]:
    completed_percent = 0
    with report_progress("Reading, % of input", total=100) as advance:
        for structure in read_structures(files, report.failed_files, workers):
            report.omissions.add(structure.omissions)
            yield structure
            percent = int(100 * structure.input_fraction)
            advance(percent - completed_percent)
            completed_percent = percent


def _append_selected_chains(
    structures: Iterable[Structure], selector: _ChainSelector, residues_file: BinaryIO, report: PrepareReport
) -> list[_StoredChain]:
    chains = []
    for structure in structures:
        for chain in structure.chains:
            split, reason = selector.select_chain(structure, chain)
            if reason:
                report.dropped_chains.append(DroppedChain(chain.name, chain.chain_id, reason, str(structure.path)))
                continue
            location = store.append_chain(residues_file, chain)
            index_entry = {"name": chain.name, "chain_id": chain.chain_id, "split": split, **location}
            chains.append(_StoredChain(index_entry, extract_kmers(chain), structure.path, chain.incomplete_residues))
    return chains


def _find_violated_filter(chain: Chain, header: Header, config: PrepareConfig) -> str | None:
    """Describe the first filter that excludes `chain`. A file with no date or resolution passes those two filters."""
    if len(chain) < config.min_length:
        return f"shorter than min_length={config.min_length}"
    max_amino_acid_count = max(map(chain.sequence.count, set(chain.sequence)))
    if max_amino_acid_count / len(chain) > config.max_composition:
        return f"one amino acid is over max_composition={config.max_composition}"
    if config.max_length is not None and len(chain) > config.max_length:
        return f"longer than max_length={config.max_length}"
    if config.deposited_before and header.deposited and header.deposited >= config.deposited_before:
        return f"not deposited_before={config.deposited_before}"
    if config.max_resolution is not None and header.resolution and header.resolution > config.max_resolution:
        return f"resolution worse than max_resolution={config.max_resolution}"
    return None


def _assign_validation_split(chains: list[_StoredChain], config: PrepareConfig) -> None:
    is_validation = choose_validation([chain.kmers for chain in chains], config.validation_fraction, config.split_seed)
    for index in is_validation.nonzero()[0]:
        chains[index].index_entry["split"] = VALIDATION


def _drop_validation_duplicates(chains: list[_StoredChain], report: PrepareReport) -> list[_StoredChain]:
    validation_indices = [index for index, chain in enumerate(chains) if chain.split == VALIDATION]
    training_kmers = [chain.kmers for chain in chains if chain.split == TRAIN]
    is_duplicate = find_near_duplicates([chains[index].kmers for index in validation_indices], training_kmers)
    duplicate_indices = {validation_indices[position] for position in is_duplicate.nonzero()[0]}
    for index in sorted(duplicate_indices):
        entry = chains[index].index_entry
        reason = "validation copy of a training chain"
        report.dropped_chains.append(DroppedChain(entry["name"], entry["chain_id"], reason, str(chains[index].source)))
    return [chain for index, chain in enumerate(chains) if index not in duplicate_indices]


def _write_metadata(directory: Path, chains: list[_StoredChain], config: PrepareConfig, report: PrepareReport) -> None:
    entries = [chain.index_entry for chain in chains]
    digest = hash_json([hash_file(directory / store.RESIDUES_FILE), entries])
    store.write_index(directory, entries, digest)

    report.chain_counts = {split: sum(chain.split == split for chain in chains) for split in (TRAIN, VALIDATION)}
    report.residue_count = sum(entry["length"] for entry in entries)
    report.incomplete_residue_count = sum(chain.incomplete_residue_count for chain in chains)
    content = {
        "chains": report.chain_counts,
        "residues": report.residue_count,
        "incomplete_residues": report.incomplete_residue_count,
        "dropped": [chain._asdict() for chain in report.dropped_chains],
        "failed_files": {str(path): message for path, message in report.failed_files.items()},
        "omissions": report.omissions.format_lines(),
        "unmatched_rows": report.unmatched_rows,
        "settings": asdict(config),
    }
    _REPORT_FORMAT.write(directory / REPORT_FILE, content, indent=1)
