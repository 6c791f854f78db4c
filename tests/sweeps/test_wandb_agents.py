"""W&B's real client and agent against a substitute for its server."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from wandb_support import get_final_values, read_offline_runs, select_records

from aminoaseed.results.summary import read_summary

pytestmark = pytest.mark.slow
PARAMETERS = {"optimizer.betas": {"values": [[0.5, 0.75]]}, "name": {"value": "a b=c"}}


def test_sweep_passes_entity_and_counts_only_failed_trial(wandb_service, write_sweep_file, command, tmp_path):
    wandb_service.extra_trials = [{"optimizer.lr": -1}]
    source = write_sweep_file(PARAMETERS, run_cap="2")
    status, output = command("sweep", source, "--wandb", "wandb.offline=true", "wandb.entity=team")
    assert status == 1
    assert "Failed trials in the sweep s1: 1." in output
    assert wandb_service.requests["UpsertSweep"]["entityName"] == "team"
    assert wandb_service.requests["CreateAgent"]["entityName"] == "team"
    assert yaml.safe_load(wandb_service.requests["UpsertSweep"]["config"])["run_cap"] == 2

    (trial_directory,) = tmp_path.glob("lightning_logs/a-b-c-*")
    assert yaml.safe_load((trial_directory / "config.yaml").read_text())["optimizer"]["betas"] == [0.5, 0.75]
    (records,) = read_offline_runs(trial_directory)
    run_record = select_records(records, "run")[0]
    assert (run_record.sweep_id, run_record.run_id, run_record.entity) == ("s1", "trial1", "team")
    expected_loss = read_summary(trial_directory)["validation/loss"]
    assert get_final_values(records)["validation/loss"] == pytest.approx(expected_loss)


def test_wandb_commands_run_unmodified_file(wandb_service, write_sweep_file, fit_command, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    source = write_sweep_file(PARAMETERS, [*fit_command, "--print-config"])
    for arguments in (["sweep", "--project", "p", source], ["agent", "lab/p/s1"]):
        command = [sys.executable, "-m", "wandb", *arguments]
        output = subprocess.run(command, check=True, timeout=120, capture_output=True, text=True).stdout
    assert "name: a b=c" in output
