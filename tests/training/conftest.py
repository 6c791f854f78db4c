import json
from pathlib import Path

import pytest
from support import TINY_OVERRIDES, read_csv

from aminoaseed.data.config import PrepareConfig
from aminoaseed.data.prepare import prepare_store
from aminoaseed.training.vqvae import VQVAE


@pytest.fixture(scope="session")
def store(structures, tmp_path_factory):
    """Return a store with 19 training chains and 3 validation chains."""
    directory = tmp_path_factory.mktemp("store")
    prepare_store(sorted(structures.iterdir()), directory, PrepareConfig(validation_fraction=0.13))
    return directory


@pytest.fixture
def fit(command, store, tmp_path, monkeypatch):
    """Return a function that trains a tiny model in `tmp_path`, asserts the exit status, and returns the output."""
    monkeypatch.chdir(tmp_path)

    def run_fit(*overrides, status=0):
        actual_status, output = command("fit", "--config", "small", *TINY_OVERRIDES, f"data.path={store}", *overrides)
        assert actual_status == status, output
        return output

    return run_fit


@pytest.fixture
def read_metric():
    """Return a function that reads one column of a run's metrics.csv, by step."""

    def read_column(run, column):
        rows = read_csv(Path(run, "metrics.csv"))
        return {int(row["step"]): float(row[column]) for row in rows if row[column]}

    return read_column


@pytest.fixture
def read_tokenizer_id():
    """Return a function that reads the id of a run's export."""
    return lambda run: json.loads(Path(run, "export", "tokenizer.json").read_text())["fingerprint"]


@pytest.fixture
def call_at_step(monkeypatch):
    """Return a function that makes training call `action` once, when `step` steps are complete."""
    original_training_step = VQVAE.training_step

    def install_action(step, action):
        pending_actions = [action]

        def training_step(module, batch, batch_index):
            if module.global_step == step and pending_actions:
                pending_actions.pop()()
            return original_training_step(module, batch, batch_index)

        monkeypatch.setattr(VQVAE, "training_step", training_step)

    return install_action


@pytest.fixture
def raise_at_step(call_at_step):
    """Return a function that makes training fail once, without a checkpoint, when `step` steps are complete."""

    def raise_error():
        raise OSError("simulated failure")

    return lambda step: call_at_step(step, raise_error)
