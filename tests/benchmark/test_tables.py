import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from benchmark.benchmark_support import read_rows

from aminoaseed import InputError
from aminoaseed.benchmark.results import BenchmarkResults
from aminoaseed.benchmark.tables import check_tables, update_tables
from aminoaseed.metrics.bootstrap import Score


def write_scores(directory, label, values, tokenizer_id="id", task_id="content", settings=""):
    """Merge an AUROC for each task name in `values` into the tables of `directory`."""
    results = BenchmarkResults(directory, "default", settings, {label: tokenizer_id})
    for task, value in values.items():
        details = {"task_type": "binary", "chains": 9, "task_id": task + task_id}
        score = Score(task, "test", "auroc", value, value * np.linspace(0.9, 1.1, 41), details)
        results.add_scores(label, "effectiveness", "auto", [score])
    update_tables(results)


def read_means(directory):
    return {(row["tokenizer"], row["mean_of"]): float(row["value"]) for row in read_rows(directory / "summary.csv")}


def test_partial_rerun_updates_means_and_differences(tmp_path):
    write_scores(tmp_path, "A", {"first": 0.6, "second": 0.8})
    write_scores(tmp_path, "B", {"first": 0.5, "second": 0.5})
    write_scores(tmp_path, "A", {"second": 0.2})
    assert read_means(tmp_path) == {("A", "first second"): 0.4, ("B", "first second"): 0.5}
    (row,) = read_rows(tmp_path / "differences.csv", task="sites")
    sign = 1 if row["tokenizer"] == "B" else -1
    assert sorted(sign * float(row[column]) for column in ("low", "value", "high")) == [0.0905, 0.1, 0.1095]
    assert row["real"] == "True"


@pytest.mark.parametrize("change", [{"tokenizer_id": "retrained"}, {"settings": "seeds=3"}])
def test_mean_does_not_mix_weights_or_settings(tmp_path, change):
    write_scores(tmp_path, "A", {"first": 0.6, "second": 0.8})
    write_scores(tmp_path, "A", {"second": 0.2}, **change)
    assert read_means(tmp_path) == {("A", "first"): 0.6, ("A", "second"): 0.2}


def test_tasks_with_one_name_and_different_content_are_not_compared(tmp_path):
    write_scores(tmp_path, "A", {"sites": 0.6})
    write_scores(tmp_path, "B", {"sites": 0.9})
    assert len(read_rows(tmp_path / "differences.csv")) == 2
    write_scores(tmp_path, "B", {"sites": 0.9}, task_id="other content")
    assert not (tmp_path / "differences.csv").exists()
    assert len({row["task_id"] for row in read_rows(tmp_path / "summary.csv")}) == 2


def test_task_that_is_undefined_for_all_is_excluded_from_means(tmp_path):
    write_scores(tmp_path, "A", {"first": 0.6, "degenerate": np.nan})
    assert read_means(tmp_path) == {("A", "first"): 0.6}
    assert read_rows(tmp_path / "results.csv", task="degenerate")[0]["note"] == "undefined"


def test_intervals_survive_without_resamples_until_their_scores_change(tmp_path):
    write_scores(tmp_path, "A", {"first": 0.6, "second": 0.8})
    expected = read_rows(tmp_path / "summary.csv")
    shutil.rmtree(tmp_path / "parts")
    write_scores(tmp_path, "B", {"first": 0.5, "second": 0.5})
    assert read_rows(tmp_path / "summary.csv", tokenizer="A") == expected
    write_scores(tmp_path, "A", {"second": 0.2})
    (row,) = read_rows(tmp_path / "summary.csv", tokenizer="A")
    assert (row["value"], row["low"]) == ("0.4", "")


def test_concurrent_writers_lose_no_row(tmp_path):
    with ThreadPoolExecutor(6) as executor:
        list(executor.map(lambda label: write_scores(tmp_path, label, {"first": 0.5}), ["=A", *"BCDEF"]))
    assert {label for label, _ in read_means(tmp_path)} == {"'=A", *"BCDEF"}
    assert len(read_rows(tmp_path / "differences.csv", task="first", real="False")) == 15


@pytest.mark.parametrize(("old", "new", "message"), [(",0.6,", ",high,", "corrupt"), (",1\n", ",2\n", "newer")])
def test_unreadable_table_is_rejected(tmp_path, old, new, message):
    write_scores(tmp_path, "A", {"first": 0.6})
    path = tmp_path / "results.csv"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        check_tables(tmp_path)
