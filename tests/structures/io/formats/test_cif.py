import gzip

import biotite.structure as struc
import pytest
from biotite.structure.io import pdbx
from structure_support import SAMPLE_PATH, assert_chains_match, read_with_biotite, read_with_warnings, translate

from aminoaseed import InputError, read_chains
from aminoaseed.structures.chain import BFactorType

ITEMS = ["label_atom_id", "label_comp_id", "label_asym_id", "label_seq_id", "Cartn_x", "Cartn_y", "Cartn_z"]


def format_loop(chain, extra_item=None, extra_value=""):
    lines = ["loop_", *(f"_atom_site.{item}" for item in filter(None, [*ITEMS, extra_item]))]
    for name, number, positions in zip(chain.residue_names, chain.residue_numbers, chain.coords, strict=True):
        for atom, (x, y, z) in zip(("N", "CA", "C", "O"), positions, strict=True):
            lines.append(f'"{atom}" {name} {chain.chain_id} {number} {x} {y} {z} {extra_value}')
    return lines


@pytest.mark.parametrize("name", ["x.cif", "X.CIF.GZ", "x.bcif", "x.bcif.gz", "no suffix", "wrong.pdb"])
def test_format_is_recognized_by_content(tmp_path, name):
    file = pdbx.BinaryCIFFile() if "bcif" in name else pdbx.CIFFile()
    pdbx.set_structure(file, read_with_biotite())
    path = tmp_path / name
    file.write(path)
    if name.lower().endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert [chain.digest for chain in read_chains(path)] == [chain.digest for chain in read_chains(SAMPLE_PATH)]


@pytest.mark.parametrize("file_class", [pdbx.CIFFile, pdbx.BinaryCIFFile])
def test_further_models_are_reported_or_read(tmp_path, file_class):
    atoms, file = read_with_biotite(), file_class()
    pdbx.set_structure(file, struc.stack([atoms, struc.translate(atoms, [40, 50, 60])]))
    file.write(tmp_path / "x")
    (first,), (message,) = read_with_warnings(tmp_path / "x")
    assert "Skipped 1 model(s)" in message
    chains = read_chains(tmp_path / "x", models="all")
    assert_chains_match(chains, first, translate(first))
    assert [chain.model for chain in chains] == [1, 2]


@pytest.mark.parametrize("value", ["?", "O5'", '"O5\'"', "'two words'", "a#b", "x # comment", "\n;text\nfield\n;"])
@pytest.mark.parametrize("start", [["data_model"], []])
def test_minimal_table_with_each_value_syntax(read_records, peptide, value, start):
    assert_chains_match(read_records(start, format_loop(peptide, "details", value)).chains, peptide)


def test_each_data_block_with_atoms_is_read(read_records, peptide):
    second = translate(peptide).replace(chain_id="B")
    parts = ["data_a"], format_loop(peptide), ["data_restraints", "_cell.length_a 1", "data_b"], format_loop(second)
    assert_chains_match(read_records(*parts).chains, peptide, second)


def test_label_chain_ids_separate_molecules_with_one_author_id(read_records, peptide):
    second = translate(peptide, number_offset=12).replace(chain_id="B")
    structure = read_records(format_loop(peptide, "auth_asym_id", "P"), format_loop(second, "auth_asym_id", "P")[9:])
    assert_chains_match(structure.chains, peptide.replace(chain_id="P"), second.replace(chain_id="P"))


@pytest.mark.parametrize(("row", "cause"), [("N ALA A 13 1.0", "has 5 values"), ("N ALA A 13 1.0 x 2.0", "Cartn_y")])
def test_invalid_row_is_named_by_line_number(read_records, peptide, row, cause):
    with pytest.raises(InputError, match=f"line 58: .*{cause}"):
        read_records(["data_x"], format_loop(peptide), [row])


def test_syntax_error_after_the_atoms_is_named_by_line_number(read_records, peptide):
    with pytest.raises(InputError, match="line 58"):
        read_records(["data_x"], format_loop(peptide), ["_struct.title 'unterminated"])


def test_header(read_records, peptide):
    header = ["data_x", "_refine.ls_d_res_high 1.85", "_pdbx_database_status.recvd_initial_deposition_date 1998-03-07"]
    result = read_records(header, format_loop(peptide)).header
    assert (result.deposited, result.resolution, result.b_factor_type) == ("1998-03-07", 1.85, BFactorType.EXPERIMENTAL)
