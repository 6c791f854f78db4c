"""Scores with bootstrap resamples, their intervals, means and paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.metrics.definitions import get_metric_definition
from aminoaseed.metrics.statistics import Scorer
from aminoaseed.utils.files import hash_json

_RESAMPLE_CHUNK_SIZE = 20


@dataclass(frozen=True)
class Score:
    """Hold one metric on one split. Scores on the same groups share their resamples, so they can be paired.

    Attributes:
        value: The point estimate; NaN if the metric is undefined.
        resampled: The metric on each bootstrap resample, `[resample_count]`.
        details: Further columns of `results.csv`.
    """

    task: str
    split: str
    metric: str
    value: float
    resampled: NDArray[np.float64]
    details: dict[str, Any] = field(default_factory=dict)

    def compute_interval(self) -> tuple[float, float]:
        """Return the 95% interval, clipped to the range that the metric's definition declares."""
        definition = get_metric_definition(self.metric)
        interval = _compute_centered_interval(self.value, self.resampled)
        low, high = np.clip(interval, definition.minimum, definition.maximum)
        return float(low), float(high)


class Difference(NamedTuple):
    """Hold a difference of two scores. `is_significant` is None if the scores cannot be paired."""

    value: float
    low: float
    high: float
    is_significant: bool | None


class Bootstrap:
    """Resample whole groups with replacement. The resamples depend only on the set of group names.

    Args:
        groups: The group name of each item, `[item_count]`.
        resample_count: The number of resamples. A single group has no variance to estimate and gets none.

    Attributes:
        group_indices: The index of each item's group, `[item_count]`.
    """

    def __init__(self, groups: Sequence[str], resample_count: int) -> None:
        names, self.group_indices = np.unique(groups, return_inverse=True)
        self.group_count = len(names)
        generator = np.random.default_rng(int(hash_json(names.tolist()), 16))
        probabilities = np.full(self.group_count, 1 / self.group_count)
        size = resample_count if self.group_count > 1 else 0
        self._resample_counts = generator.multinomial(self.group_count, probabilities, size).astype(float)

    def compute_score(self, scorer: Scorer, task: str, split: str, metric: str, **details: Any) -> Score:
        """Apply `scorer` to the full sample and to every resample. The other arguments label the `Score`."""
        value = float(scorer(np.ones((1, self.group_count)))[0])
        chunks = [np.empty(0)]
        for start in range(0, len(self._resample_counts), _RESAMPLE_CHUNK_SIZE):
            chunks.append(scorer(self._resample_counts[start : start + _RESAMPLE_CHUNK_SIZE]))
        return Score(task, split, metric, value, np.concatenate(chunks), details)


def compute_difference(first: Score, second: Score) -> Difference:
    """Return `first - second` with its paired 95% interval. It is significant if that interval excludes 0."""
    value = first.value - second.value
    has_same_sample = all(first.details.get(key) == second.details.get(key) for key in ("task_id", "chains"))
    if not has_same_sample or len(first.resampled) != len(second.resampled):
        return Difference(value, np.nan, np.nan, None)
    low, high = _compute_centered_interval(value, first.resampled - second.resampled)
    is_significant = None if np.isnan(low) else low > 0 or high < 0
    return Difference(value, low, high, is_significant)


def average_over_seeds(scores: Sequence[Score]) -> Score:
    """Return the mean of `scores`. Each resample also resamples the seeds, which adds the probe's variance."""
    resampled = np.stack([score.resampled for score in scores])
    seed_indices = np.random.default_rng(0).integers(len(scores), size=resampled.shape)
    resampled_means = np.take_along_axis(resampled, seed_indices, axis=0).mean(0)
    value = float(np.mean([score.value for score in scores]))
    return replace(scores[0], value=value, resampled=resampled_means)


def average_over_splits(scores: Sequence[Score], task: str, **details: Any) -> Score:
    """Return the unweighted mean of `scores` as the split `mean` of `task`."""
    resample_count = min(len(score.resampled) for score in scores)
    resampled = np.mean([score.resampled[:resample_count] for score in scores], axis=0)
    value = float(np.mean([score.value for score in scores]))
    return Score(task, "mean", scores[0].metric, value, resampled, details)


def _compute_centered_interval(value: float, resampled: NDArray[np.float64]) -> tuple[float, float]:
    """Return the central 95% of `resampled`, shifted so that its median equals `value`.

    A resample contains about two thirds of the groups. Without the shift, the interval of a count such as
    utilization would lie entirely below its point estimate.
    """
    finite_values = resampled[np.isfinite(resampled)]
    if np.isnan(value) or len(finite_values) < 2:
        return np.nan, np.nan
    low, median, high = np.quantile(finite_values, [0.025, 0.5, 0.975])
    return float(value + (low - median)), float(value + (high - median))
