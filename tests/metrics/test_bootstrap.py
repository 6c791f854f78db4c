import numpy as np
import pytest

from aminoaseed.metrics.bootstrap import Bootstrap, Score, compute_difference
from aminoaseed.metrics.statistics import create_mean_scorer

GROUPS = [str(index) for index in range(80)]


def score_mean(bootstrap, values, **details):
    scorer = create_mean_scorer(values, bootstrap.group_indices)
    return bootstrap.compute_score(scorer, "task", "test", "auroc", **details)


def test_interval_covers_true_mean_95_percent_of_the_time():
    generator, bootstrap = np.random.default_rng(0), Bootstrap(GROUPS, 400)
    lows, highs = np.transpose([score_mean(bootstrap, generator.random(80)).compute_interval() for _ in range(300)])
    assert 0.91 < np.mean((lows < 0.5) & (highs > 0.5)) < 0.98


def test_duplicates_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(0).random(8).repeat(10)
    ungrouped = score_mean(Bootstrap(GROUPS, 400), values)
    grouped = score_mean(Bootstrap(np.repeat(GROUPS[:8], 10), 400), values)
    assert grouped.resampled.std() / ungrouped.resampled.std() == pytest.approx(10**0.5, rel=0.2)


@pytest.mark.parametrize(("metric", "expected"), [("auroc", (0, 1)), ("spearman", (-1, 1)), ("unlisted", (-9, 10))])
def test_interval_is_clipped_only_to_a_declared_range(metric, expected):
    score = Score("task", "test", metric, 0.5, np.linspace(-9.5, 10.5, 401))
    assert score.compute_interval() == pytest.approx(expected)


def test_paired_difference_is_significant_although_intervals_overlap():
    bootstrap, values = Bootstrap(GROUPS, 400), np.random.default_rng(0).random(80)
    first, second = score_mean(bootstrap, values + 0.01), score_mean(bootstrap, values)
    assert first.compute_interval()[0] < second.compute_interval()[1]
    assert compute_difference(first, second) == pytest.approx((0.01, 0.01, 0.01, True))
    assert compute_difference(second, score_mean(bootstrap, values[::-1])).is_significant is False


def test_scores_of_different_tasks_are_not_paired():
    bootstrap, values = Bootstrap(GROUPS, 50), np.random.default_rng(0).random(80)
    first, second = score_mean(bootstrap, values + 0.3, task_id="a"), score_mean(bootstrap, values, task_id="b")
    assert compute_difference(first, second).is_significant is None
