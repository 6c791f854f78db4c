import numpy as np
import pytest
from benchmark.benchmark_support import FunctionTokenizer, evaluate
from sklearn.metrics.pairwise import cosine_similarity
from support import read_sample_chains

from aminoaseed.benchmark.evaluators.distinctiveness import DistinctivenessEvaluator

CODEBOOK = np.array([[1, 0, 0], [1, 0.1, 0], [-1, 2, 0], [0, 1, 3]])
COSINES = cosine_similarity(CODEBOOK)
IS_OFF_DIAGONAL = ~np.eye(4, dtype=bool)
TOKEN_COUNTS = np.array([4, 6, 9, 21])


class FourierTokenizer(FunctionTokenizer):
    """Append derived features to a learned codebook, as `compact` does."""

    learned_codebook = CODEBOOK.astype(np.float32)

    def __init__(self):
        vectors = np.hstack([CODEBOOK, np.sin(CODEBOOK), np.cos(CODEBOOK)])
        super().__init__("fourier", vectors, lambda chain: np.arange(4).repeat(TOKEN_COUNTS))


def test_unweighted_metrics_use_the_learned_codebook():
    scores = evaluate(DistinctivenessEvaluator, [], FourierTokenizer()).scores
    cosines = COSINES[IS_OFF_DIAGONAL]
    expected = {"mean_cosine": cosines.mean(), "mean_abs_cosine": np.abs(cosines).mean(), "near_duplicates": 2 / 12}
    assert {score.metric: score.value for score in scores} == pytest.approx(expected, abs=1e-6)
    assert scores[0].details["histogram"][-1] == pytest.approx(2 / 12)


@pytest.mark.parametrize(
    ("protocol", "weights"),
    [
        ("default", np.outer(TOKEN_COUNTS, TOKEN_COUNTS) * IS_OFF_DIAGONAL),
        ("paper", np.outer([1, 1, 2, 5], [1, 1, 2, 5])),
    ],
)
def test_cosines_are_weighted_by_code_usage(protocol, weights):
    chains = [chain[:40] for chain in read_sample_chains()[:2]]
    score = evaluate(DistinctivenessEvaluator, chains, FourierTokenizer(), f"protocol={protocol}").scores[0]
    assert (score.split, score.value) == ("weighted", pytest.approx(np.average(COSINES, weights=weights), abs=1e-6))
