"""The names under which `fit`, `bench` and `probe` log to W&B, on which sweeps and the workspace depend."""

import json

import pytest
from support import TINY_OVERRIDES, read_csv
from wandb_support import get_final_values, get_history, read_offline_runs, select_records

from aminoaseed import read_chains
from aminoaseed.results.summary import read_summary

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("wandb_service")]
OFFLINE = ["wandb.enabled=true", "wandb.offline=true"]


def test_fit_logs_config_curves_summary_structures_and_export(run, command, tmp_path):
    overrides = [*TINY_OVERRIDES, f"data.path={run / 'store'}", "run_dir=output", "trainer.max_steps=3", *OFFLINE]
    assert command("fit", "--config", "small", *overrides)[0] == 0
    (records,) = read_offline_runs(tmp_path / "output")
    config = {item.key: json.loads(item.value_json) for item in select_records(records, "run")[0].config.update}
    assert config["model"]["quantizer"]["codes"] == 32

    curve = {row["trainer/global_step"]: row["train/loss"] for row in get_history(records) if "train/loss" in row}
    rows = [row for row in read_csv(tmp_path / "output/metrics.csv") if row["train/loss"]]
    assert len(curve) == 3
    assert curve == pytest.approx({int(row["step"]): float(row["train/loss"]) for row in rows})

    logged = get_final_values(records)
    summary = read_summary(tmp_path / "output")
    assert {name: logged[name] for name in summary} == pytest.approx(summary)
    assert sum(fraction > 0 for fraction in logged["code_use.values"]) / 32 == summary["validation/utilization"]
    assert logged["reconstructions.count"] == 3
    original, decoded = read_chains(next(tmp_path.glob("output/wandb/offline-run-*/files/media/**/*.pdb")))
    assert original.sequence == decoded.sequence
    (artifact,) = select_records(records, "artifact")
    assert {entry.path for entry in artifact.manifest.contents} == {"tokenizer.json", "weights.safetensors"}


def test_bench_and_probe_log_same_names(suite, command, tmp_path):
    settings = ["probe.steps=4", "resamples=5", "controls=false", *OFFLINE]
    bench_arguments = ["--tokenizer=3di", "--tokenizer=amino-acid", "--only=effectiveness", "--only=utilization"]
    assert command("bench", suite, *bench_arguments, "-o", "bench", "tasks=[family,held_out]", *settings)[0] == 0
    assert command("probe", "--tokenizer=3di", "--task", suite / "tasks/family.csv", "-o", "probe", *settings)[0] == 0

    bench_values = {}
    for records in read_offline_runs(tmp_path / "bench"):
        bench_values[select_records(records, "run")[0].display_name] = get_final_values(records)
    (probe_values,) = map(get_final_values, read_offline_runs(tmp_path / "probe"))
    assert bench_values.keys() == {"3di", "amino-acid"}
    assert "probe/family" in probe_values
    assert probe_values.keys() <= bench_values["3di"].keys()
    assert sum(bench_values["3di"]["code_use.values"]) == pytest.approx(1)
    (row,) = read_csv(tmp_path / "probe/results.csv")
    assert probe_values["bench/family/test/macro_f1"] == pytest.approx(float(row["value"]), rel=1e-4)
    assert "wandb" not in row["settings"]
