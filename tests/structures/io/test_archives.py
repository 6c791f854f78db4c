import gzip

import numpy as np
import pytest
from structure_support import build_members, write_archive

from aminoaseed.structures.io import compression
from aminoaseed.structures.io.streaming import read_structures


def read_archive(path):
    failures = {}
    return [structure.chains[0] for structure in read_structures([path], failures)], failures


@pytest.mark.parametrize("name", ["x.tar", "x.tar.gz", "x.tar.bz2", "x.tar.xz", "x.tar.zst", "X.ZIP"])
def test_each_entry_is_read_once(tmp_path, name, caplog):
    first, second, third = build_members(3).values()
    members = {
        "README": b"text",
        "__MACOSX/._x.pdb": b"\0\0",
        "AF-P1-F1-model_v4.pdb.gz": gzip.compress(first),
        "AF-P1-F1-confidence_v4.json.gz": gzip.compress(b"{}"),
        "AF-P1-F1-model_v4.cif.gz": gzip.compress(second),
        "scop/d1asha_": third,
        "run.dcd": b"",
    }
    chains, failures = read_archive(write_archive(tmp_path / name, members))
    assert ([(chain.name, len(chain)) for chain in chains], failures) == (
        [("AF-P1-F1-model_v4", 6), ("d1asha_", 7)],
        {},
    )
    assert "another format" in caplog.text
    assert "1 trajectory" in caplog.text


def test_nested_archives_are_read_to_a_limit(tmp_path):
    members = build_members(1)
    for name in ("d.zip", "c.tar", "b.tgz", "a.zip"):
        members = build_members(1) | {name: write_archive(tmp_path / name, members).read_bytes()}
    chains, failures = read_archive(tmp_path / "a.zip")
    paths = [chain.source_path.relative_to(tmp_path).as_posix() for chain in chains]
    assert paths == ["a.zip/s0.pdb", "a.zip/b.tgz/s0.pdb", "a.zip/b.tgz/c.tar/s0.pdb"]
    assert list(failures.values()) == ["archives are nested more than 3 deep"]


@pytest.mark.parametrize("name", ["x.tar", "x.tgz", "x.zip"])
def test_truncated_archive_fails_and_gives_only_complete_members(tmp_path, name):
    path = write_archive(tmp_path / name, build_members(8))
    content = path.read_bytes()
    max_size = len(content.rstrip(b"\0")) - 30
    for size in [0, 512 * 5, *np.random.default_rng(0).integers(max_size, size=15)]:
        path.write_bytes(content[: min(size, max_size)])
        chains, failures = read_archive(path)
        assert path in failures
        assert list(map(len, chains)) == list(range(5, 5 + len(chains)))


def test_flipped_bit_gives_no_wrong_chain(tmp_path):
    path = write_archive(tmp_path / "x.tgz", build_members(4))
    content, expected = path.read_bytes(), {chain.digest for chain in read_archive(path)[0]}
    for offset in np.random.default_rng(0).integers(20, len(content), size=40):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 4]) + content[offset + 1 :])
        chains, failures = read_archive(path)
        actual = {chain.digest for chain in chains}
        assert actual == expected or (failures and actual <= expected)


def test_size_limit_applies_to_members(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "MAX_FILE_BYTES", 10_000)
    path = write_archive(tmp_path / "x.zip", {"a.pdb": b" " * 10_001, "b.pdb.gz": gzip.compress(b" " * 10_001)})
    assert ["larger than the limit" in reason for reason in read_archive(path)[1].values()] == [True, True]
