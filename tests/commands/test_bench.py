import shutil
import signal

import pytest
from benchmark.benchmark_support import QUICK_OVERRIDES, read_rows

from aminoaseed.benchmark.probe.module import ProbeModule
from aminoaseed.commands import main


def test_bench_prints_task_types_and_scores_controls(command, suite, tmp_path):
    arguments = ["--tokenizer", "@3di=3di", "-o", tmp_path, "tasks=[b_factor]", *QUICK_OVERRIDES]
    status, output = command("bench", suite, *arguments)
    assert status == 0
    assert "b_factor: per-residue regression" in output
    rows = {row["tokenizer"]: row for row in read_rows(tmp_path / "results.csv", task="b_factor")}
    assert list(rows) == ["'@3di", "amino-acid", "position", "constant"]
    assert (rows["constant"]["value"], rows["constant"]["note"]) == ("", "undefined")
    (difference,) = read_rows(tmp_path / "differences.csv", task="b_factor", tokenizer="'@3di", other="position")
    expected = float(rows["'@3di"]["value"]) - float(rows["position"]["value"])
    assert float(difference["value"]) == pytest.approx(expected, abs=1e-5)


def test_task_type_can_be_stated(command, suite, tmp_path):
    shutil.copytree(suite, tmp_path / "suite")
    table = tmp_path / "suite/tasks/family.csv"
    table.write_text(
        table.read_text().replace(",cytochrome", ",1").replace(",dehydrogenase", ",2").replace(",protease", ",3")
    )
    arguments = ["--tokenizer", "constant", "-o", tmp_path, "tasks=[family]", "controls=false", *QUICK_OVERRIDES]
    for stated_type, expected in [("classes", "classes"), ("regression", "chain_regression")]:
        assert command("bench", tmp_path / "suite", *arguments, f"task_types.family={stated_type}")[0] == 0
        assert read_rows(tmp_path / "results.csv", task="family")[0]["task_type"] == expected


def test_unreadable_file_in_a_set_gives_status_1(command, suite, tmp_path):
    shutil.copytree(suite / "sets", tmp_path / "suite/sets")
    (tmp_path / "suite/sets/held_out/invalid.pdb").write_text("not a structure\n")
    status, output = command(
        "bench", tmp_path / "suite", "--tokenizer", "position", "--only=utilization", "-o", tmp_path
    )
    assert (status, "invalid.pdb" in output) == (1, True)
    assert read_rows(tmp_path / "results.csv", metric="utilization")


@pytest.mark.parametrize(("signal_number", "expected_status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize("name", ["bench", "probe"])
def test_signal_during_training_sets_exit_status(
    command, suite, tmp_path, monkeypatch, name, signal_number, expected_status
):
    monkeypatch.setattr(ProbeModule, "on_train_batch_start", lambda *_: signal.raise_signal(signal_number))
    inputs = [suite, "tasks=[family]"] if name == "bench" else ["--task", suite / "tasks/family.csv"]
    assert command(name, *inputs, "--tokenizer", "constant", "-o", tmp_path)[0] == expected_status
    assert not (tmp_path / "results.csv").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("protocol=papr", "Did you mean paper"),
        ("seds=3", "Did you mean seeds"),
        ("tasks=[famly]", "Did you mean family"),
        ("mask=20", "mask must be a fraction"),
        ("probe.dropout=1", "probe.dropout must be less than 1"),
        ("task_type=binary", "task_types.NAME"),
    ],
)
def test_invalid_setting_is_named(command, suite, tmp_path, override, message):
    status, output = command("bench", suite, "--tokenizer", "constant", "-o", tmp_path, override)
    assert status == 2
    assert message in output


@pytest.mark.parametrize("name", ["bench", "probe"])
def test_help_lists_settings(capsys, name):
    with pytest.raises(SystemExit) as exit_info:
        main([name, "--help"])
    assert exit_info.value.code == 0
    output = capsys.readouterr().out
    assert all(text in output for text in ("representation", "probe.learning_rates", f"aminoaseed {name} "))
