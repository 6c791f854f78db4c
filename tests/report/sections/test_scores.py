from report.report_support import write_results
from support import read_csv


def test_leaderboard_has_scores_of_real_benchmark(render_report, results):
    page = render_report(results)
    rows = page.get_rows("leaderboard")
    assert {"trained", "3di", "position", "trained (continuous)", "trained (auto+mask0.5)"} <= rows.keys()
    column = "Regression: b_factor: Spearman"
    expected = {row["tokenizer"]: row["value"] for row in read_csv(results / "summary.csv")}
    assert rows["3di"][column] == float(expected["3di"])
    values = [row[column] for name, row in rows.items() if name != "constant"]
    assert values == sorted(values, reverse=True)
    assert "ESM3" not in rows
    assert page.get_rows("published-tables")["Homo"]["ESM3"] == 54.42


def test_perplexity_has_one_unit(render_report, results, run):
    page = render_report(results, run)
    expected = {(row["tokenizer"], row["metric"]): row["value"] for row in read_csv(results / "results.csv")}
    perplexity = page.get_rows("leaderboard")["3di"]["Utilization: held_out: Perplexity"]
    assert perplexity == float(expected["3di", "effective_codes"]) > 1
    assert page.get_rows("runs")[run.name]["Perplexity"] >= 1
    assert "Perplexity, codes" in page.text
    assert "Perplexity, %" not in page.text


def test_page_opens_with_leader_of_each_task_type(render_report, tmp_path):
    sites = write_results(tmp_path / "sites", {"a": 0.7, "b": 0.8}, {("a", "b"): (-0.15, -0.05)})
    columns = {"perspective": "reconstruction", "task": "casp", "metric": "rmsd"}
    rmsd = write_results(tmp_path / "rmsd", {"a": 1.0, "b": 1.25}, {("a", "b"): (-0.5, 0.1)}, **columns)
    assert render_report(sites, rmsd).findings == [
        "Sites (AUROC, binding): b leads with 80.0%, 10.0 points better than a; "
        "the lead is significant (95% interval 5.0 to 15.0).",
        "Reconstruction (RMSD, casp): a (1.00 Å) is tied with b (1.25 Å); its lead of 0.25 Å is not significant.",
    ]


def test_leak_counts_are_shown_only_if_nonzero(render_report, tmp_path):
    directory = write_results(tmp_path / "results", {"a": 0.7}, leaked_sequences=3, leaked_groups=0)
    row = render_report(directory).get_rows("tasks", "binding: AUROC")["a"]
    assert row["Leaked sequences"] == 3
    assert "Leaked groups" not in row
