import pytest

from aminoaseed.structures.pdb_ids import normalize_entry_name, parse_pdb_id


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1ABC", ("1abc", "")),
        ("pdb1abc", ("1abc", "")),
        ("PDB_00001ABC", ("1abc", "")),
        ("pdb_00001abc_b", ("1abc", "b")),
        ("pdb_10021abc.AA", ("pdb_10021abc", "AA")),
        ("1abcA", ("1abc", "A")),
        ("1abc-assembly1", None),
        ("abcd", None),
        ("ranked_0", None),
    ],
)
def test_parse_pdb_id(text, expected):
    assert parse_pdb_id(text) == expected


def test_suffix_is_ignored_on_request():
    assert parse_pdb_id("1abc-assembly1", allow_suffix=True).extended_entry == "pdb_00001abc"


def test_spellings_of_one_entry_share_a_key():
    assert {normalize_entry_name(name) for name in ("1ABC", "pdb1abc", "pdb_00001abc")} == {"1abc"}
    assert normalize_entry_name("1abc_A") == "1abc_a"
