"""Sensitivity: the correlation between the token similarity and the structural similarity of conformer pairs."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from aminoaseed.benchmark.cache import load_or_compute_arrays
from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.evaluators.base import Evaluation, Evaluator
from aminoaseed.benchmark.figure_data.structures import build_conformers_figure
from aminoaseed.benchmark.protocols import PAPER_BATCH_SIZE
from aminoaseed.data.tasks.suite import ConformerPair, Suite
from aminoaseed.metrics.bootstrap import Bootstrap, Score
from aminoaseed.metrics.reconstruction import run_tm_align
from aminoaseed.metrics.statistics import create_pearson_scorer, create_spearman_scorer
from aminoaseed.search.kernels.alignment import compute_global_score
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.files import hash_json

GAP_PENALTY = 10
MATCH_SCORE = 100


class SensitivityEvaluator(Evaluator[list[ConformerPair]]):
    """Correlate each pair's global alignment score with its TM-score and its negative RMSD."""

    @classmethod
    def find_datasets(cls, suite: Suite, suite_directory: Path) -> Mapping[str, Callable[[], list[ConformerPair]]]:
        """Return the readers of the suite's pair tables."""
        return suite.pairs

    def get_chains(self) -> Sequence[Chain]:
        """Return the first and the second chain of each pair, interleaved."""
        return [chain for pair in self.dataset for chain in (pair.first, pair.second)]

    def compute_dataset_id(self) -> str:
        """Return a hash of the chains and of the targets that the dataset provides."""
        return hash_json([(pair.first.digest, pair.second.digest, pair.targets) for pair in self.dataset])

    @cached_property
    def targets(self) -> NDArray[np.float64]:
        """The TM-score and RMSD of each pair, `[pair_count, 2]`; NaN for a pair that is too short for TM-align."""
        pairs = track_progress(self.dataset, f"TM-align: {self.name}")
        return np.array([pair.targets or self._load_or_run_tm_align(pair) for pair in pairs])

    def evaluate(self, candidate: BenchmarkCandidate) -> Evaluation:
        """Score the pairs that have targets and whose two chains `candidate` covers."""
        values, coverage = self.get_shared_values(candidate)
        row_counts = np.array([len(rows) for rows in values]).reshape(-1, 2)
        indices = np.flatnonzero(np.isfinite(self.targets).all(1) & row_counts.all(1))
        if len(indices) == 0:
            return Evaluation()
        first_values = [values[2 * index] for index in indices]
        second_values = [values[2 * index + 1] for index in indices]
        if self.protocol.pads_continuous_pairs and not candidate.is_discrete:
            first_values = _pad_in_batches(first_values)
            second_values = _pad_in_batches(second_values)
        value_pairs = list(zip(first_values, second_values, strict=True))
        value_pairs_with_progress = track_progress(value_pairs, f"Aligning: {candidate.label}")
        similarities = np.array([self._compute_similarity(candidate, *pair) for pair in value_pairs_with_progress])

        details = {"chains": 2 * len(indices), "residues": int(row_counts.sum()), "coverage": coverage}
        evaluation = Evaluation(self._compute_correlations(similarities, indices, details))
        if not candidate.is_control:
            evaluation.figures["sensitivity"] = {
                "pairs": [[self.dataset[index].first.label, self.dataset[index].second.label] for index in indices],
                "similarity": similarities.tolist(),
                "tm_score": self.targets[indices, 0].tolist(),
            }
        if candidate.is_discrete and not candidate.is_control:
            features = self.get_features(candidate)
            evaluation.figures["conformers"] = build_conformers_figure(self.get_chains(), features, self.targets[:, 0])
        return evaluation

    def _load_or_run_tm_align(self, pair: ConformerPair) -> NDArray[np.float64]:
        path = self.config.cache_directory / "tm-align" / f"{pair.first.digest}-{pair.second.digest}.npz"
        return load_or_compute_arrays(path, lambda: [np.array(run_tm_align(pair.first, pair.second))])[0]

    def _compute_similarity(self, candidate: BenchmarkCandidate, first: NDArray[Any], second: NDArray[Any]) -> float:
        cosines = _compute_residue_cosines(candidate, first, second)
        if self.protocol.truncates_substitution_scores:
            dtype = np.float16 if candidate.is_discrete else np.float32
            substitution_scores = np.trunc(MATCH_SCORE * cosines.astype(dtype))
        else:
            substitution_scores = MATCH_SCORE * cosines
        score = compute_global_score(substitution_scores.astype(float), GAP_PENALTY)
        if self.protocol.normalizes_alignment_score:
            score /= (len(first) + len(second)) / 2
        # Without rounding, floating-point errors would break ties in the rank correlation.
        return round(score, 8)

    def _compute_correlations(
        self, similarities: NDArray[np.float64], indices: NDArray[np.int64], details: dict[str, Any]
    ) -> list[Score]:
        groups = [self.dataset[index].first.digest + self.dataset[index].second.digest for index in indices]
        bootstrap = Bootstrap(groups, self.config.resamples)
        tm_scores, rmsds = self.targets[indices].T
        scores = []
        for suffix, targets in (("", tm_scores), ("_rmsd", -rmsds)):
            for metric, create_scorer in (("pearson", create_pearson_scorer), ("spearman", create_spearman_scorer)):
                scorer = create_scorer(similarities, targets, bootstrap.group_indices)
                scores.append(bootstrap.compute_score(scorer, self.name, "test", metric + suffix, **details))
        return scores


def _compute_residue_cosines(
    candidate: BenchmarkCandidate, first: NDArray[Any], second: NDArray[Any]
) -> NDArray[np.float64]:
    """Return `[len(first), len(second)]` cosines. Without a codebook, each level's ids are one-hot vectors."""
    if candidate.is_discrete and candidate.tokenizer.codebook is None:
        is_equal = first.reshape(len(first), 1, -1) == second.reshape(1, len(second), -1)
        return np.asarray(is_equal.mean(2))
    if candidate.is_discrete:
        first = candidate.tokenizer.look_up_vectors(first)
        second = candidate.tokenizer.look_up_vectors(second)
    return np.asarray(normalize(first.astype(float)) @ normalize(second.astype(float)).T)


def _pad_in_batches(chain_vectors: list[NDArray[Any]]) -> list[NDArray[Any]]:
    padded_vectors = []
    for start in range(0, len(chain_vectors), PAPER_BATCH_SIZE):
        batch = chain_vectors[start : start + PAPER_BATCH_SIZE]
        max_length = max(map(len, batch))
        padded_vectors += [np.pad(vectors, ((0, max_length - len(vectors)), (0, 0))) for vectors in batch]
    return padded_vectors
