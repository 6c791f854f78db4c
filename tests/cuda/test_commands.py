"""Run the tokenizers and the commands on a GPU, and compare them with the CPU."""

import math

import numpy as np
import pytest
import torch
from support import TINY_OVERRIDES, get_proteinmpnn_weights_path, read_csv, read_sample_chains, run_python

from aminoaseed import load_tokenizer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")

# `fit` does not use DeepSpeed on one device, so this script builds the Trainer itself.
ZERO2_SCRIPT = """
import sys
import torch
from lightning import Trainer
from torch.utils.data import DataLoader
from models.model_support import build_config, build_example_batch
from aminoaseed.models.config import OptimizerConfig
from aminoaseed.training.vqvae import VQVAE
from aminoaseed.training.zero2 import Zero2Strategy

loader = DataLoader([build_example_batch(40 + step, 30) for step in range(8)], batch_size=None)
for quantizer in ("reparameterized", "ema", "fsq"):
    updates = []
    for uses_zero2 in (False, True):
        torch.manual_seed(0)
        module = VQVAE(build_config("geometric", quantizer), optimizer=OptimizerConfig(lr=1e-3), cuda_graphs=True)
        initial = torch.cat([parameter.detach().flatten() for parameter in module.parameters()])
        module.autocasts_itself = uses_zero2
        arguments = {"strategy": Zero2Strategy()} if uses_zero2 else {"precision": "bf16-mixed"}
        trainer = Trainer(
            accelerator="cuda", devices=1, max_steps=8, gradient_clip_val=1.0, limit_val_batches=0, barebones=True,
            default_root_dir=sys.argv[1], **arguments
        )
        trainer.fit(module, loader)
        assert all(parameter.dtype == torch.float32 for parameter in module.parameters())
        updates.append(torch.cat([parameter.detach().cpu().flatten() for parameter in module.parameters()]) - initial)
    print("similarity", torch.cosine_similarity(*updates, dim=0).item())
"""


def concatenate_field(items, field):
    return np.concatenate([getattr(item, field) for item in items])


def build_fit_arguments(preset, structures, run_directory, step_count):
    sizes = TINY_OVERRIDES if preset == "small" else ["data.batch_size=4"]
    hardware = ["trainer.accelerator=cuda", "trainer.devices=1", f"trainer.max_steps={step_count}"]
    return ["--config", preset, *sizes, *hardware, f"data.path={structures}", f"run_dir={run_directory}"]


@pytest.mark.parametrize(("precision", "min_equal_fraction"), [("fp32", 0.995), ("bf16", 0.8)])
def test_tokens_match_cpu(run, precision, min_equal_fraction):
    chains = [*read_sample_chains(), read_sample_chains()[0][:1]]
    for source in ("compact", run):
        tokenizer = load_tokenizer(source, precision=precision)
        assert tokenizer.device.type == "cuda"
        expected = concatenate_field(load_tokenizer(source, device="cpu").encode(chains), "tokens")
        assert np.mean(concatenate_field(tokenizer.encode(chains), "tokens") == expected) >= min_equal_fraction


def test_decoded_coordinates_match_cpu(run, tokenizer):
    encodings = tokenizer.encode(read_sample_chains())
    expected = concatenate_field(tokenizer.decode(encodings), "coords")
    actual = concatenate_field(load_tokenizer(run, device="cuda").decode(encodings), "coords")
    np.testing.assert_allclose(actual[:, :3], expected[:, :3], atol=0.02)


def test_proteinmpnn_matches_cpu():
    source = f"proteinmpnn:{get_proteinmpnn_weights_path()}"
    actual, expected = (
        load_tokenizer(source, device=device).encode(read_sample_chains()) for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(concatenate_field(actual, "vectors"), concatenate_field(expected, "vectors"), atol=2e-3)


@pytest.mark.parametrize("preset", ["small", "fast", "compact"])
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_training_resumes_and_exports(command, structures, tmp_path, preset, precision):
    for step_count in (4, 8):
        arguments = build_fit_arguments(preset, structures, tmp_path, step_count)
        status, output = command("fit", *arguments, f"trainer.precision={precision}")
        assert status == 0, output
        assert "capture failed" not in output
    assert "at step 4" in output
    assert "1 x cuda" in output
    assert math.isfinite(load_tokenizer(tmp_path, device="cpu").info.validation["loss"])


def test_ddp_trains_on_one_nccl_rank(structures, tmp_path):
    arguments = build_fit_arguments("small", structures, tmp_path, 8)
    process = run_python("-m", "aminoaseed.fit", *arguments, "trainer.strategy=ddp", "model.quantizer.target=ema")
    assert process.returncode == 0, process.stderr[-3000:]
    assert "capture failed" not in process.stderr
    assert math.isfinite(load_tokenizer(tmp_path).info.validation["loss"])


def test_zero2_in_bf16_updates_weights_like_one_device(tmp_path, request):
    pytest.importorskip("deepspeed")
    process = run_python("-c", ZERO2_SCRIPT, tmp_path, cwd=request.path.parents[1])
    assert process.returncode == 0, process.stderr[-3000:]
    assert "capture failed" not in process.stderr
    similarities = [float(line.split()[1]) for line in process.stdout.splitlines() if line.startswith("similarity")]
    assert len(similarities) == 3
    assert min(similarities) > 0.95


@pytest.mark.parametrize("settings", [[], ["protocol=paper"], ["representation=ids", "mask=0.2", "amino_acids=true"]])
def test_benchmark_scores_match_cpu(command, suite, tmp_path, settings):
    probe_settings = ["probe.steps=20", "probe.dropout=0", "probe.precision=fp32"]
    scores = {}
    for device in ("cuda", "cpu"):
        options = ["--tokenizer", "compact", "--device", device, "-o", tmp_path / device]
        status, output = command("bench", suite, *options, "controls=false", *settings, *probe_settings)
        assert status == 0, output
        scores[device] = [float(row["value"] or "nan") for row in read_csv(tmp_path / device / "results.csv")]
    np.testing.assert_allclose(scores["cuda"], scores["cpu"], rtol=0.05, atol=0.05)
