import pytest
from report.report_support import write_results

MERGED_COLUMN = "Sites: binding: AUROC"


def test_tasks_with_equal_ids_are_ranked_together(render_report, tmp_path):
    first = write_results(tmp_path / "one", {"a": 0.7, "position": 0.5})
    second = write_results(tmp_path / "two", {"b": 0.8, "position": 0.5})
    rows = render_report(first, second).get_rows("leaderboard")
    assert [(name, row[MERGED_COLUMN]) for name, row in rows.items()] == [("b", 0.8), ("a", 0.7), ("position", 0.5)]


@pytest.mark.parametrize(
    ("first_columns", "second_columns", "second_control"),
    [
        pytest.param({}, {"task_id": "bbbbbbbb"}, 0.5, id="other id"),
        pytest.param({"task_id": ""}, {}, 0.5, id="one id missing"),
        pytest.param({"task_id": ""}, {"task_id": ""}, 0.55, id="no ids, other control score"),
        pytest.param({"task_id": ""}, {"task_id": "", "chains": 11}, 0.5, id="no ids, other size"),
    ],
)
def test_different_tasks_of_one_name_are_not_ranked_together(
    first_columns, second_columns, second_control, render_report, tmp_path
):
    first = write_results(tmp_path / "one", {"a": 0.7, "position": 0.5}, **first_columns)
    second = write_results(tmp_path / "two", {"b": 0.8, "position": second_control}, **second_columns)
    page = render_report(first, second)
    assert list(page.get_rows("tasks", "binding · one: AUROC")) == ["a", "position"]
    assert list(page.get_rows("tasks", "binding · two: AUROC")) == ["b", "position"]
    assert [finding.partition(" leads")[0] for finding in page.findings] == [
        "Sites (AUROC, binding · one): a",
        "Sites (AUROC, binding · two): b",
    ]


def test_tasks_without_ids_are_ranked_together_if_nothing_contradicts(render_report, tmp_path):
    first = write_results(tmp_path / "one", {"a": 0.7, "position": 0.5}, task_id="")
    second = write_results(tmp_path / "two", {"b": 0.8, "position": 0.5}, task_id="")
    assert list(render_report(first, second).get_rows("tasks", "binding: AUROC")) == ["b", "a", "position"]
