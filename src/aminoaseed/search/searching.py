"""Searching structures against an index or against other structures."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from aminoaseed.corpus.progress import report_fraction
from aminoaseed.search.calibration import Calibration, compute_query_statistics
from aminoaseed.search.engine import Query, SearchEngine, SearchThresholds
from aminoaseed.search.hits import Hit
from aminoaseed.search.index import SegmentReader, check_tokenizer_id, is_index, read_manifest
from aminoaseed.search.indexing import add_to_index
from aminoaseed.search.inputs import ChainSource, NamedChain, SearchInputs, UniqueNames, list_inputs
from aminoaseed.search.model import SearchEncoder, load_search_tokenizer, open_thread_pool, resolve_thread_count
from aminoaseed.structures.io.options import DEFAULT_READ_OPTIONS, ReadOptions
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.registry import resolve_recorded_source
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.errors import InputError

MIN_QUERY_LENGTH = 12
_QUERY_RESIDUES_PER_THREAD = 4096
logger = logging.getLogger(__name__)


@dataclass
class SearchResults:
    """Run a search on iteration, and yield its hits: query by query in input order, and best first for each.

    Attributes:
        query_count: The number of query chains searched so far.
        matched_query_count: The number of them that have a hit.
        target_count: The number of target chains, once iteration has started.
    """

    _queries: ChainSource
    _target: ChainSource | Path
    _tokenizer: Tokenizer
    _calibration: Calibration
    _thresholds: SearchThresholds
    _thread_count: int
    _max_memory_mb: int
    query_count: int = field(default=0, init=False)
    matched_query_count: int = field(default=0, init=False)
    target_count: int = field(default=0, init=False)

    @property
    def failed_files(self) -> dict[Path, str]:
        """The reason for each query or target file that was skipped so far."""
        target_failures = self._target.failed_files if isinstance(self._target, ChainSource) else {}
        return target_failures | self._queries.failed_files

    def __iter__(self) -> Iterator[Hit]:
        self.query_count = self.matched_query_count = 0
        batch_size = self._thread_count * _QUERY_RESIDUES_PER_THREAD
        batches = batch_by_size(self._iterate_queries(), batch_size, lambda item: len(item.chain))
        # An unusable query is reported before the targets are encoded.
        batch = next(batches, None)
        if batch is None:
            raise InputError(f"no query has a protein chain of at least {MIN_QUERY_LENGTH} residues")
        with ExitStack() as stack:
            reader = self._open_target(stack)
            self.target_count = reader.manifest.chain_count
            executor = stack.enter_context(open_thread_pool(self._thread_count))
            set_progress = stack.enter_context(report_fraction("Searching"))
            engine = SearchEngine(reader, self._calibration, self._thresholds, executor, self._thread_count)
            start = 0.0
            while batch is not None:
                profiles = SearchEncoder(self._tokenizer).build_profiles([item.chain for item in batch], executor)
                stop = batch[-1].input_fraction
                statistics = executor.map(partial(compute_query_statistics, decoys=self._calibration.decoys), profiles)
                queries = [Query(*fields) for fields in zip(batch, profiles, statistics, strict=True)]
                for hits in engine.search_batch(queries, partial(_interpolate_progress, set_progress, start, stop)):
                    self.query_count += 1
                    self.matched_query_count += bool(hits)
                    yield from hits
                start = stop
                batch = next(batches, None)

    def _iterate_queries(self) -> Iterator[NamedChain]:
        names = UniqueNames()
        for item in self._queries:
            if len(item.chain) >= MIN_QUERY_LENGTH:
                yield names.rename_chain(item)
            else:
                message = "Skipped query %s: it has %d residues, and search needs at least %d."
                logger.warning(message, item.name, len(item.chain), MIN_QUERY_LENGTH)
        names.log_renamed_chains()

    def _open_target(self, stack: ExitStack) -> SegmentReader:
        """Open the target index, or build a temporary one that `stack` removes."""
        if isinstance(self._target, Path):
            directory = self._target
        else:
            directory = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            add_to_index(self._target, directory, self._tokenizer, self._thread_count)
        manifest = read_manifest(directory)
        check_tokenizer_id(directory, manifest, self._tokenizer.info.name, self._tokenizer.info.id)
        if not manifest.is_complete:
            raise InputError(f"{directory} is incomplete; repeat the `aminoaseed index` command to resume it")
        return SegmentReader(directory, manifest, self._max_memory_mb << 20)


def search_structures(
    queries: SearchInputs,
    target: SearchInputs,
    *,
    evalue: float = 10.0,
    max_seqs: int = 1000,
    coverage: float = 0.0,
    coverage_mode: int = 0,
    exhaustive: bool = False,
    max_memory_mb: int = 1024,
    tokenizer: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    workers: int = 0,
    device: str | None = None,
    precision: str = "fp32",
    read_options: ReadOptions = DEFAULT_READ_OPTIONS,
) -> SearchResults:
    """Find the target chains whose structure resembles each query chain.

    Args:
        queries: Structure files, directories, archives or lists, or chains.
        target: An index from `build_index`, or the same kinds of input as `queries`.
        evalue: The largest E-value of a hit.
        max_seqs: The most targets that pass the prefilter for each query.
        coverage: The least fraction of a chain that the alignment must span.
        coverage_mode: Whether `coverage` applies to both chains (0), the target (1) or the query (2).
        exhaustive: Whether to skip the prefilter and align every target.
        max_memory_mb: The size of the part of the index that stays in memory between queries, in MiB.
        tokenizer: A search tokenizer. None selects that of the index, or else the shipped one.
        threads: The number of threads, or None for all cores.
        workers: The number of processes that read files.
        device: The torch device of the encoder, or None for the fastest available.
        precision: "fp32" or "bf16", for the encoder.
        read_options: The chains and models to read from the queries.

    Returns:
        An iterable of `Hit`. The search runs as it is consumed.

    Example:
        >>> for hit in search_structures("query.cif", "structures/", evalue=0.01):
        ...     print(hit.target, hit.evalue, hit.qtmscore)
    """
    thresholds = SearchThresholds(evalue, max_seqs, coverage, coverage_mode, exhaustive)
    thread_count = resolve_thread_count(threads)
    query_source = ChainSource(queries, workers, read_options)
    target_source = _resolve_target(target, workers)
    if tokenizer is None and isinstance(target_source, Path):
        tokenizer = resolve_recorded_source(read_manifest(target_source).tokenizer, target_source)
    loaded_tokenizer, calibration = load_search_tokenizer(tokenizer, device, precision)
    return SearchResults(
        query_source, target_source, loaded_tokenizer, calibration, thresholds, thread_count, max_memory_mb
    )


def _resolve_target(target: SearchInputs, workers: int) -> ChainSource | Path:
    items = list_inputs(target)
    if len(items) == 1 and isinstance(items[0], str | os.PathLike) and is_index(path := Path(items[0]).expanduser()):
        return path
    return ChainSource(items, workers)


def _interpolate_progress(set_progress: Callable[[float], None], start: float, stop: float, fraction: float) -> None:
    set_progress(start + fraction * (stop - start))
