import pytest

from aminoaseed import InputError
from aminoaseed.results.score_tables import read_result_table
from aminoaseed.utils.tables import write_table


def test_written_text_is_read_unchanged(tmp_path):
    names = ["#1", "=SUM(1)", " a, b ", 'quote"', "NA", "-1", "line\nbreak", "Å"]
    rows = [{"tokenizer": name, "format_version": "1"} for name in names]
    write_table(tmp_path / "results.csv", list(rows[0]), rows)
    assert read_result_table(tmp_path / "results.csv", ["tokenizer"]) == rows


def test_byte_order_mark_crlf_and_empty_rows_are_accepted(tmp_path):
    (tmp_path / "results.csv").write_bytes(b"\xef\xbb\xbftokenizer,value\r\na,1\r\n,\r\n\r\n")
    assert read_result_table(tmp_path / "results.csv", ["tokenizer"]) == [{"tokenizer": "a", "value": "1"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tokenizer;value\na;1\n", "lacks tokenizer"),
        ("tokenizer,value\na,1\nb\n", "line 3: expected 2 cells, got 1"),
        ('tokenizer,value\n"a,1\n', "corrupt"),
        ("tokenizer,format_version\na,2\n", "upgrade aminoaseed"),
    ],
)
def test_invalid_table_is_rejected(text, message, tmp_path):
    (tmp_path / "results.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_result_table(tmp_path / "results.csv", ["tokenizer"])
