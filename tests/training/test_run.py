import json
import math
import multiprocessing
import sys
from pathlib import Path

import pytest
from safetensors.torch import load_file
from support import TINY_OVERRIDES, list_sample_files, run_python, write_lines

import aminoaseed
from aminoaseed import InputError, load_tokenizer
from aminoaseed.results.summary import read_summary
from aminoaseed.training.config import load_config
from aminoaseed.utils.errors import DivergenceError

CUSTOM_QUANTIZER = """
import torch
from aminoaseed.models.parts import Quantizer

class Sphere(Quantizer):
    def __init__(self, config):
        super().__init__(config)
        self.codes = torch.nn.Parameter(torch.randn(config.codes, config.width))

    def codebook(self):
        return self.config.options["radius"] * torch.nn.functional.normalize(self.codes, dim=1)
"""


def test_training_reduces_and_logs_the_loss(run, read_metric):
    losses = read_metric(run, "train/loss")
    assert list(losses) == list(range(1, 61))
    assert losses[60] < losses[1]
    sequence_losses = read_metric(run, "train/inverse_folding")
    assert sequence_losses[60] < sequence_losses[1] - 0.2
    validation = json.loads((run / "export/tokenizer.json").read_text())["validation"]
    for name in ("loss", "rmsd", "lddt", "utilization", "perplexity"):
        assert read_metric(run, f"validation/{name}") == {60: pytest.approx(validation[name])}
    assert load_config(run / "config.yaml").model.quantizer.codes == 32


def test_train_tokenizer_equals_the_command(fit, store, tmp_path, read_tokenizer_id):
    fit("trainer.max_steps=2", "run_dir=command")
    overrides = {"run_dir": Path("python"), "trainer": {"max_steps": 2}, "data.path": store}
    assert aminoaseed.train_tokenizer("command/config.yaml", overrides) == Path("python")
    assert read_tokenizer_id("python") == read_tokenizer_id("command")
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        assert str(tmp_path).encode() not in path.read_bytes(), path


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.batchsize=2", "Did you mean data.batch_size?"),
        ("trainer.max_step=2", "Did you mean trainer.max_steps?"),
        ("loss.distanse=2", "unknown key loss.distanse"),
        ("data.batch_size=many", "data.batch_size"),
        ("data.batch_size=0", "at least 1"),
        ("trainer.max_steps=0", "at least 1"),
        ("trainer.max_steps=-1", "max_minutes"),
        ("trainer.logger=false", "cannot be set"),
        ("trainer.precision=64", "trainer.precision"),
        ("trainer.accelerator=abacus", "abacus"),
        ("max_minutes=0", "positive"),
        ("seed", "key=value"),
        ("data.path=nowhere", "no such file"),
        ("data.alignments=nowhere.csv", "nowhere.csv"),
        ("data.prepare.min_length=5", "already a store"),
        ("model.quantizer.target=vanila", "Did you mean vanilla?"),
        ("model.encoder.target=nowhere:Encoder", "cannot be imported"),
        ("model.encoder.target=os:system", "not a subclass"),
    ],
)
def test_invalid_setting_is_named(fit, tmp_path, override, message):
    assert message in fit("trainer.max_steps=5", override, status=2)
    assert not list(tmp_path.rglob("export"))


def test_divergence_is_logged_and_is_not_an_input_error(store, tmp_path, read_metric):
    overrides = [
        *TINY_OVERRIDES,
        f"data.path={store}",
        f"run_dir={tmp_path}",
        "trainer.max_steps=5",
        "optimizer.lr=1e30",
    ]
    with pytest.raises(DivergenceError, match="NaN or infinite") as caught:
        aminoaseed.train_tokenizer("small", overrides)
    assert not isinstance(caught.value, InputError)
    losses = read_metric(tmp_path, "train/loss")
    assert math.isnan(losses[max(losses)])
    assert not (tmp_path / "export").exists()


def test_loss_weights_and_epoch_limit_apply_in_bf16(fit, read_metric):
    zero_weights = [f"loss.{name}=0" for name in load_config().loss]
    overrides = ["loss.distance=2", "trainer.max_epochs=1", "data.batch_size=6", "trainer.precision=bf16-mixed"]
    fit(*zero_weights, *overrides, "run_dir=run")
    distances = read_metric("run", "train/distance")
    assert list(distances) == [1, 2, 3]
    assert read_metric("run", "train/loss") == pytest.approx({step: 2 * loss for step, loss in distances.items()})


def test_validation_is_independent_of_batch_size(fit):
    validations = []
    for batch_size in (1, 3):
        fit("trainer.max_steps=1", "optimizer.lr=0", f"data.batch_size={batch_size}", f"run_dir={batch_size}")
        validations.append(read_summary(Path(str(batch_size))))
    for name in ("loss", "rmsd", "lddt", "perplexity"):
        assert validations[0][f"validation/{name}"] == pytest.approx(validations[1][f"validation/{name}"], rel=1e-4)


def test_single_file_trains_without_validation(fit):
    assert "no validation chains" in fit(f"data.path={list_sample_files()[0]}", "trainer.max_steps=2", "run_dir=run")
    assert not load_tokenizer("run").info.validation


def test_custom_quantizer_trains_and_loads_only_after_import(fit, command, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_lines(tmp_path / "sphere_quantizer.py", [CUSTOM_QUANTIZER])
    config = ["extends: small", "model: {quantizer: {target: 'sphere_quantizer:Sphere', options: {radius: 3}}}"]
    write_lines(tmp_path / "custom.yaml", config)
    fit("--config", "custom.yaml", "trainer.max_steps=2", "run_dir=run")
    assert (load_tokenizer("run").codebook ** 2).sum(1) == pytest.approx(9, rel=1e-4)
    assert "quantizer.codes" in load_file("run/export/weights.safetensors")

    del sys.modules["sphere_quantizer"]
    with pytest.raises(InputError, match="--import sphere_quantizer"):
        load_tokenizer("run")
    options = ["--tokenizer", "run", "--import", "sphere_quantizer", "--workers", "0"]
    assert command("encode", list_sample_files()[0], *options, "-o", "tokens.jsonl")[0] == 0


@pytest.mark.slow
def test_training_from_a_store_imports_no_optional_library(store, tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["biotite", "gemmi", "wandb", "deepspeed", "pyarrow"]))
from aminoaseed.commands import main
sys.exit(main(["fit", *sys.argv[1:]]))
"""
    result = run_python(
        "-c", script, *TINY_OVERRIDES, f"data.path={store}", "trainer.max_steps=1", f"run_dir={tmp_path}"
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.strip() == str(tmp_path)


@pytest.mark.slow
def test_loader_workers_do_not_change_the_result(fit, read_tokenizer_id):
    # 3 steps are an epoch, so the persistent worker serves two epochs.
    for worker_count in (0, 1):
        fit("trainer.max_steps=5", "data.batch_size=6", f"data.workers={worker_count}", f"run_dir={worker_count}")
    assert read_tokenizer_id("0") == read_tokenizer_id("1")
    assert not multiprocessing.active_children()
