import json
import shutil

import pytest
from report.report_support import write_results

from aminoaseed import InputError


def test_table_with_another_name_is_read_alone_and_merged(render_report, tmp_path):
    directory = write_results(tmp_path / "results", {"a": 0.7, "b": 0.6})
    copy = shutil.copy(directory / "results.csv", tmp_path / "copy.csv")
    assert render_report(copy).get_rows("leaderboard")["a"]["Effectiveness: binding: AUROC"] == 0.7
    assert list(render_report(directory, copy).get_rows("leaderboard")) == ["a", "b"]


def test_different_scores_of_one_tokenizer_get_separate_rows(render_report, tmp_path):
    first = write_results(tmp_path / "one", {"a": 0.7, "b": 0.6})
    second = write_results(tmp_path / "two", {"a": 0.75, "b": 0.6})
    assert list(render_report(first, second).get_rows("leaderboard")) == ["a · two", "a · one", "b"]


def test_protocols_get_separate_leaderboards(render_report, tmp_path):
    first = write_results(tmp_path / "one", {"a": 0.7})
    second = write_results(tmp_path / "two", {"a": 0.75}, protocol="paper")
    page = render_report(first, second)
    assert list(page.get_rows("leaderboard", "default protocol")) == ["a"]
    assert list(page.get_rows("leaderboard", "paper protocol")) == ["a [paper protocol]"]


def test_row_without_task_is_rejected(render_report, tmp_path):
    with pytest.raises(InputError, match="'Total' has no task"):
        render_report(write_results(tmp_path / "results", {"Total": 0.7}, task=""))


def test_corrupt_figure_data_removes_only_its_figure(render_report, results, tmp_path):
    directory = shutil.copytree(results, tmp_path / "copy")
    truncated_path, *invalid_paths = sorted((directory / "exhibits").glob("tokens-*"))
    truncated_path.write_text("{")
    for path in invalid_paths:
        path.write_text(json.dumps(json.loads(path.read_text()) | {"data": {"ca": [1]}}))
    page = render_report(directory)
    assert "structure-tokens" not in page.figures
    assert "structure-fragments" in page.figures
    assert truncated_path.name in page.text
    assert invalid_paths[0].name in page.text
    assert str(tmp_path) not in page.text
