from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.training.config import load_config
from aminoaseed.training.initial_weights import copy_initial_weights, load_initial_weights


def test_run_starts_from_the_weights_with_a_new_schedule(fit, run, read_metric, read_tokenizer_id):
    overrides = ["run_dir=tuned", "trainer.max_steps=2", "optimizer.lr=0"]
    fit(*overrides, f"init_from={run}")
    assert read_tokenizer_id("tuned") == read_tokenizer_id(run)
    assert list(read_metric("tuned", "train/loss")) == [1, 2]
    assert "init_from" in fit(*overrides, status=2)


@pytest.mark.parametrize(
    ("override", "messages"),
    [
        ("model.quantizer.codes=64", ["quantizer.basis is [32, 16] there and [64, 16]", "codes: 32 -> 64"]),
        ("model.decoder.blocks=2", ["is absent there", "model.decoder.blocks: 1 -> 2"]),
        ("model.decoder.heads=4", ["model.decoder.heads: 2 -> 4"]),
        ("init_from=constant", ["constant is not a trained autoencoder"]),
        ("init_from=nowhere", ["init_from", "nowhere"]),
    ],
)
def test_mismatch_names_the_key(fit, run, override, messages):
    output = fit(f"init_from={run}", "trainer.max_steps=1", override, status=2)
    for message in messages:
        assert message in output


def test_model_defaults_to_that_of_the_tokenizer(run):
    assert load_config(None, [f"init_from={run}"]).model == load_config(run / "config.yaml").model
    assert load_config(None, {"init_from": "compact"}).loss == load_config("compact").loss


@pytest.mark.slow
def test_shipped_tokenizer_can_be_fine_tuned(command, store, tmp_path):
    overrides = ["data.batch_size=2", "data.crop=32", "data.validation_crop=32", "trainer.accelerator=cpu"]
    overrides += [f"data.path={store}", f"run_dir={tmp_path}", "trainer.max_steps=1", "optimizer.lr=1e-4"]
    status, output = command("fit", "init_from=compact", *overrides)
    assert status == 0, output
    initial_weights = load_initial_weights("compact").network.state_dict()
    weights = load_file(tmp_path / "export/weights.safetensors")
    assert torch.equal(weights["geometry_codebook"], initial_weights["geometry_codebook"])
    encoder_names = [name for name in weights if name.startswith("encoder.")]
    max_change = max(float((weights[name] - initial_weights[name]).abs().max()) for name in encoder_names)
    assert 0 < max_change < 1e-3


def test_encoder_only_weights_leave_the_decoder_unchanged(run):
    config = load_config(run / "config.yaml").model
    source = Autoencoder(replace(config, decoder=replace(config.decoder, heads=4)), has_decoder=False)
    target = Autoencoder(config)
    expected = {name: tensor.clone() for name, tensor in target.state_dict().items()} | source.state_dict()
    copy_initial_weights(source, target)
    torch.testing.assert_close(dict(target.state_dict()), expected)
