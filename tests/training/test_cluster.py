"""DDP and ZeRO-2 on two CPU ranks, compared with one process that accumulates the same batches."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support import TINY_OVERRIDES, run_python, write_lines

from aminoaseed.results.summary import read_summary

pytestmark = pytest.mark.slow
TIMEOUT_SECONDS = 240
OVERRIDES = [
    "model.quantizer.target=rank_quantizer:RankQuantizer",
    "data.global_batch_size=8",
    "trainer.max_steps=7",
    "trainer.gradient_clip_val=null",
]
# Each rank draws another C, which must be replaced by that of rank 0. A rank waits in its third step while the file
# `pause` exists.
RANK_QUANTIZER = """
import os, pathlib, time
from aminoaseed.models.quantizers.codebook import ReparameterizedQuantizer

class RankQuantizer(ReparameterizedQuantizer):
    pass_count = 0

    def __init__(self, config):
        super().__init__(config)
        self.basis += int(os.environ.get("LOCAL_RANK", 0))

    def compute_training_outputs(self, *arguments):
        self.pass_count += self.training
        while self.pass_count == 5 and os.path.exists("pause"):
            pathlib.Path(f"paused-{os.environ['LOCAL_RANK']}").touch()
            time.sleep(0.01)
        return super().compute_training_outputs(*arguments)
"""


@pytest.fixture
def argv(fit, store, tmp_path, monkeypatch):
    """Train the single-process reference, and return the arguments of the same run on two ranks."""
    monkeypatch.syspath_prepend(write_lines(tmp_path / "rank_quantizer.py", [RANK_QUANTIZER]).parent)
    fit(*OVERRIDES, "run_dir=reference")
    settings = [
        "--config",
        "small",
        *TINY_OVERRIDES,
        *OVERRIDES,
        f"data.path={store}",
        "run_dir=run",
        "trainer.devices=2",
    ]
    return ["-m", "aminoaseed.fit", *settings]


@contextmanager
def start_paused_run(argv, environment=None):
    """Yield the process of rank 0 once both ranks wait in their third step."""
    Path("pause").touch()
    with subprocess.Popen([sys.executable, *argv], env=environment, start_new_session=True) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while len(list(Path().glob("paused-*"))) < 2:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            Path("pause").unlink(missing_ok=True)


def assert_run_equals_reference():
    weights = load_file("run/export/weights.safetensors")
    expected_weights = load_file("reference/export/weights.safetensors")
    # No loss depends on a translation of the whole chain, so Adam follows rounding noise in this bias.
    del expected_weights["decoder.frames.output.bias"]
    for name, expected in expected_weights.items():
        assert float((weights[name] - expected).abs().mean()) < 5e-5, name
    summary = read_summary(Path("run"))
    # Three validation chains divide unevenly between two ranks.
    assert summary["validation/chains"] == 3
    for name, expected in read_summary(Path("reference")).items():
        if not name.startswith("speed/"):
            assert summary[name] == pytest.approx(expected, rel=2e-3), name


def test_ddp_in_one_slurm_task_saves_on_sigterm(argv, fit):
    slurm_variables = {"SLURM_NTASKS": "1", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_JOB_NAME": "fit"}
    with start_paused_run(argv, os.environ | slurm_variables) as process:
        process.terminate()
        Path("pause").unlink()
        assert process.wait(TIMEOUT_SECONDS) == 143
    assert "at step 3" in fit(*OVERRIDES, "run_dir=run")
    assert_run_equals_reference()


def test_zero2_resumes_after_sigkill_and_has_the_gradients_of_one_process(argv):
    pytest.importorskip("deepspeed")
    argv += ["trainer.strategy=deepspeed_stage_2", "checkpoint_every=2"]
    with start_paused_run(argv) as process:
        pass
    assert process.returncode == -signal.SIGKILL
    result = run_python(*argv)
    assert result.returncode == 0, result.stderr
    assert "at step 2" in result.stderr
    assert_run_equals_reference()

    # Adam's updates do not depend on the scale of the gradients, but its first moments are proportional to it.
    states = []
    for path in Path("run").rglob("*_optim_states.pt"):
        shard = torch.load(path, weights_only=False)
        states += shard["optimizer_state_dict"]["base_optimizer_state"]["state"].values()
    checkpoint = torch.load(next(Path("reference").rglob("state.ckpt")))
    expected_states = checkpoint["optimizer_states"][0]["state"].values()
    norm = torch.cat([state["exp_avg"].flatten() for state in states]).norm()
    expected_norm = torch.cat([state["exp_avg"].flatten() for state in expected_states]).norm()
    assert float(norm) == pytest.approx(float(expected_norm), rel=0.01)
