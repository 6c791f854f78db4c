from pathlib import Path

import pytest
from support import read_sample_chains, write_lines

from aminoaseed import InputError
from aminoaseed.data.chain_lists import ChainMatcher, ListRow, read_chain_list


def is_listed(list_path, row, file, chain_id="A"):
    chain = read_sample_chains()[0].replace(chain_id=chain_id)
    return ChainMatcher(list_path, [ListRow(row)]).get_split(Path(file), chain) is not None


@pytest.mark.parametrize(
    ("text", "expected_rows"),
    [
        ("1abc_B\n2xyz\n", ["1abc_B", "2xyz"]),
        ("# my PDB list\r\n\r\n1abc # a comment\r\nrun#2/my model.pdb", ["1abc", "run#2/my model.pdb"]),
        ("1abc, 2xyz 3def", ["1abc", "2xyz", "3def"]),
        ("1abc,B\n2xyz\tAA\n", ["1abc B", "2xyz AA"]),
        ("PDB ID;Chain\n1abc;B\n2xyz;\n", ["1abc B", "2xyz"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_read_chain_list(tmp_path, text, expected_rows, encoding):
    (tmp_path / "list").write_bytes(text.encode(encoding))
    assert list(map(str, read_chain_list(tmp_path / "list"))) == expected_rows


@pytest.mark.parametrize(
    ("row", "file", "chain_id", "expected"),
    [
        ("1ABC", "mirror/ab/pdb1abc.ent.gz", "A", True),
        ("1abc_B", "pdb_00001abc.cif.gz", "B", True),
        ("PDB_00001ABC.B", "1abc.cif", "B", True),
        ("pdb_10001abc", "pdb_10001abc.cif", "A", True),
        ("pdb_10001abc", "1abc.cif", "A", False),
        ("1abcB", "1abc.cif", "B", True),
        ("1abc_B", "1abc.cif", "b", False),
        ("1ABC_B", "1abc_B.pdb", "A", True),
        ("1abc_B", "1abc_b.pdb", "A", False),
        ("model_B", "model.pdb", "B", True),
        ("model_B.pdb", "model.pdb", "B", False),
        ("first\\model.pdb", "runs.tar/first/model.pdb", "A", True),
        ("first/model.pdb", "runs/second/model.pdb", "A", False),
    ],
)
def test_rows_match_by_name_and_directories(tmp_path, row, file, chain_id, expected):
    assert is_listed(tmp_path / "list", row, file, chain_id) == expected


def test_an_existing_path_matches_only_that_file(tmp_path):
    listed_file = write_lines(tmp_path / "model.pdb", [])
    other_file = write_lines(tmp_path / "held_out/model.pdb", [])
    assert is_listed(tmp_path / "list", "model.pdb", listed_file)
    assert not is_listed(tmp_path / "list", "model.pdb", other_file)


def test_a_name_that_matches_two_files_is_rejected(tmp_path):
    matcher = ChainMatcher(tmp_path / "list", [ListRow("model"), ListRow("absent")])
    assert matcher.get_split(Path("first/model.pdb"), read_sample_chains()[0]) == "train"
    assert matcher.get_unmatched_rows() == [ListRow("absent")]
    with pytest.raises(InputError, match=r"matches both first/model\.pdb and second/model\.pdb"):
        matcher.get_split(Path("second/model.pdb"), read_sample_chains()[0])
