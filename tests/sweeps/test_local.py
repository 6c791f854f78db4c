import pytest
import yaml
from support import write_lines

from aminoaseed.results.summary import read_summary
from aminoaseed.results.sweep_index import read_sweep_index
from aminoaseed.sweeps.local import run_sweep
from aminoaseed.sweeps.workers import run_commands

ONE_SEED = {"seed": {"value": 1}}


@pytest.mark.slow
def test_failed_trial_stops_no_other_and_finished_trial_is_reused(write_sweep_file, command, tmp_path, monkeypatch):
    def run_with_failing_first_command(commands, environments):
        failing_command = ["/bin/sh", "-c", "echo Starting; echo Out of memory; exit 2"]
        return run_commands(commands | {next(iter(commands)): failing_command}, environments)

    monkeypatch.setattr("aminoaseed.sweeps.local.run_commands", run_with_failing_first_command)
    directory = tmp_path / "sweep"
    source = write_sweep_file({"optimizer.lr": {"values": [0.1, "1e-4"]}}, metric={"name": "validation/loss"})
    status, output = command("sweep", source, "-o", directory)
    assert status == 1
    assert "optimizer.lr=0.1: failed with status 2" in output
    assert "Out of memory" in output
    failed_name, finished_name = read_sweep_index(directory).trials
    assert read_summary(directory / failed_name) is None
    assert yaml.safe_load((directory / finished_name / "config.yaml").read_text())["optimizer"]["lr"] == 1e-4
    summary = read_summary(directory / finished_name)
    assert f"{summary['validation/loss']:.4g}" in output

    monkeypatch.undo()
    (directory / f"{finished_name}.log").unlink()
    result = run_sweep(write_sweep_file({"optimizer.lr": {"values": ["1e-4"]}}), {"data.workers": 2}, directory)
    assert result.metrics == {finished_name: summary}
    assert not (directory / f"{finished_name}.log").exists()


@pytest.mark.parametrize(
    ("parameters", "other_keys", "message"),
    [
        ({"optimizer.lrr": {"values": [1]}}, {}, "Did you mean optimizer.lr?"),
        ({"trainer": {"parameters": {"max_step": {"value": 1}}}}, {}, "trainer.max_steps?"),
        ({"model.quantizer.target": {"values": ["vanilla", "vanila"]}}, {}, "vanila"),
        ({"bench.options.mask": {"value": 0.5}}, {}, "bench.suite"),
        ({"seed": [1, 2]}, {}, "needs `values"),
        ({"seed": {"values": []}}, {}, "not empty"),
        ({"seed": {"distribution": "q_uniform", "min": 0, "max": 1, "q": 0}}, {}, "seed: expected value"),
        ({"optimizer.lr": {"min": 0.1, "max": 0.2}}, {}, "method: random"),
        ({"seed": {"min": 0, "max": 10**9}}, {}, "10,000"),
        ({"run_dir": {"value": "x"}}, {}, "remove run_dir"),
        (ONE_SEED, {"method": "bayes"}, "needs --wandb"),
        (ONE_SEED, {"method": ["grid"]}, "method cannot be"),
        (ONE_SEED, {"method": "random"}, "--count"),
        (ONE_SEED, {"run_cap": "two"}, "run_cap must be an integer"),
        (ONE_SEED, {"run_cap": -1}, "run_cap must be an integer"),
        (ONE_SEED, {"metric": "validation/loss"}, "metric must have the form"),
        (ONE_SEED, {"metric": {"name": "bench/sites", "goal": "maximise"}}, "Did you mean maximize?"),
        (ONE_SEED, {"command": ["aminoaseed", "fit", "--unknown"]}, "command line of a trial is invalid"),
        (ONE_SEED, {"command": ["touch", "file"]}, "command must be"),
        (ONE_SEED, {"command": ["aminoaseed", "fit", "data.path=${envvar:NOT_SET}"]}, "NOT_SET, or pass data.path="),
    ],
)
def test_invalid_sweep_fails_before_first_trial(parameters, other_keys, message, write_sweep_file, command, tmp_path):
    status, output = command("sweep", write_sweep_file(parameters, **other_keys), "-o", tmp_path / "sweep")
    assert status == 2
    assert message in output
    assert not (tmp_path / "sweep").exists()


@pytest.mark.parametrize("content", ['{"format_version": 1, "name": "other", "trials": []}', '{"notes": 1}'])
def test_foreign_index_is_not_replaced(content, write_sweep_file, command, tmp_path):
    index_path = write_lines(tmp_path / "sweep/sweep.json", [content])
    assert command("sweep", write_sweep_file(ONE_SEED), "-o", tmp_path / "sweep")[0] == 2
    assert index_path.read_text().strip() == content
