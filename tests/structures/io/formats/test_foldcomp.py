import pytest
from structure_support import format_records

from aminoaseed import InputError, read_chains
from aminoaseed.structures.io.formats import foldcomp as foldcomp_format
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.structures.io.streaming import read_structures
from aminoaseed.structures.superposition import compute_superposed_rmsd

foldcomp = pytest.importorskip("foldcomp")


def compress_chain(chain):
    glycines = chain.replace(residue_names=["GLY"] * len(chain))
    return foldcomp.compress("title", "\n".join([*format_records(glycines), ""]))


def test_file_is_decompressed(tmp_path, chain):
    (tmp_path / "x.fcz").write_bytes(compress_chain(chain))
    (result,) = read_chains(tmp_path / "x.fcz")
    assert (result.name, result.sequence) == ("x", "G" * len(chain))
    assert compute_superposed_rmsd(result.coords[:, 1], chain.coords[:, 1]) < 0.5


def test_database_entries_are_named_by_the_lookup_file(tmp_path, chain):
    first, second = compress_chain(chain[:30]) + b"\0", compress_chain(chain[:40])
    (tmp_path / "db").write_bytes(first + second)
    (tmp_path / "db.index").write_text(f"0\t0\t{len(first)}\n1\t{len(first)}\t{len(second)}\n")
    (tmp_path / "db.lookup").write_text("0\tAF-P1-F1-model_v4\t0\n1\td1asha_\t0\n")
    (tmp_path / "db.dbtype").write_bytes(bytes([12, 0, 0, 0]))
    chains = [structure.chains[0] for structure in read_structures(find_structure_files([tmp_path]), {})]
    assert [(result.name, len(result)) for result in chains] == [("AF-P1-F1-model_v4", 30), ("d1asha_", 40)]


@pytest.mark.parametrize("size", [30, 500, -1])
def test_truncated_entry_is_rejected(tmp_path, chain, size):
    (tmp_path / "x.fcz").write_bytes(compress_chain(chain)[:size])
    with pytest.raises(InputError, match="truncated"):
        read_chains(tmp_path / "x.fcz")


def test_missing_package_names_the_extra(tmp_path, chain, monkeypatch):
    (tmp_path / "x.fcz").write_bytes(compress_chain(chain))
    monkeypatch.setattr(foldcomp_format, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"aminoaseed\[foldcomp\]"):
        read_chains(tmp_path / "x.fcz")
