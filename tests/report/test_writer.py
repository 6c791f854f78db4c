import pytest
from report.report_support import write_results, write_run
from support import run_python, write_lines

from aminoaseed import InputError, write_report
from aminoaseed.report.components.page import write_page


@pytest.fixture
def scores(tmp_path):
    return write_results(tmp_path / "results", {"first": 0.8, "second": 0.7})


@pytest.mark.parametrize("name", ["page.html", "table.md", "table.tex"])
def test_report_replaces_only_its_own_output(name, scores, command, tmp_path):
    output_path = tmp_path / name
    for _ in range(2):
        status, output = command("report", scores, "-o", output_path)
        assert status == 0
        assert output.splitlines() == ["Wrote a report of 2 scored tokenizers:", str(output_path)]

    output_path.write_text("My notes on aminoaseed")
    status, output = command("report", scores, "-o", output_path)
    assert status == 2
    assert "Cannot overwrite" in output
    assert output_path.read_text() == "My notes on aminoaseed"


def test_report_keeps_page_of_another_command(scores, tmp_path):
    write_page(tmp_path / "hits.html", "Hits", "", [], page_type="hits")
    with pytest.raises(InputError, match="Cannot overwrite"):
        write_report(scores, tmp_path / "hits.html")


def test_report_replaces_page_of_release_0_1(scores, tmp_path):
    header = "<header>\n<h1>Title</h1>\n<p>1 sweep · written on 2026-12-01 by aminoaseed 0.1.0</p>\n</header>"
    path = tmp_path / "report.html"
    path.write_text(f"<!doctype html>\n{header}", encoding="utf-8")
    write_report(str(scores), path)
    assert "first" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent", None, "no such file"),
        ("empty/notes.txt", "", "contains no"),
        ("other.csv", "a,b", "not the comma-separated header"),
        ("newer/sweep.json", '{"format_version": 99}', "upgrade"),
    ],
)
def test_invalid_input_is_named_and_output_is_kept(name, content, cause, scores, command, tmp_path):
    output_path = tmp_path / "report.html"
    write_report(scores, output_path)
    expected_page = output_path.read_bytes()
    if content is not None:
        write_lines(tmp_path / name, [content])
    input_name = name.partition("/")[0]
    status, output = command("report", scores, tmp_path / input_name, "-o", output_path)
    assert status == 2
    assert input_name in output
    assert cause in output
    assert output_path.read_bytes() == expected_page


def test_skipped_corrupt_file_gives_exit_status_1(scores, command, tmp_path):
    write_lines(scores / "differences.csv", ["a,b"])
    status, output = command("report", scores, "-o", tmp_path / "table.md")
    assert status == 1
    assert "differences.csv" in output
    assert "first" in (tmp_path / "table.md").read_text(encoding="utf-8")


def test_unsupported_output_is_rejected(scores, tmp_path):
    with pytest.raises(InputError, match=r"ends in \.html, \.md or \.tex"):
        write_report(scores, scores / "results.csv")
    with pytest.raises(InputError, match="needs benchmark results"):
        write_report(write_run(tmp_path / "run"), tmp_path / "table.md")


def test_report_does_not_import_torch():
    assert run_python("-c", "import sys, aminoaseed.report.writer; sys.exit('torch' in sys.modules)").returncode == 0
