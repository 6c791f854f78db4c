import bz2
import gzip
import json
import lzma
import subprocess
import sys
from compression import zstd

import biotite.structure as struc
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structure_support import (
    SAMPLE_PATH,
    assert_chains_match,
    format_records,
    load_sample_chain,
    read_with_biotite,
    read_with_warnings,
    write_records,
)
from support import REFERENCE_DIRECTORY, needs_reference

from aminoaseed import InputError, read_chains
from aminoaseed.structures.examples import example_files
from aminoaseed.structures.io import compression
from aminoaseed.structures.io.reading import read_structure
from aminoaseed.structures.io.writing import format_mmcif, format_pdb


def load_expectations(directory):
    return (
        json.loads((REFERENCE_DIRECTORY / directory / "expected.json").read_text())
        if REFERENCE_DIRECTORY.is_dir()
        else {}
    )


@needs_reference
@pytest.mark.parametrize("name", load_expectations("awkward"))
def test_awkward_files(name):
    expected = load_expectations("awkward")[name]
    chains, messages = read_with_warnings(REFERENCE_DIRECTORY / "awkward" / name)
    assert [(chain.chain_id, chain.sequence) for chain in chains] == list(expected["chains"].items())
    assert ("CA-only" in expected["why"]) == any("CA-only" in message for message in messages)
    for chain in chains:
        assert [str(number) for number in chain.residue_numbers[[0, -1]]] == expected["first_last"][chain.chain_id]
        np.testing.assert_allclose(chain.coords[:, 1].mean(0), expected["ca_mean"][chain.chain_id], atol=1e-3)
        for position, residue_name in expected["nonstandard"].get(chain.chain_id, []):
            assert chain.residue_names[position] == residue_name


@needs_reference
@pytest.mark.parametrize("name", load_expectations("reported"))
def test_files_from_bug_reports(name):
    expected = load_expectations("reported")[name]
    if "error_names" in expected:
        with pytest.raises(InputError, match=f"in {expected['error_names']};"):
            read_chains(REFERENCE_DIRECTORY / "reported" / name)
    else:
        chains = read_structure(REFERENCE_DIRECTORY / "reported" / name).chains
        assert [[chain.chain_id, chain.sequence] for chain in chains] == expected["chains"]


@pytest.mark.parametrize("path", example_files()[::15], ids=lambda path: path.name)
def test_result_agrees_with_biotite(path):
    atoms = read_with_biotite(path)
    ca = atoms[(atoms.atom_name == "CA") & struc.filter_amino_acids(atoms) & ~atoms.hetero]
    (chain,) = read_structure(path).chains
    actual = chain[np.isin(chain.residue_names, ca.res_name)]
    np.testing.assert_array_equal(actual.coords[:, 1], ca.coord)
    np.testing.assert_allclose(actual.b_factors, ca.b_factor, atol=1e-4)
    assert actual.residue_ids() == list(zip(ca.res_id.tolist(), ca.ins_code.tolist(), strict=True))
    assert chain.source_path == path


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)])
def test_compressed_files(tmp_path, chain, suffix, module):
    path = tmp_path / f"1abc.pdb.{suffix}"
    path.write_bytes(module.compress("\n".join(format_records(chain)).encode()))
    assert_chains_match(read_chains(path), chain)
    assert read_chains(path)[0].name == "1abc"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="corrupt"):
        read_chains(path)


@pytest.mark.parametrize("ending", ["\r\n", "\r", "  \n\n"])
@pytest.mark.parametrize("format_text", [format_pdb, format_mmcif])
def test_line_endings_and_byte_order_mark(tmp_path, chain, ending, format_text):
    (tmp_path / "x").write_bytes(ending.join(format_text(chain).splitlines()).encode("utf-8-sig"))
    assert_chains_match(read_chains(tmp_path / "x"), chain)


def test_chain_ids_select_chains(tmp_path, peptide):
    path = write_records(tmp_path / "x.pdb", *(format_records(peptide, chain_id=name) for name in ("A", "B", "AB")))
    assert [chain.chain_id for chain in read_chains(path, "AB")] == ["AB"]
    chains, (message,) = read_with_warnings(path, chain_ids=["B", "Z", "A"])
    assert [chain.chain_id for chain in chains] == ["A", "B"]
    assert "'Z'" in message
    with pytest.raises(InputError, match="id 'b'; its chain ids are 'A', 'B', 'AB'"):
        read_chains(path, "b")
    with pytest.raises(InputError, match="models must be"):
        read_chains(path, models="last")


def test_ca_only_file_warns_and_gives_no_chain(tmp_path, peptide):
    with pytest.warns(UserWarning, match="CA-only"):
        assert read_chains(write_records(tmp_path / "x.pdb", format_records(peptide)[1::4])) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x00\x01\x02" * 50, "not a PDB"),
        (b"<html>404</html>", "not a PDB"),
        (b"data_x\n_cell.length_a 3\n", "no atom_site"),
        (b"\x81\xaadataBlocks\x91", "corrupt"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.pdb").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.pdb.*{cause}"):
        read_chains(tmp_path / "bad.pdb")


def test_size_limit_applies_after_decompression(monkeypatch):
    monkeypatch.setattr(compression, "MAX_FILE_BYTES", 2 * SAMPLE_PATH.stat().st_size)
    with pytest.raises(InputError, match="larger than the limit"):
        read_chains(SAMPLE_PATH)


@settings(max_examples=150)
@given(st.sampled_from([format_pdb, format_mmcif]), st.integers(0, 4000), st.binary(min_size=1, max_size=6))
def test_corruption_gives_chains_or_an_input_error(format_text, offset, replacement):
    chain = load_sample_chain()[:12]
    content = format_text(chain).encode()
    content = content[:offset] + replacement + content[offset + len(replacement) :]
    try:
        assert sum(map(len, read_structure(SAMPLE_PATH, content).chains)) <= len(chain)
    except InputError as error:
        assert str(SAMPLE_PATH) in str(error)


def test_reading_pdb_imports_no_large_library():
    script = (
        "import sys, aminoaseed.structures.io.streaming, aminoaseed.structures.io.inputs\n"
        "assert aminoaseed.read_chains(sys.argv[1])\n"
        "print(sorted({'torch', 'biotite', 'gemmi', 'scipy'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", script, SAMPLE_PATH], capture_output=True, text=True, check=True)
    assert result.stdout == "[]\n"
