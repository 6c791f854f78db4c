"""The callbacks that measure time, on a clock that advances by one second in each training step."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from aminoaseed.results.summary import read_summary
from aminoaseed.training.callbacks import throughput, time_limit
from aminoaseed.training.vqvae import VQVAE


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0.0)
    clock.monotonic = clock.perf_counter = lambda: clock.seconds

    def advance_clock(seconds):
        clock.seconds += seconds

    monkeypatch.setattr(VQVAE, "on_after_backward", lambda _: advance_clock(1))
    monkeypatch.setattr(throughput, "time", clock)
    monkeypatch.setattr(time_limit, "time", clock)
    clock.advance = advance_clock
    return clock


def test_throughput_excludes_validation_and_checkpoints(fit, clock, monkeypatch, read_metric):
    monkeypatch.setattr(VQVAE, "on_validation_batch_end", lambda *_: clock.advance(100))
    monkeypatch.setattr(VQVAE, "on_save_checkpoint", lambda *_: clock.advance(100))
    fit("run_dir=run", "trainer.max_steps=4", "trainer.log_every_n_steps=2", "validate_every=2", "checkpoint_every=3")
    # Each step has 2 chains of 32 residues.
    assert read_metric("run", "speed/residues_per_second") == {2: 64, 4: 64}
    summary = read_summary(Path("run"))
    assert summary["speed/residues_per_second"] == 64
    assert summary["speed/flops_per_second"] == pytest.approx(summary["size/flops"] / 4)
    assert summary["speed/data_wait_fraction"] > 0


def test_learning_rate_follows_the_time_limit_across_a_restart(fit, raise_at_step, read_metric):
    overrides = ["run_dir=run", "max_minutes=0.1", "trainer.max_steps=-1", "checkpoint_every=1", "optimizer.lr=1e-3"]
    overrides += ["optimizer={schedule: linear, warmup_fraction: 0, min_lr_fraction: 0}"]
    raise_at_step(4)
    fit(*overrides, status=2)
    fit(*overrides)
    # The first step of each process does not advance the schedule. 6 seconds end during step 7.
    factors = [1, 1, 0.8, 0.6, 0.4, 0.4, 0.4 * 0.4 / 1.4, 0]
    assert list(read_metric("run", "lr").values()) == pytest.approx([1e-3 * factor for factor in factors], abs=1e-8)
    assert read_summary(Path("run"))["size/steps"] == 8
    assert list(read_metric("run", "validation/loss")) == [8]
    assert "already finished" in fit(*overrides)


def test_step_limit_ends_a_run_before_its_time_limit(fit, read_metric):
    fit("run_dir=run", "max_minutes=60", "trainer.max_steps=2", "optimizer={lr: 1e-3, warmup_fraction: 0}")
    assert read_metric("run", "lr") == pytest.approx({1: 1e-3, 2: 5e-4})
