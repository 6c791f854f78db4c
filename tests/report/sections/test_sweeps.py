import math

from report.report_support import write_run, write_sweep
from support import write_lines


def test_metrics_are_plotted_against_swept_numbers(render_report, tmp_path):
    trials = []
    for target, losses in (("vanilla", [5, 6, 7]), ("reparameterized", [4, None, None])):
        for codes, loss in zip((256, 16, 64), losses, strict=True):
            values = {"model.quantizer": {"codes": codes, "width": 1024 // codes}, "model.quantizer.target": target}
            trials.append((values, loss and {"validation/loss": loss}))
    directory = write_sweep(tmp_path / "sweep", trials)
    write_run(directory / "trial-4", is_finished=False)
    page = render_report(directory)

    traces = page.get_traces("sweep-study-model-quantizer-codes")
    assert {name: (trace["x"], trace["y"]) for name, trace in traces.items()} == {
        "target=vanilla": ([16, 64, 256], [6, 7, 5]),
        "target=reparameterized": ([16, 256], [3, 4]),
    }
    assert traces["target=reparameterized"]["marker"]["symbol"] == ["circle-open", "circle"]
    states = [row["State"] for row in page.get_rows("sweep-study-trials").values()]
    assert states[3:] == ["finished", "unfinished", "not run"]
    assert list(page.get_rows("runs")) == ["codes=16, width=64, target=reparameterized"]
    assert "the best trial is codes=256, width=4, target=reparameterized" in page.findings[0]


def test_diverged_trial_is_never_best(render_report, tmp_path):
    trials = [({"name": "stable"}, {"validation/loss": 5}), ({"name": "unstable"}, {"validation/loss": 1})]
    directory = write_sweep(tmp_path / "sweep", trials)
    write_run(directory / "trial-1", losses=[0, math.nan])
    page = render_report(directory)
    assert page.get_rows("sweep-study-trials")["trial-1"]["State"] == "diverged"
    assert "the best trial is name=stable" in page.findings[0]
    assert page.get_traces("sweep-study-by-trial")[None]["ids"] == ["name=stable"]


def test_trial_with_undefined_metric_is_never_best(render_report, tmp_path):
    trials = [({"name": "undefined"}, {"validation/loss": 1}), ({"name": "defined"}, {"validation/rmsd": 5})]
    directory = write_sweep(tmp_path / "sweep", trials, metric_name="validation/rmsd")
    log_path = write_run(directory / "trial-0") / "metrics.csv"
    write_lines(log_path, ["step,validation/loss,validation/rmsd", "10,1,nan"])
    assert "the best trial is name=defined" in render_report(directory).findings[0]


def test_isoflop_curves_and_their_minima(render_report, tmp_path):
    trials = []
    for (budget, width), loss in {(1e12, 8): 5, (1e12, 16): 6, ("1e13", 8): 4, ("1e13", 16): 3}.items():
        metrics = {"validation/loss": loss, "size/encoder_parameters": width**2}
        trials.append(({"flop_budget": budget, "model.encoder.width": width}, metrics))
    page = render_report(write_sweep(tmp_path / "sweep", trials))
    curve = page.get_traces("sweep-study-isoflop")["flop_budget=1e+13"]
    assert (curve["x"], curve["y"]) == ([64, 256], [4, 3])
    (minima,) = page.get_traces("sweep-study-best-by-budget").values()
    assert (minima["x"], minima["y"]) == ([1e12, 1e13], [5, 3])
