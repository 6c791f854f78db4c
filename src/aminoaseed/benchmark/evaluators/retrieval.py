"""Retrieval: how many of a chain's relatives a local alignment of its tokens ranks before any unrelated chain."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.evaluators.base import Evaluation, Evaluator
from aminoaseed.data.tasks.suite import RetrievalSet, Suite
from aminoaseed.metrics.bootstrap import Bootstrap
from aminoaseed.metrics.statistics import create_mean_scorer, divide_or_nan
from aminoaseed.search.evaluation import LEVEL_NAMES, LabelHierarchy
from aminoaseed.search.kernels.alignment import allocate_state, fill_local_scores, stripe_scores
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import hash_json

MAX_QUERY_COUNT = 256
_UNITS_PER_STD = 5
_GAP_OPEN = 8 * _UNITS_PER_STD
_GAP_EXTEND = 1
_SCORE_BIAS = -0.8
_MAX_Z_SCORE = 10
_LENGTH_OFFSET = 30
_LENGTH_EXPONENT = 0.4
_BACKGROUND_SIZE = 2048
_RESIDUE_CHUNK_SIZE = 16_384


class RetrievalEvaluator(Evaluator[RetrievalSet]):
    """Search all chains of a labeled set with a sample of them, and score the sensitivity on each level."""

    @classmethod
    def find_datasets(cls, suite: Suite, suite_directory: Path) -> Mapping[str, Callable[[], RetrievalSet]]:
        """Return the readers of the suite's retrieval tables."""
        return suite.retrieval_sets

    def get_chains(self) -> Sequence[Chain]:
        """Return the chain of each row of the table."""
        return self.dataset.chains

    def compute_dataset_id(self) -> str:
        """Return a hash of the chains, labels and splits."""
        return hash_json([super().compute_dataset_id(), self.dataset.labels, self.dataset.splits])

    def validate_dataset(self) -> None:
        """Raise `InputError` unless the labels are a hierarchy in which a query has relatives and unrelated chains."""
        with wrap_errors(self.name):
            if not len(self.query_indices):
                raise InputError("no query has a relative; if the table has a split column, queries are its test rows")
            if not self.hierarchy.groups[-1].any():
                raise InputError("all chains are related, so there can be no false positive")

    @cached_property
    def hierarchy(self) -> LabelHierarchy:
        """The relations of the chains."""
        return LabelHierarchy(self.dataset.labels)

    @cached_property
    def query_indices(self) -> NDArray[np.int64]:
        """A fixed sample of the test rows, or of all rows if there are no splits."""
        splits = self.dataset.splits or ["test"] * len(self.dataset.chains)
        indices = self.hierarchy.select_queries(np.strings.endswith(splits, "test"))
        return np.sort(np.random.default_rng(0).permutation(indices)[:MAX_QUERY_COUNT])

    def evaluate(self, candidate: BenchmarkCandidate) -> Evaluation:
        """Score `candidate`. A chain that it does not cover is neither found nor finds any other."""
        values, coverage = self.get_shared_values(candidate)
        if not any(map(len, values)):
            return Evaluation()
        scores = compute_alignment_scores(candidate, values, self.query_indices)
        target_indices = np.arange(len(values))
        true_positives = [
            self.hierarchy.count_true_positives(query_index, target_indices, query_scores)
            for query_index, query_scores in zip(self.query_indices, scores, strict=True)
        ]
        relative_counts = self.hierarchy.relative_counts[self.query_indices]
        sensitivities = divide_or_nan(np.array(true_positives, float), relative_counts)
        # Queries of one fold search for the same relatives, so they are resampled together.
        bootstrap = Bootstrap(self.hierarchy.groups[-1, self.query_indices].astype(str), self.config.resamples)
        details = {"chains": len(self.query_indices), "residues": sum(map(len, values)), "coverage": coverage}
        evaluation = Evaluation()
        for level in np.flatnonzero(relative_counts.any(0)):
            scorer = create_mean_scorer(sensitivities[:, level], bootstrap.group_indices)
            evaluation.scores.append(bootstrap.compute_score(scorer, self.name, "test", LEVEL_NAMES[level], **details))
        return evaluation


class _ResidueSimilarity:
    """Compare residues by the cosine of their centered vectors or, without vectors, by the equality of their ids."""

    def __init__(self, candidate: BenchmarkCandidate, values: Sequence[NDArray[Any]]) -> None:
        self._candidate = candidate
        self._compares_ids = candidate.is_discrete and candidate.tokenizer.codebook is None
        random = np.random.default_rng(0)
        covered_values = [rows for rows in values if len(rows)]
        chain_indices = random.integers(len(covered_values), size=_BACKGROUND_SIZE)
        sample = np.array([random.choice(covered_values[index]) for index in chain_indices])
        self._center = self._look_up_vectors(sample).mean(0, dtype=np.float64).astype(np.float32)
        self._background = self.embed_values(sample)
        self._std = max(float(self._compare(self._background[::2], self._background[1::2]).std()), 1e-6)

    def embed_values(self, values: NDArray[Any]) -> NDArray[Any]:
        """Convert tokens or vectors to the `[residue_count, width]` rows that the other methods take."""
        vectors = self._look_up_vectors(values)
        return vectors if self._compares_ids else np.asarray(normalize(vectors - self._center))

    def compute_means(self, query_rows: NDArray[Any]) -> NDArray[np.float32]:
        """Return the mean similarity of each of `query_rows` to random residues."""
        return np.asarray(self._compare(self._background, query_rows).mean(0))

    def compute_scores(self, rows: NDArray[Any], query_rows: NDArray[Any], means: NDArray[Any]) -> NDArray[np.int16]:
        """Return striped substitution scores: the biased z-scores of the similarity of `rows` to `query_rows`."""
        z_scores = (self._compare(rows, query_rows) - means) / self._std
        scores = _UNITS_PER_STD * (z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE) + _SCORE_BIAS)
        return stripe_scores(np.rint(scores), np.int16)

    def _look_up_vectors(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._candidate.is_discrete and not self._compares_ids:
            return self._candidate.tokenizer.look_up_vectors(values)
        return values.reshape(len(values), -1)

    def _compare(self, first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float32]:
        if self._compares_ids:
            return np.asarray((first[:, None] == second).mean(2, dtype=np.float32))
        return np.asarray(first @ second.T)


def compute_alignment_scores(
    candidate: BenchmarkCandidate, values: Sequence[NDArray[Any]], query_indices: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return `[len(query_indices), len(values)]` Smith-Waterman scores, normalized by the target's length.

    Args:
        candidate: The tokenizer.
        values: The tokens or vectors of each chain. A chain without any scores 0.
        query_indices: The chains that are queries.
    """
    similarity = _ResidueSimilarity(candidate, values)
    lengths = np.array([len(rows) for rows in values])
    queries = {row: similarity.embed_values(values[index]) for row, index in enumerate(query_indices) if lengths[index]}
    means = {row: similarity.compute_means(query_rows) for row, query_rows in queries.items()}
    scores = np.zeros((len(query_indices), len(values)))
    with report_progress(f"Searching: {candidate.label}", len(queries) * int(np.count_nonzero(lengths))) as advance:
        for chunk in batch_by_size(np.flatnonzero(lengths).tolist(), _RESIDUE_CHUNK_SIZE, lengths.item):
            chunk_values = np.concatenate([values[index] for index in chunk])
            row_indices = np.arange(len(chunk_values))
            if candidate.is_discrete:
                chunk_values, row_indices = np.unique(chunk_values, axis=0, return_inverse=True)
            rows = similarity.embed_values(chunk_values)
            offsets = np.cumsum([0, *lengths[chunk]])
            for row, query_rows in queries.items():
                substitution = similarity.compute_scores(rows, query_rows, means[row])[row_indices]
                workspace = np.empty_like(substitution[: lengths[chunk].max()]), allocate_state(substitution)
                chunk_scores = np.empty(len(chunk))
                fill_local_scores(substitution, offsets, _GAP_OPEN, _GAP_EXTEND, *workspace, chunk_scores)
                scores[row, chunk] = chunk_scores
                advance(len(chunk))
    return np.asarray(scores / (lengths + _LENGTH_OFFSET) ** _LENGTH_EXPONENT)
