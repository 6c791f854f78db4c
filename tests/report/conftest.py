import pytest
from report.report_support import ParsedPage

from aminoaseed import run_benchmark, write_report


@pytest.fixture(scope="session")
def results(tmp_path_factory, suite, run):
    """Run a real benchmark of the tokenizers `trained` and `3di`, with two ablations of the first."""
    directory = tmp_path_factory.mktemp("report") / "results"
    settings = {"probe": {"steps": 10, "hidden": 16}, "resamples": 50, "device": "cpu"}
    tokenizer = f"trained={run}"
    run_benchmark(suite, [tokenizer, "3di"], directory, tasks=["b_factor", "same_protein", "held_out"], **settings)
    for ablation in ({"mask": 0.5}, {"representation": "continuous"}):
        run_benchmark(suite, [tokenizer], directory, tasks=["b_factor"], controls=False, **settings, **ablation)
    return directory


@pytest.fixture
def render_report(tmp_path):
    def render(*inputs):
        write_report(inputs, tmp_path / "report.html")
        return ParsedPage((tmp_path / "report.html").read_text(encoding="utf-8"))

    return render
