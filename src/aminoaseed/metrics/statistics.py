"""Weighted statistics that score many bootstrap resamples in one vectorized call.

Each observation belongs to a group, such as a chain. `resample_counts[b, g]` is the number of times that resample
`b` draws group `g`, so a row of ones gives the point estimate. An undefined score is NaN.

Every `create_*_scorer` function takes arrays of shape `[observation_count]` and returns a `Scorer`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Values = NDArray[Any]
ResampleCounts = NDArray[np.float64]
Scorer = Callable[[ResampleCounts], NDArray[np.float64]]
"""Maps `resample_counts` of shape `[resample_count, group_count]` to scores of shape `[resample_count]`."""
ScorerFactory = Callable[[Values, Values, Values], Scorer]
"""Builds a `Scorer` from predictions, targets and group indices."""


def compute_point_estimate(create_scorer: ScorerFactory, predictions: Values, targets: Values) -> float:
    """Return the unweighted score, or NaN if `targets` is empty or a prediction is not finite."""
    if len(targets) == 0 or not np.isfinite(predictions).all():
        return np.nan
    scorer = create_scorer(predictions, targets, np.zeros(len(targets), dtype=int))
    return float(scorer(np.ones((1, 1)))[0])


def divide_or_nan(numerator: Values, denominator: Values) -> NDArray[np.float64]:
    """Return `numerator / denominator`, with NaN where `denominator` is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def create_auroc_scorer(predictions: Values, targets: Values, group_indices: Values) -> Scorer:
    """Return the scorer of the area under the ROC curve, where a target of 1 is positive."""
    ranks = _compute_dense_ranks(predictions)
    count_positives = _create_histogram_builder(group_indices, ranks, targets == 1)
    count_negatives = _create_histogram_builder(group_indices, ranks, targets != 1)

    def compute_scores(resample_counts: ResampleCounts) -> NDArray[np.float64]:
        positives = count_positives(resample_counts)
        negatives = count_negatives(resample_counts)
        concordant_pair_counts = np.vecdot(positives, _compute_midranks(negatives))
        return divide_or_nan(concordant_pair_counts, positives.sum(1) * negatives.sum(1))

    return compute_scores


def create_pearson_scorer(predictions: Values, targets: Values, group_indices: Values) -> Scorer:
    """Return the scorer of Pearson's correlation coefficient."""
    return lambda counts: _compute_correlation(predictions[None], targets[None], counts[:, group_indices])


def create_spearman_scorer(predictions: Values, targets: Values, group_indices: Values) -> Scorer:
    """Return the scorer of Spearman's rank correlation coefficient, with average ranks for ties."""
    rank_predictions = _create_ranker(predictions, group_indices)
    rank_targets = _create_ranker(targets, group_indices)
    return lambda counts: _compute_correlation(rank_predictions(counts), rank_targets(counts), counts[:, group_indices])


def create_macro_f1_scorer(
    predictions: Values, targets: Values, group_indices: Values, include_predicted_classes: bool = False
) -> Scorer:
    """Return the scorer of the mean F1 over the classes that occur in `targets`.

    Args:
        predictions: Predicted class indices, `[observation_count]`.
        targets: True class indices, `[observation_count]`.
        group_indices: The group of each observation, `[observation_count]`.
        include_predicted_classes: Also average over classes that are only predicted, whose F1 is 0.
    """
    predictions = predictions.astype(int)
    targets = targets.astype(int)
    class_count = max(predictions.max(), targets.max()) + 1
    ones = np.ones(len(targets))
    count_true_positives = _create_histogram_builder(group_indices, targets, predictions == targets, class_count)
    count_targets = _create_histogram_builder(group_indices, targets, ones, class_count)
    count_predictions = _create_histogram_builder(group_indices, predictions, ones, class_count)

    def compute_scores(resample_counts: ResampleCounts) -> NDArray[np.float64]:
        target_counts = count_targets(resample_counts)
        total_counts = target_counts + count_predictions(resample_counts)
        f1_scores = 2 * count_true_positives(resample_counts) / np.maximum(total_counts, 1)
        is_included = (total_counts if include_predicted_classes else target_counts) > 0
        return divide_or_nan(f1_scores.sum(1), is_included.sum(1))

    return compute_scores


def create_mean_scorer(values: Values, group_indices: Values | slice = slice(None)) -> Scorer:
    """Return the scorer of the mean of `values`, skipping NaN. By default each value is its own group."""

    def compute_scores(resample_counts: ResampleCounts) -> NDArray[np.float64]:
        weights = resample_counts[:, group_indices]
        return divide_or_nan(weights @ np.nan_to_num(values), weights @ ~np.isnan(values))

    return compute_scores


def _compute_dense_ranks(values: Values) -> Values:
    return np.unique(values, return_inverse=True)[1]


def _compute_midranks(histograms: Values) -> Values:
    return np.asarray(histograms.cumsum(1) - histograms / 2)


def _create_histogram_builder(
    group_indices: Values, bin_indices: Values, weights: Values, bin_count: int | None = None
) -> Callable[[ResampleCounts], Values]:
    """Return a function that gives each resample's total weight in each bin, `[resample_count, bin_count]`."""
    shape = (bin_count or bin_indices.max() + 1, group_indices.max() + 1)
    group_histograms = csr_array((weights.astype(float), (bin_indices, group_indices)), shape=shape)
    return lambda counts: np.ascontiguousarray((group_histograms @ counts.T).T)


def _create_ranker(values: Values, group_indices: Values) -> Callable[[ResampleCounts], Values]:
    """Return a function that gives each observation's midrank in each resample."""
    ranks = _compute_dense_ranks(values)
    build_histograms = _create_histogram_builder(group_indices, ranks, np.ones(len(values)))
    return lambda counts: _compute_midranks(build_histograms(counts))[:, ranks]


def _subtract_weighted_mean(values: Values, weights: Values) -> Values:
    # Subtracting a sampled value first makes a constant input exactly 0, so that its correlation is undefined.
    sampled_indices = weights.argmax(1)[:, None]
    offsets = np.take_along_axis(np.broadcast_to(values, weights.shape), sampled_indices, 1)
    shifted = values.astype(float) - offsets
    means = np.vecdot(weights, shifted) / weights.sum(1)
    return np.asarray(shifted - means[:, None])


def _compute_correlation(first: Values, second: Values, weights: Values) -> NDArray[np.float64]:
    first = _subtract_weighted_mean(first, weights)
    second = _subtract_weighted_mean(second, weights)
    weighted_first = weights * first
    variance_product = np.vecdot(weighted_first, first) * np.vecdot(weights * second, second)
    return divide_or_nan(np.vecdot(weighted_first, second), np.sqrt(variance_product))
