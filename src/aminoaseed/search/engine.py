"""The search of a batch of queries against an index: prefilter, alignment, and ranking by E-value."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.search.calibration import Calibration, QueryStatistics
from aminoaseed.search.hits import Hit
from aminoaseed.search.index import Segment, SegmentReader
from aminoaseed.search.inputs import NamedChain
from aminoaseed.search.kernels.prefilter import compute_prefilter_scores
from aminoaseed.search.kernels.profiles import QueryProfile
from aminoaseed.search.kernels.reranking import align_candidates
from aminoaseed.utils.errors import InputError

_PREFILTER_EVALUE_FACTOR = 40
"""A candidate's E-value in the prefilter is at most this factor times the larger of `evalue` and its default."""
_MIN_CANDIDATE_COUNT = 100
"""A smaller `max_seqs` is applied to the hits instead, because the prefilter cannot rank close homologs."""
_CANDIDATE_CHUNK_SIZE = 256
_TASKS_PER_THREAD = 2
_CANDIDATE_DTYPE = np.dtype([("score", np.float64), ("segment", np.int64), ("chain", np.int64)])


@dataclass(frozen=True)
class SearchThresholds:
    """Select the hits of a search. `search_structures` documents each attribute."""

    evalue: float = 10.0
    max_seqs: int = 1000
    coverage: float = 0.0
    coverage_mode: int = 0
    exhaustive: bool = False

    def __post_init__(self) -> None:
        if not self.evalue >= 0:
            raise InputError(f"the E-value threshold must be at least 0, not {self.evalue}")
        if self.max_seqs < 1:
            raise InputError(f"max_seqs must be at least 1, not {self.max_seqs}")
        if not 0 <= self.coverage <= 1:
            raise InputError(f"the coverage threshold must be a fraction from 0 to 1, not {self.coverage}")
        if self.coverage_mode not in (0, 1, 2):
            raise InputError(f"coverage_mode must be 0, 1 or 2, not {self.coverage_mode}")

    def has_coverage(self, hit: Hit) -> bool:
        """Return whether `hit` covers enough of both chains (mode 0), the target (1) or the query (2)."""
        return (min(hit.qcov, hit.tcov), hit.tcov, hit.qcov)[self.coverage_mode] >= self.coverage


class Query(NamedTuple):
    """Hold a query chain, its profile and its statistics."""

    source: NamedChain
    profile: QueryProfile
    statistics: QueryStatistics


@dataclass(frozen=True)
class SearchEngine:
    """Search the segments of `reader` one at a time, in the `thread_count` threads of `executor`."""

    reader: SegmentReader
    calibration: Calibration
    thresholds: SearchThresholds
    executor: Executor
    thread_count: int

    def search_batch(self, queries: Sequence[Query], set_progress: Callable[[float], None]) -> list[list[Hit]]:
        """Return the hits of each of `queries`, best first, and pass the completed fraction to `set_progress`."""
        segment_count = len(self.reader.manifest.segments)
        target_count = self.reader.manifest.chain_count
        uses_prefilter = not self.thresholds.exhaustive
        step_count = segment_count * (1 + uses_prefilter)
        candidates = [np.empty(0, _CANDIDATE_DTYPE)] * len(queries)
        for segment_index in range(segment_count * uses_prefilter):
            candidates = self._prefilter_segment(queries, segment_index, candidates, target_count)
            set_progress((segment_index + 1) / step_count)

        hits: list[list[Hit]] = [[] for _ in queries]
        for segment_index, record in enumerate(self.reader.manifest.segments):
            if uses_prefilter:
                chain_indices = [np.sort(rows["chain"][rows["segment"] == segment_index]) for rows in candidates]
            else:
                chain_indices = [np.arange(record.chain_count)] * len(queries)
            for query_index, chunk_hits in self._align_segment(queries, segment_index, chain_indices, target_count):
                hits[query_index] += chunk_hits
            set_progress(1 - (segment_count - segment_index - 1) / step_count)
        max_hit_count = self.thresholds.max_seqs if uses_prefilter else None
        return [sorted(query_hits, key=lambda hit: -hit.score)[:max_hit_count] for query_hits in hits]

    def _count_tasks_per_query(self, queries: Sequence[Query]) -> int:
        return -(-_TASKS_PER_THREAD * self.thread_count // len(queries))

    def _prefilter_segment(
        self, queries: Sequence[Query], segment_index: int, candidates: list[NDArray[np.void]], target_count: int
    ) -> list[NDArray[np.void]]:
        """Return, for each query, the best of its `candidates` and of the chains in one segment."""
        targets = self.reader.open_segment(segment_index).targets
        lengths = np.diff(targets.offsets)
        max_evalue = _PREFILTER_EVALUE_FACTOR * max(self.thresholds.evalue, SearchThresholds.evalue)

        def select_candidates(query: Query, chain_indices: NDArray[np.int64]) -> NDArray[np.void]:
            offsets = targets.offsets[chain_indices[0] : chain_indices[-1] + 2]
            measurements = compute_prefilter_scores(query.profile, targets.tokens[0], offsets)
            scores, p_values = self.calibration.prefilter.score_pairs(
                measurements, query.statistics, lengths[chain_indices]
            )
            rows = np.empty(len(scores), _CANDIDATE_DTYPE)
            rows["score"], rows["segment"], rows["chain"] = scores, segment_index, chain_indices
            return rows[np.minimum(p_values, 1) * target_count <= max_evalue]

        chunks = np.array_split(np.arange(len(lengths)), min(len(lengths), self._count_tasks_per_query(queries)))
        futures = [[self.executor.submit(select_candidates, query, chunk) for chunk in chunks] for query in queries]
        max_candidate_count = max(self.thresholds.max_seqs, _MIN_CANDIDATE_COUNT)
        merged_candidates = []
        for previous_rows, query_futures in zip(candidates, futures, strict=True):
            rows = np.concatenate([previous_rows, *(future.result() for future in query_futures)])
            merged_candidates.append(rows[np.argsort(-rows["score"], kind="stable")[:max_candidate_count]])
        return merged_candidates

    def _align_segment(
        self, queries: Sequence[Query], segment_index: int, chain_indices: list[NDArray[np.int64]], target_count: int
    ) -> Iterator[tuple[int, list[Hit]]]:
        """Align each query to its `chain_indices` in one segment, and yield query indices with hits."""
        futures = []
        segment = None
        for query_index, indices in enumerate(chain_indices):
            chunk_size = min(_CANDIDATE_CHUNK_SIZE, len(indices) // self._count_tasks_per_query(queries) + 1)
            for start in range(0, len(indices), chunk_size):
                segment = segment or self.reader.open_segment(segment_index)
                arguments = (queries[query_index], segment, indices[start : start + chunk_size], target_count)
                futures.append((query_index, self.executor.submit(self._find_hits, *arguments)))
        for query_index, future in futures:
            yield query_index, future.result()

    def _find_hits(self, query: Query, segment: Segment, indices: NDArray[np.int64], target_count: int) -> list[Hit]:
        name, chain, _ = query.source
        targets = segment.targets
        alignments = align_candidates(query.profile, targets, indices)
        lengths = targets.offsets[indices + 1] - targets.offsets[indices]
        scores, p_values = self.calibration.ranking.score_pairs(alignments.measurements, query.statistics, lengths)
        evalues = np.minimum(p_values, 1) * target_count
        is_reported = (evalues <= self.thresholds.evalue) & (np.diff(alignments.pair_offsets) > 0)
        hits = [
            Hit(
                query=name,
                target=segment.names[indices[row]],
                evalue=float(evalues[row]),
                score=float(scores[row]),
                qseq=chain.sequence,
                tseq=targets.get_sequence(indices[row]),
                pairs=alignments.get_pairs(row),
                query_ca=query.profile.ca.T,
                target_ca=targets.get_ca(indices[row]).T,
            )
            for row in np.flatnonzero(is_reported).tolist()
        ]
        return list(filter(self.thresholds.has_coverage, hits))
