"""Encoding of a stream of structures, in which a chain that fails does not stop the others."""

import itertools
import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.reading import Structure
from aminoaseed.structures.plddt import compute_plddt_columns, convert_to_percent
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.token_file import write_token_file
from aminoaseed.tokenizers.validation import find_covered_positions
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.errors import InputError

_MAX_EXPECTED_RMSD = 1.0
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ColumnOptions:
    """Select the optional columns of a token file.

    Args:
        vectors: Whether to write the code vector of each residue.
        plddt: Whether to write the pLDDT of each residue.
        min_plddt: If set, write `plddt`, and mark the residues below this value in `low_confidence`.
    """

    vectors: bool = False
    plddt: bool = False
    min_plddt: float | None = None

    def __post_init__(self) -> None:
        convert_to_percent(self.min_plddt or 0)

    def list_plddt_columns(self) -> list[str]:
        """Return the names of the selected columns that derive from pLDDT."""
        if self.min_plddt is not None:
            return ["plddt", "low_confidence"]
        return ["plddt"] if self.plddt else []


@dataclass
class EncodingStats:
    """Count what a job encoded.

    Attributes:
        file_count: The number of files whose chains were all encoded.
        chain_count: The number of encoded chains.
        residue_count: The number of encoded residues.
        rmsd_sum: The sum of `geometry_rmsd` over the chains, or 0 without a geometry stream.
        max_rmsd: The largest `geometry_rmsd`.
        omission_counts: The number of items that reading skipped, by the name of their `OmissionKind`.
        failed_files: The reason for each file that could not be read, or that has a chain that failed.
    """

    file_count: int = 0
    chain_count: int = 0
    residue_count: int = 0
    rmsd_sum: float = 0
    max_rmsd: float = 0
    omission_counts: dict[str, int] = field(default_factory=dict)
    failed_files: dict[Path, str] = field(default_factory=dict)

    def add_encoding(self, encoding: Encoding) -> None:
        """Count `encoding`."""
        self.chain_count += 1
        self.residue_count += len(encoding)
        self.rmsd_sum += encoding.geometry_rmsd or 0
        self.max_rmsd = max(self.max_rmsd, encoding.geometry_rmsd or 0)

    def add_omissions(self, kind_name: str, count: int) -> None:
        """Count `count` skipped items of the `OmissionKind` named `kind_name`."""
        self.omission_counts[kind_name] = self.omission_counts.get(kind_name, 0) + count

    def merge(self, other: EncodingStats) -> None:
        """Add the counts of `other`."""
        self.file_count += other.file_count
        self.chain_count += other.chain_count
        self.residue_count += other.residue_count
        self.rmsd_sum += other.rmsd_sum
        self.max_rmsd = max(self.max_rmsd, other.max_rmsd)
        self.failed_files.update(other.failed_files)
        for kind_name, count in other.omission_counts.items():
            self.add_omissions(kind_name, count)


def encode_structures(
    tokenizer: Tokenizer,
    structures: Iterable[Structure],
    statistics: EncodingStats,
    columns: ColumnOptions | None = None,
    set_progress: Callable[[float], None] | None = None,
) -> Iterator[Encoding]:
    """Encode the chains of `structures` in batches. A chain that fails is logged, recorded and skipped.

    Args:
        tokenizer: The tokenizer.
        structures: The structures, which are consumed lazily.
        statistics: Receives the counts and the failures.
        columns: Selects the pLDDT fields of the encodings.
        set_progress: Called after each batch with the fraction of the input that is encoded.
    """
    items = _iterate_chains(structures, statistics)
    previous_path = None
    for batch in batch_by_size(items, tokenizer.residue_batch_size, lambda item: len(item[1])):
        results = _encode_or_describe_errors(tokenizer, [chain for _, chain in batch])
        for (structure, chain), result in zip(batch, results, strict=True):
            if structure.path != previous_path:
                statistics.file_count += 1
                previous_path = structure.path
            if isinstance(result, str):
                _record_failure(structure.path, f"chain {chain.chain_id}: {result}", statistics)
                continue
            statistics.add_encoding(result)
            _warn_of_large_rmsd(result)
            yield _add_fields(result, structure, chain, columns or ColumnOptions())
        if set_progress:
            set_progress(batch[-1][0].input_fraction)


def write_unless_empty(
    output_path: Path, encodings: Iterator[Encoding], columns: ColumnOptions, omitted_columns: Collection[str] = ()
) -> None:
    """Write `encodings`, if there are any, to `output_path` with `columns` and without `omitted_columns`."""
    first_encoding = next(encodings, None)
    if first_encoding is None:
        return
    optional_columns = dict.fromkeys(columns.list_plddt_columns(), True) | dict.fromkeys(omitted_columns, False)
    all_encodings = itertools.chain([first_encoding], encodings)
    write_token_file(output_path, all_encodings, vectors=columns.vectors, optional_columns=optional_columns)


def _iterate_chains(structures: Iterable[Structure], statistics: EncodingStats) -> Iterator[tuple[Structure, Chain]]:
    for structure in structures:
        for omission in structure.omissions:
            statistics.add_omissions(omission.kind.name, omission.count)
        for chain in structure.chains:
            yield structure, chain


def _encode_or_describe_errors(tokenizer: Tokenizer, chains: list[Chain]) -> list[Encoding | str]:
    """Return the encoding or the error message of each of `chains`. A batch that fails is retried chain by chain."""
    try:
        encodings = tokenizer.encode(chains)
    except (InputError, torch.OutOfMemoryError) as error:
        if len(chains) == 1:
            return [str(error).partition("\n")[0]]
    else:
        return [encoding if len(encoding) else "the tokenizer returned no tokens for it" for encoding in encodings]
    # Outside the handler, whose traceback would keep the tensors of the failed batch in memory.
    return [result for chain in chains for result in _encode_or_describe_errors(tokenizer, [chain])]


def _record_failure(path: Path, reason: str, statistics: EncodingStats) -> None:
    logger.warning("Skipped %s: %s", path, reason)
    if path in statistics.failed_files:
        statistics.failed_files[path] += f"; {reason}"
    else:
        statistics.failed_files[path] = reason
        statistics.file_count -= 1


def _add_fields(encoding: Encoding, structure: Structure, chain: Chain, columns: ColumnOptions) -> Encoding:
    fields = {}
    if columns.list_plddt_columns():
        positions = find_covered_positions(encoding, chain)
        plddt_columns = compute_plddt_columns(chain, columns.min_plddt)
        fields = {name: values[positions] for name, values in plddt_columns.items() if values is not None}
    return replace(encoding, source=str(structure.path), **fields)


def _warn_of_large_rmsd(encoding: Encoding) -> None:
    if (encoding.geometry_rmsd or 0) > _MAX_EXPECTED_RMSD:
        logger.warning(
            "Warning: %s decodes with an RMSD of %.1f Å, because some N or C atoms are far from their CA.",
            encoding.label,
            encoding.geometry_rmsd,
        )
