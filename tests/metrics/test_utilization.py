import numpy as np
import pytest
import torch
from scipy.stats import entropy

from aminoaseed.metrics.utilization import CodebookUtilization


@pytest.mark.parametrize("batch_count", [1, 7])
def test_utilization_and_perplexity_cover_all_batches(batch_count):
    tokens = np.random.default_rng(0).geometric(0.1, 300).clip(max=63)
    metric = CodebookUtilization(64)
    for batch in np.array_split(tokens, batch_count):
        metric.update(torch.from_numpy(batch))
    assert float(metric.compute()["utilization"]) == len(set(tokens)) / 64
    assert float(metric.compute()["perplexity"]) == pytest.approx(np.exp(entropy(np.bincount(tokens))), rel=1e-5)
