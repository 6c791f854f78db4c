import pytest
from support import read_csv

from aminoaseed.structures import examples


@pytest.mark.slow
def test_demo_searches_trains_benchmarks_and_reports(command, tmp_path, monkeypatch):
    files = examples.example_files()[::9]
    monkeypatch.setattr(examples, "example_files", lambda: files)
    status, output = command("demo", "-o", tmp_path, "--steps", "2")
    assert status == 0, output
    assert "On validation chains" in output
    query, best_target = (tmp_path / "hits.tsv").read_text().split("\t")[:2]
    assert query == best_target
    assert "VanillaVQ" in (tmp_path / "report.html").read_text()
    scored = {(row["tokenizer"], row["task"]) for row in read_csv(tmp_path / "bench/results.csv")}
    for tokenizer in ("AminoAseed", "VanillaVQ", "compact", "backbone"):
        for task in ("b_factor", "secondary_structure", "held_out"):
            assert (tokenizer, task) in scored


def test_bundled_structures_take_under_three_megabytes():
    byte_count = sum(path.stat().st_size for path in examples.EXAMPLES.rglob("*"))
    assert 500_000 < byte_count < 3_000_000
