import shutil
import subprocess

import numpy as np
import pytest
from biotite.structure.io import load_structure
from structure_support import assert_chains_match, translate

from aminoaseed import InputError, read_chains, write_chains
from aminoaseed.structures.io.writing import fits_pdb_format, read_remarks

each_format = pytest.mark.parametrize("name", ["x.pdb", "x.cif"])


@each_format
def test_complex_round_trips_and_opens_in_biotite(tmp_path, peptide, name):
    first = peptide.replace(residue_numbers=[-2, -1, -1, *range(9)], insertion_codes=["", "", "A", *[""] * 9])
    chains = [first.replace(b_factors=np.arange(12)), translate(first), translate(first, 30).replace(chain_id="")]
    write_chains(chains, tmp_path / name)
    assert_chains_match(read_chains(tmp_path / name), *chains)
    assert read_chains(tmp_path / name)[0].b_factors.tolist() == list(range(12))
    expected_coords = np.concatenate([chain.coords for chain in chains]).reshape(-1, 3)
    np.testing.assert_allclose(load_structure(tmp_path / name).coord, expected_coords, atol=1e-3)


@pytest.mark.parametrize("name", ["x.pdb.gz", "x.CIF"])
def test_models_round_trip(tmp_path, peptide, name):
    chains = [peptide.replace(model=3), translate(peptide).replace(model=8)]
    write_chains(chains, tmp_path / name)
    actual = read_chains(tmp_path / name, models="all")
    assert_chains_match(actual, *chains)
    assert [chain.model for chain in actual] == [3, 8]


@each_format
def test_remarks_round_trip_as_text(tmp_path, peptide, name):
    remarks = ["", "é 100% \\", "x" * 68, "path with spaces/" * 20, "a\nEND\ndata_b\n_atom_site.id 1"]
    write_chains(peptide.replace(chain_id=""), tmp_path / name, remarks)
    assert read_remarks(tmp_path / name) == remarks
    assert_chains_match(read_chains(tmp_path / name), peptide.replace(chain_id=""))


@pytest.mark.parametrize(
    "changes", [{"chain_id": "A 1"}, {"residue_numbers": range(9995, 10007)}, {"residue_names": ["HISD"] * 12}]
)
def test_values_beyond_the_pdb_columns_require_mmcif(tmp_path, peptide, changes):
    chain = peptide.replace(**changes)
    assert fits_pdb_format(peptide)
    assert not fits_pdb_format(peptide, chain)
    with pytest.raises(InputError, match="write mmCIF"):
        write_chains(chain, tmp_path / "x.pdb")
    write_chains(chain, tmp_path / "x.cif")
    (actual,) = read_chains(tmp_path / "x.cif")
    assert (actual.chain_id, actual.residue_ids()) == (chain.chain_id, chain.residue_ids())
    assert [path.name for path in tmp_path.iterdir()] == ["x.cif"]


def test_unknown_suffix_and_empty_list_are_rejected(tmp_path, peptide):
    with pytest.raises(InputError, match="must end in"):
        write_chains(peptide, tmp_path / "x.txt")
    with pytest.raises(InputError, match="no chain"):
        write_chains([], tmp_path / "x.pdb")


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("mkdssp") and shutil.which("TMalign")), reason="needs DSSP and TM-align")
@each_format
def test_dssp_and_tm_align_read_every_residue(tmp_path, chain, name):
    path = tmp_path / name
    write_chains(chain.replace(chain_id="", residue_names=["MSE", *chain.residue_names[1:]]), path, ["a remark"])
    dssp = subprocess.run(["mkdssp", "--output-format", "dssp", path], capture_output=True, text=True, check=True)
    assert f"{len(chain):5d}  1  0  0  0 TOTAL NUMBER OF RESIDUES" in dssp.stdout
    tm_align = subprocess.run(["TMalign", path, path], capture_output=True, text=True, check=True)
    assert f"Aligned length={len(chain):5d}" in tm_align.stdout
