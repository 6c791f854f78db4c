import numpy as np

from aminoaseed.benchmark.results import BenchmarkResults
from aminoaseed.metrics.bootstrap import Score
from aminoaseed.report.terminal import print_comparison


def test_comparison_states_significance_of_paired_lead(tmp_path, capsys):
    # The two intervals overlap almost entirely, but the paired difference is constant.
    noise = np.linspace(-0.1, 0.1, 41)
    values = {"[bold]first": 0.72, "second": 0.7}
    details = {"task_type": "binary", "task_id": "a", "chains": 5, "residues": 500}
    results = BenchmarkResults(tmp_path, "default", "", {name: name for name in values})
    for name, value in values.items():
        score = Score("binding", "test", "auroc", value, value + noise, details)
        results.add_scores(name, "effectiveness", "auto", [score])
        results.add_scores(name, "custom", "auto", [Score("set", "test", "unlisted", 12.5, 12.5 + noise)])
    results.profiles["second"] = {"changed_by_cut": 0.25, "sees_sequence": False}
    print_comparison(results)

    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "sites: AUROC, % 72.0 (62.5, 81.5) 70.0 (60.5, 79.5)" in lines
    assert "set: unlisted 12.5 (12.4, 12.6) 12.5 (12.4, 12.6)" in lines
    assert "Changed over 20 Å from a cut, % 25.0" in lines
    assert lines[-1] == (
        "sites: [bold]first leads with 72.0%, 2.0 points better than second; "
        "the lead is significant (95% interval 2.0 to 2.0)."
    )
