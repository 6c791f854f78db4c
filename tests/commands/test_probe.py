from pathlib import Path

from support import list_sample_files, read_csv


def test_probe_is_trained_then_predicts_class_names(command, suite, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output = command(
        "probe", "--tokenizer", "amino-acid", "--task", suite / "tasks/family.csv", "probe.steps=40"
    )
    assert status == 0
    assert "family: per-chain classes" in output
    (probe_directory,) = Path("lightning_logs").iterdir()
    Path("invalid.pdb").write_text("not a structure\n")
    inputs = [list_sample_files()[-1], "invalid.pdb"]
    assert command("probe", "--load", probe_directory, "--predict", *inputs, "-o", "predictions.csv")[0] == 1
    assert [row["prediction"] for row in read_csv(Path("predictions.csv"))] == ["protease"]


def test_training_and_prediction_arguments_cannot_be_mixed(command, tmp_path):
    status, output = command("probe", "--load", tmp_path, "--task", "task.csv", "--tokenizer", "3di")
    assert status == 2
    assert "expected either" in output
