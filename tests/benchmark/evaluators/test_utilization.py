import numpy as np
import pytest
from benchmark.benchmark_support import evaluate
from scipy.stats import entropy
from support import read_sample_chains

from aminoaseed import load_tokenizer
from aminoaseed.benchmark.evaluators.utilization import UtilizationEvaluator


def count_tokens(name, chains):
    return np.bincount(np.concatenate([encoding.tokens for encoding in load_tokenizer(name).encode(chains)]))


def test_metrics_equal_their_definitions():
    chains = read_sample_chains()[:6]
    counts, three_di_counts = count_tokens("position", chains), count_tokens("3di", chains)
    scores = evaluate(UtilizationEvaluator, chains, "position").scores
    expected = {
        "utilization": len(counts) / 700,
        "perplexity": np.exp(entropy(counts)) / 700,
        "effective_codes": np.exp(entropy(counts)),
        "muv": (entropy(three_di_counts) / 20 - entropy(counts) / 700) / 680,
    }
    assert {score.metric: score.value for score in scores} == pytest.approx(expected)
    for score in scores:
        low, high = score.compute_interval()
        assert low <= score.value <= high


def test_paper_protocol_averages_over_batches_of_eight():
    lengths = [len(chain) for chain in read_sample_chains()]
    expected = np.mean([max(lengths[start : start + 8]) / 700 for start in range(0, len(lengths), 8)])
    score = evaluate(UtilizationEvaluator, read_sample_chains(), "position", "protocol=paper").scores[0]
    assert score.value == pytest.approx(expected)
