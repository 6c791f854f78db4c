import math

import pytest
from scipy import stats

from aminoaseed.sweeps.search_space import SearchSpace


@pytest.mark.parametrize(
    ("specification", "expected"),
    [
        ({"min": 1.0, "max": 3}, stats.uniform(1, 2)),
        ({"distribution": "log_uniform_values", "min": "1e-5", "max": 0.1}, stats.loguniform(1e-5, 0.1)),
        ({"distribution": "log_uniform", "min": 0, "max": 1}, stats.loguniform(1, math.e)),
        ({"distribution": "normal", "mu": 2, "sigma": 3}, stats.norm(2, 3)),
        ({"distribution": "q_log_normal", "q": 1e-4}, stats.lognorm(1)),
    ],
)
def test_samples_follow_their_distribution(specification, expected):
    search_space = SearchSpace({"x": specification})
    trials = search_space.sample_trials(1000, seed=0)
    assert stats.kstest([values["x"] for values in trials], expected.cdf).pvalue > 0.01
    assert search_space.sample_trials(10, seed=0) == trials[:10]


def test_grid_enumerates_ranges():
    parameters = {"a": {"min": 1, "max": 2}, "b": {"distribution": "q_uniform", "min": 0.1, "max": 0.3, "q": 0.1}}
    assert SearchSpace(parameters).enumerate_grid() == [{"a": a, "b": b} for a in (1, 2) for b in (0.1, 0.2, 0.3)]
