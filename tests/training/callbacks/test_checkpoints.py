import resource
import signal
from pathlib import Path

import pytest
import torch
from support import MaliciousPickle

from aminoaseed.training.micro_batch import merge_batches


def list_checkpoints():
    return [path.name for path in Path("run/checkpoints").iterdir()]


@pytest.mark.slow
def test_signal_saves_a_checkpoint_that_resumes_exactly(fit, call_at_step, read_metric, read_tokenizer_id):
    overrides = ["trainer.max_steps=5", "data.global_batch_size=4"]
    fit(*overrides, "run_dir=uninterrupted")
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    # The last signal arrives in the final step.
    for step, signal_number, status in [(1, signal.SIGTERM, 143), (2, signal.SIGINT, 130), (4, signal.SIGTERM, 143)]:
        call_at_step(step, lambda number=signal_number: signal.raise_signal(number))
        assert f"Saved step {step + 1}" in fit(*overrides, "run_dir=run", status=status)
        assert list_checkpoints() == [f"step-{step + 1:09d}"]
        assert not Path("run/summary.json").exists()
    fit(*overrides, "run_dir=run")
    assert read_tokenizer_id("run") == read_tokenizer_id("uninterrupted")
    assert read_metric("run", "train/loss") == read_metric("uninterrupted", "train/loss")
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers


def test_failed_write_keeps_the_previous_checkpoint(fit, call_at_step):
    overrides = ["run_dir=run", "trainer.max_steps=3", "checkpoint_every=1"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    call_at_step(1, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1])))
    try:
        output = fit(*overrides, status=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Cannot write the checkpoint of step 2" in output
    assert list_checkpoints() == ["step-000000001"]
    assert "at step 1" in fit(*overrides)


def test_corrupt_or_malicious_files_are_not_resumed(fit, tmp_path):
    fit("run_dir=run", "trainer.max_steps=1")
    for name in ("metrics.csv", "state.ckpt"):
        path = next(tmp_path.rglob(name))
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0x80
        path.write_bytes(content)
        output = fit("run_dir=run", "trainer.max_steps=2", status=2)
        assert name in output
        assert "corrupt" in output
    torch.save(MaliciousPickle(tmp_path / "marker"), path)
    assert "corrupt" in fit("run_dir=run", "trainer.max_steps=2", status=2)
    assert not (tmp_path / "marker").exists()


def test_run_resumes_with_another_micro_batch_size(fit, monkeypatch, raise_at_step, read_metric):
    overrides = ["trainer.max_steps=6", "data.global_batch_size=4", "validate_every=2", "checkpoint_every=1"]
    with monkeypatch.context() as patch:
        patch.setattr("aminoaseed.training.run.enlarge_micro_batch", lambda settings, *_: merge_batches(settings, 2))
        raise_at_step(1)
        assert "in batches of 4" in fit(*overrides, "run_dir=run", status=2)
    assert "in batches of 2" in fit(*overrides, "run_dir=run")
    fit(*overrides, "run_dir=uninterrupted")
    expected = read_metric("uninterrupted", "validation/loss")
    assert list(expected) == [2, 4, 6]
    assert read_metric("run", "validation/loss") == pytest.approx(expected, rel=1e-3)
