import re

import pytest
from support import list_sample_files, read_sample_chains

from aminoaseed import write_chains

pytestmark = pytest.mark.slow
QUERY, HOMOLOG, UNRELATED = (list_sample_files()[index] for index in (-1, -2, 0))
QUERY_NAME, HOMOLOG_NAME = (read_sample_chains()[index].name for index in (-1, -2))


def test_extended_index_gives_the_hits_of_its_files(command, tmp_path):
    index, from_index, from_files = (tmp_path / name for name in ("index", "first.tsv", "second.tsv"))
    assert command("index", UNRELATED, HOMOLOG, "-o", index)[0] == 0
    status, output = command("index", HOMOLOG, QUERY, "-o", index, "--threads", 1)
    assert status == 0
    assert "which has 3 chains" in output
    assert command("search", QUERY, "--target", index, "-o", from_index, "-e", "1e-3")[0] == 0
    options = ["-o", from_files, "-e", "1e-3", "--exhaustive-search", "1"]
    assert command("search", QUERY, "--target", UNRELATED, HOMOLOG, QUERY, *options)[0] == 0
    assert from_index.read_text() == from_files.read_text()
    rows = [line.split("\t") for line in from_index.read_text().splitlines()]
    assert [row[:2] for row in rows] == [[QUERY_NAME, QUERY_NAME], [QUERY_NAME, HOMOLOG_NAME]]


def test_empty_result_is_announced(command, tmp_path):
    status, output = command("search", QUERY, "--target", UNRELATED, "-o", tmp_path / "hits.tsv", "-e", "1e-4")
    assert status == 0
    assert "No hits for 1 of 1 queries at -e 0.0001" in output
    assert (tmp_path / "hits.tsv").read_text() == ""


def test_short_query_is_rejected(command, tmp_path):
    write_chains([read_sample_chains()[0][:6]], tmp_path / "peptide.pdb")
    status, output = command("search", tmp_path / "peptide.pdb", "--target", UNRELATED, "-o", tmp_path / "hits.tsv")
    assert status == 2
    assert "peptide: it has 6 residues, and search needs at least 12" in output
    assert not (tmp_path / "hits.tsv").exists()


def test_unreadable_target_is_named_and_sets_the_exit_status(command, tmp_path):
    (tmp_path / "bad.pdb").write_text("not a structure\n")
    targets = [tmp_path / "bad.pdb", UNRELATED]
    for arguments in (["search", UNRELATED, "--target", *targets], ["index", *targets]):
        status, output = command(*arguments, "-o", tmp_path / arguments[0])
        assert status == 1
        assert "bad.pdb" in output


@pytest.mark.parametrize("arguments", [["index", QUERY], ["search", QUERY, "--target", QUERY]])
@pytest.mark.parametrize("name", ["notes.html", "notes.tsv", ""])
def test_foreign_output_is_not_replaced(command, tmp_path, arguments, name):
    path = tmp_path / (name or "notes.txt")
    path.write_text("notes")
    status, output = command(*arguments, "-o", tmp_path / name)
    assert (status, path.read_text()) == (2, "notes")
    assert "Cannot overwrite" in output


def test_page_shows_alignments_and_escapes_names(command, tmp_path):
    target = tmp_path / "<b>target.pdb"
    write_chains(read_sample_chains()[-2:-1], target)
    assert command("search", QUERY, "--target", target, "-o", tmp_path / "hits.html")[0] == 0
    page = (tmp_path / "hits.html").read_text()
    assert "&lt;b&gt;target" in page
    assert "<b>target" not in page
    assert re.search(r"Query +\d+ [A-Z-]{80}\\?n?\s*[ |:]+\\?n?\s*Target +\d+ [A-Z-]{80}", page)
    assert not re.search(r'<(script|link)[^>]+(src|href)="http', page)
