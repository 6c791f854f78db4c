import math

import numpy as np
import pytest
from report.report_support import write_run
from support import read_csv, write_lines


def test_curve_matches_log_of_real_run(render_report, run, tmp_path):
    page = render_report(run)
    expected = [float(row["train/loss"]) for row in read_csv(run / "metrics.csv") if row["train/loss"]]
    assert page.get_traces("training-curves")[run.name]["y"] == pytest.approx(expected, rel=1e-4)
    assert page.get_rows("runs")[run.name]["State"] == "finished"
    assert str(tmp_path.parent) not in page.text


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize("last_loss", [math.nan, math.inf])
def test_diverged_run_is_marked(is_finished, last_loss, render_report, tmp_path):
    page = render_report(write_run(tmp_path / "broken", [3, 2, last_loss, last_loss], is_finished))
    row = page.get_rows("runs")["broken"]
    assert row["State"] == "diverged at step 30"
    assert not math.isfinite(row["Validation loss"])
    assert page.findings == ["Run broken: diverged; its loss is NaN or infinite from step 30."]
    assert page.get_traces("training-curves")["broken (NaN from step 30)"]["y"] == [3, 2]


def test_unfinished_and_corrupt_runs_show_available_data(render_report, tmp_path):
    logs = tmp_path / "logs"
    write_run(logs / "long", losses=range(1000), data={"path": "/home/someone/first"})
    write_run(logs / "killed", losses=[3], is_finished=False, data={"path": "/home/someone/second"})
    write_lines(write_run(logs / "bad-config") / "config.yaml", ["a: [}"])
    (write_run(logs / "new", is_finished=False) / "metrics.csv").write_text("")
    page = render_report(logs)

    curves = page.get_traces("training-curves")
    assert curves["bad-config"]["y"] == [3, 2]
    assert len(curves["long"]["y"]) == 200
    assert np.mean(curves["long"]["y"]) == 499.5
    runs = page.get_rows("runs")
    assert (runs["killed"]["State"], runs["killed"]["Validation loss"]) == ("unfinished at 10%", 4)
    assert runs["new"]["State"] == "unfinished at 0%"
    assert page.get_rows("settings")["long"] == {"Run": "long", "data.path": "first"}
    assert "bad-config/config.yaml: it is not valid YAML" in page.text
    assert "someone" not in page.text
    assert str(tmp_path) not in page.text
