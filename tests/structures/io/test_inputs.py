import logging

import pytest
from structure_support import format_records, write_records

from aminoaseed import InputError
from aminoaseed.structures.io.file_types import get_structure_name
from aminoaseed.structures.io.inputs import find_structure_files


def test_directory_gives_each_structure_once(tmp_path, peptide, caplog):
    names = ("1ABC.PDB1", "d1asha_", "r.pdbqt", "sub dir/pdb2abc.ent.zst")
    expected = [write_records(tmp_path / name, format_records(peptide)) for name in names]
    write_records(tmp_path / "._1abc.pdb", ["metadata"])
    write_records(tmp_path / "notes.txt", ["ATOM records are described elsewhere"])
    (tmp_path / "sub dir/loop").symlink_to(tmp_path)
    assert find_structure_files([tmp_path, expected[0]]) == expected
    assert list(map(get_structure_name, expected)) == ["1ABC", "d1asha_", "r", "pdb2abc"]
    assert not caplog.messages


def test_skipped_files_are_logged_once_for_each_kind(tmp_path, caplog):
    entry_names = [
        "pdb_00001abc.cif.gz",
        "pdb_00001abc.pdb.gz",
        "pdb_00001abc-sf.cif.gz",
        "pdb_00001abc_validation.cif.gz",
    ]
    for name in [*entry_names, ".hidden.pdb", "a.mmtf", "b.pdb.Z", "run.xtc"]:
        (tmp_path / name).touch()
    with caplog.at_level(logging.WARNING):
        assert find_structure_files([tmp_path]) == [tmp_path / "pdb_00001abc.cif.gz"]
    expected = ["1 hidden", "2 structure file(s) or archive(s)", "1 trajectory", "2 wwPDB", "1 file(s) whose entry"]
    assert len(caplog.messages) == len(expected)
    assert all(f"Skipped {text}" in caplog.text for text in expected)


def test_file_in_hidden_directory_is_reported(tmp_path, caplog):
    visible_path = write_records(tmp_path / "a.pdb")
    write_records(tmp_path / ".previous/b.pdb")
    write_records(tmp_path / ".git/config")
    assert find_structure_files([tmp_path]) == [visible_path]
    (message,) = caplog.messages
    assert "Skipped 1 hidden" in message and "b.pdb" in message


def test_list_with_comments_quotes_and_missing_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sibling, local = write_records(tmp_path / "lists/a b.pdb"), write_records(tmp_path / "c.pdb")
    list_path = tmp_path / "lists/files.TXT"
    list_path.write_bytes(f'# inputs\r\n"a b.pdb"\r\n\r\n ./c.pdb \r\n{local}\r\nmissing.pdb\r\n'.encode("utf-8-sig"))
    assert [path.resolve() for path in find_structure_files([list_path])] == [sibling, local, tmp_path / "missing.pdb"]


def test_inputs_without_files_are_rejected(tmp_path):
    for path, cause in [(tmp_path, "holds no PDB"), (tmp_path / "absent", "no such file")]:
        with pytest.raises(InputError, match=cause):
            find_structure_files([path])
