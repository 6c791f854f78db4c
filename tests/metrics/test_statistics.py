import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metrics.score_references import REFERENCES, sample_predictions

from aminoaseed.metrics import statistics
from aminoaseed.metrics.statistics import compute_point_estimate


@pytest.mark.parametrize("name", REFERENCES)
@given(seed=st.integers(0, 10_000))
def test_weighted_score_equals_score_of_repeated_observations(name, seed):
    create_scorer, label_type, compute_reference = REFERENCES[name]
    predictions, targets = sample_predictions(label_type, seed)
    group_indices = np.arange(90) % 6
    resample_counts = np.array([[1.0] * 6, [2, 0, 1, 0, 3, 0]])
    scores = create_scorer(predictions, targets, group_indices)(resample_counts)
    for counts, score in zip(resample_counts, scores, strict=True):
        repeats = counts[group_indices].astype(int)
        expected = compute_reference(targets.repeat(repeats), predictions.repeat(repeats))
        assert score == pytest.approx(expected, abs=1e-9)


def test_undefined_score_is_nan():
    varied, constant = np.arange(9.0), np.full(9, 0.1)
    for targets in (np.zeros(9), np.ones(9)):
        assert np.isnan(compute_point_estimate(statistics.create_auroc_scorer, varied, targets))
    for create_scorer in (statistics.create_pearson_scorer, statistics.create_spearman_scorer):
        assert np.isnan(compute_point_estimate(create_scorer, constant, varied))
        assert np.isnan(compute_point_estimate(create_scorer, varied, constant))
    assert compute_point_estimate(statistics.create_auroc_scorer, constant, varied % 2) == 0.5


def test_mean_skips_nan():
    scorer = statistics.create_mean_scorer(np.array([1.0, np.nan, 4.0]))
    np.testing.assert_array_equal(scorer(np.array([[1.0, 1, 2], [0, 3, 0]])), [3, np.nan])
