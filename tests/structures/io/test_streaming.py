from contextlib import closing

import pytest
from structure_support import SAMPLE_PATH, build_members, format_records, write_archive, write_records

from aminoaseed.structures.io import streaming
from aminoaseed.structures.io.streaming import InputPartition, StructureReader, read_structures


@pytest.mark.slow
def test_workers_give_the_serial_result(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "MIN_PARALLEL_FILE_COUNT", 2)
    files = [write_archive(tmp_path / "x.tar", build_members(70) | {"bad.pdb": b""}), SAMPLE_PATH]
    results = []
    for workers in (0, 2):
        failures = {}
        structures = read_structures(files, failures, workers)
        results.append(([(item.path, item.chains[0].digest, item.input_fraction) for item in structures], failures))
    assert results[0] == results[1]
    assert (len(results[0][0]), results[0][1]) == (71, {tmp_path / "x.tar/bad.pdb": "the file is empty"})


def test_partitions_cover_an_archive_once(tmp_path):
    path = write_archive(tmp_path / "x.tar", build_members(10))
    with closing(StructureReader()) as reader:
        parts = [list(reader.read_partitions([InputPartition(path, index, 3)], {})) for index in range(3)]
    assert list(map(len, parts)) == [3, 3, 4]
    assert [structure.path.name for part in parts for structure in part] == list(build_members(10))


def test_input_fraction_advances_inside_an_archive(tmp_path):
    files = [write_archive(tmp_path / "x.tar", build_members(4)), SAMPLE_PATH]
    archive_size, file_size = (path.stat().st_size for path in files)
    expected = [archive_size * count / 4 / (archive_size + file_size) for count in (1, 2, 3, 4)]
    assert [structure.input_fraction for structure in read_structures(files, {})] == pytest.approx([*expected, 1])


def test_omissions_of_many_files_take_one_line(tmp_path, peptide, caplog):
    files = [write_records(tmp_path / f"{index}.pdb", format_records(peptide)[1:]) for index in range(3)]
    assert len(list(read_structures(files, {}))) == 3
    assert caplog.messages == [f"Skipped 3 residue(s) without N, CA or C (first in {files[0]}: THR A1)."]
