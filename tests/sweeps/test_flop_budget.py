"""The FLOP counts on which the scaling studies depend."""

import pytest
import torch
from support import TINY_OVERRIDES
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from aminoaseed.data.store import Store
from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.batch import pack_chains
from aminoaseed.models.flops import count_batch_flops
from aminoaseed.results.summary import read_summary
from aminoaseed.training.config import load_config


def test_flop_count_matches_torch_counter(run):
    autoencoder = Autoencoder(load_config("small", TINY_OVERRIDES).model)
    store = Store(run / "store")
    chains = [store[index] for index in range(3)]
    without_onednn = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with without_onednn, sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        losses = autoencoder(pack_chains(chains)).losses
        sum(loss.mean for loss in losses.values()).backward()
    flop_count = count_batch_flops(autoencoder, [len(chain) for chain in chains], batch_size=3)
    assert flop_count == pytest.approx(counter.get_total_flops(), rel=0.05)


@pytest.mark.slow
def test_budget_sets_step_count_and_benchmark_follows_training(run, suite, command, tmp_path):
    reference = read_summary(run)
    budget = 3 * reference["size/flops"] / reference["size/steps"]
    overrides = [f"data.path={run / 'store'}", f"run_dir={tmp_path}", f"flop_budget={budget}", "data.fraction=0.5"]
    overrides += [f"bench.suite={suite}", "bench.only=[effectiveness]"]
    overrides += ["bench.options={probe: {steps: 5}, resamples: 5, tasks: [family], controls: false}"]
    assert command("fit", "--config", "small", *TINY_OVERRIDES, *overrides)[0] == 0
    summary = read_summary(tmp_path)
    assert summary["size/steps"] == 3
    assert summary["size/flops"] == pytest.approx(budget)
    assert summary["size/training_chains"] == round(reference["size/training_chains"] / 2)
    assert summary["validation/chains"] == reference["validation/chains"]
    assert str(summary["bench/classes"])[:6] in (tmp_path / "bench/summary.csv").read_text()
