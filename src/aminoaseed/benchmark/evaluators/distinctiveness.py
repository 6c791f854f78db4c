"""Distinctiveness: the cosine similarities between the learned code vectors."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.evaluators.base import ChainSetEvaluator, Evaluation
from aminoaseed.benchmark.evaluators.utilization import CodeUsage, count_code_usage
from aminoaseed.benchmark.figure_data.tsne import (
    MAX_CHAIN_COUNT,
    build_codes_figure,
    build_outputs_figure,
    sample_indices,
)
from aminoaseed.metrics.bootstrap import Bootstrap, Score
from aminoaseed.metrics.statistics import Scorer, divide_or_nan
from aminoaseed.results.benchmark_files import COSINE_BIN_COUNT

_MAX_COMPARED_CODE_COUNT = 4096
_NEAR_DUPLICATE_COSINE = 0.9


class DistinctivenessEvaluator(ChainSetEvaluator):
    """Summarize the cosines between first-level codes: unweighted, and weighted by their use in each held-out set."""

    builtin_datasets: ClassVar[Mapping[str, Callable[[], Any]]] = {"codebook": list}

    def applies_to(self, candidate: BenchmarkCandidate) -> bool:
        """Return whether `candidate` is not a control. A continuous tokenizer gets a figure but no score."""
        return not candidate.is_control

    def evaluate(self, candidate: BenchmarkCandidate) -> Evaluation:
        """Score the learned codebook of `candidate`. The built-in dataset, which has no chains, is unweighted."""
        evaluation = Evaluation()
        codebook = candidate.tokenizer.learned_codebook
        cache_directory = self.config.cache_directory
        if codebook is not None and not self.dataset:
            evaluation.scores = self._score_codebook(codebook, None)
            evaluation.figures["codes"] = build_codes_figure(codebook, cache_directory)
        elif codebook is not None and (usage := count_code_usage(self, candidate)):
            evaluation.scores = self._score_codebook(codebook, usage)
        if self.is_first and (candidate.tokenizer.info.has_latents or not candidate.is_discrete):
            chains = [self.dataset[index] for index in sample_indices(len(self.dataset), MAX_CHAIN_COUNT)]
            features = candidate.compute_features(chains, latents=True)
            evaluation.figures["outputs"] = build_outputs_figure(chains, features, cache_directory)
        return evaluation

    def _score_codebook(self, codebook: NDArray[np.float32], usage: CodeUsage | None) -> list[Score]:
        """Return one score for each metric. The first has the histogram of the cosines in its details."""
        code_indices = _select_codes(codebook, usage)
        if len(code_indices) == 0:
            return []
        unit_vectors = normalize(codebook[code_indices])
        cosines = (unit_vectors @ unit_vectors.T).clip(-1, 1)
        pair_mask = np.ones_like(cosines)
        if not self.protocol.includes_self_similarity:
            np.fill_diagonal(pair_mask, 0)

        def compute_code_weights(resample_counts: NDArray[Any]) -> NDArray[np.float32]:
            if usage is None:
                return np.ones((len(resample_counts), len(code_indices)), np.float32)
            weights = (resample_counts @ usage.group_counts)[:, code_indices]
            if self.protocol.floors_usage_weights:
                weights //= np.where(weights > 0, weights, np.inf).min(1, keepdims=True)
            return np.asarray(weights, dtype=np.float32)

        def create_scorer(pair_values: NDArray[Any]) -> Scorer:
            def compute_weighted_mean(resample_counts: NDArray[Any]) -> NDArray[np.float64]:
                weights = compute_code_weights(resample_counts)
                total_weight = weights.sum(1, dtype=float) ** 2
                if not self.protocol.includes_self_similarity:
                    total_weight -= np.square(weights, dtype=float).sum(1)
                return divide_or_nan(np.vecdot(weights @ pair_values, weights), total_weight)

            return compute_weighted_mean

        # Unweighted scores are exact. Two identical resamples give them an interval of zero width.
        bootstrap = usage.bootstrap if usage else Bootstrap(["first", "second"], 2)
        split = "weighted" if usage else "plain"
        details = usage.details if usage else {}
        metric_values = {
            "mean_cosine": cosines,
            "mean_abs_cosine": np.abs(cosines),
            "near_duplicates": cosines > _NEAR_DUPLICATE_COSINE,
        }
        scores = [
            bootstrap.compute_score(create_scorer(values * pair_mask), self.name, split, metric, **details)
            for metric, values in metric_values.items()
        ]
        code_weights = compute_code_weights(np.ones((1, bootstrap.group_count)))[0].astype(float)
        pair_weights = np.outer(code_weights, code_weights) * pair_mask
        histogram, _ = np.histogram(cosines, COSINE_BIN_COUNT, range=(-1, 1), weights=pair_weights)
        scores[0].details["histogram"] = (histogram / max(histogram.sum(), 1)).tolist()
        return scores


def _select_codes(codebook: NDArray[np.float32], usage: CodeUsage | None) -> NDArray[np.int64]:
    """Return the indices of the codes to compare: a random sample of them if there are more than 4,096."""
    # A zero vector has no direction. A token file has one for each code that it never uses.
    is_selected = codebook.any(1)
    if usage is not None:
        is_selected = is_selected & (usage.total_counts > 0)
    indices = np.flatnonzero(is_selected)
    if len(indices) > _MAX_COMPARED_CODE_COUNT:
        indices = np.sort(np.random.default_rng(0).choice(indices, _MAX_COMPARED_CODE_COUNT, replace=False))
    return indices
