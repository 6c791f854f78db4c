import logging

import pytest
import torch
from lightning import Trainer
from models.model_support import build_config, build_example_batch
from support import TINY_OVERRIDES, read_sample_chains
from torch.utils.data import DataLoader

from aminoaseed import load_tokenizer
from aminoaseed.models.config import OptimizerConfig
from aminoaseed.training.vqvae import VQVAE
from aminoaseed.utils.errors import DivergenceError


def fit_one_batch(module, step_count):
    """Train and validate on one batch, and return the validation metrics."""
    loader = DataLoader([build_example_batch(40, 30)] * step_count, batch_size=None)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(accelerator="cpu", max_steps=step_count, limit_val_batches=1, num_sanity_val_steps=0, **quiet)
    trainer.fit(module, loader, loader)
    return module.validation


def test_total_loss_uses_the_default_and_the_given_weights():
    metrics = fit_one_batch(VQVAE(build_config(), {"distance": 3.0, "direction": 0}), 1)
    unit_names = ["binned_distance", "binned_direction", "inverse_folding", "quantization"]
    expected = 3 * metrics["distance"] + 0.25 * metrics["commitment"] + sum(metrics[name] for name in unit_names)
    assert metrics["loss"] == pytest.approx(expected, rel=1e-5)


def test_weight_of_a_loss_that_the_model_lacks_is_reported(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("aminoaseed"), "propagate", True)
    VQVAE(build_config("geometric", "fsq"), {"commitment": 1.0})
    assert "loss.commitment has no effect" in caplog.text


def test_non_finite_weights_stop_training_and_are_not_checkpointed():
    module = VQVAE(build_config())
    with torch.no_grad():
        module.network.decoder.frames.output.weight.fill_(torch.nan)
    with pytest.raises(DivergenceError, match=r"in distance, direction.*weights have diverged"):
        fit_one_batch(module, 2)
    with pytest.raises(DivergenceError):
        module.on_save_checkpoint({})


@pytest.mark.slow
def test_relative_frames_fape_and_muon_learn_local_geometry():
    torch.manual_seed(0)
    config = build_config("geometric", "fsq", "relative_frame")
    config.decoder.options = {"losses": ["fape", "local_fape"]}
    errors = []
    for step_count in (1, 60):
        optimizer = OptimizerConfig(lr=0.02, name="muon", schedule="linear")
        errors.append(fit_one_batch(VQVAE(config, optimizer=optimizer), step_count)["local_fape"])
    assert errors[1] < 0.7 * errors[0]


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["compact", "fast"])
def test_preset_trains_and_its_export_decodes(command, structures, tmp_path, preset):
    settings = [setting for setting in TINY_OVERRIDES if not setting.startswith("model.")]
    settings += ["model.geometry_codes=64"] if preset == "compact" else []
    paths = [f"data.path={structures}", f"run_dir={tmp_path / 'run'}"]
    status, output = command("fit", "--config", preset, *settings, *paths, "trainer.max_steps=2")
    assert status == 0, output
    tokenizer = load_tokenizer(tmp_path / "run", device="cpu")
    (encoding,) = tokenizer.encode(read_sample_chains()[:1])
    assert len(tokenizer.decode([encoding])[0]) == len(encoding)
    if preset == "compact":
        assert encoding.geometry_rmsd < 1
