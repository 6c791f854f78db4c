import biotite.structure as struc
import numpy as np
import pytest
from biotite.structure.io import load_structure, save_structure
from structure_support import format_records, read_with_biotite, translate, write_records

from aminoaseed import InputError, read_chains
from aminoaseed.structures.io.scores import write_residue_scores


@pytest.fixture
def atoms():
    """Return ten residues, each with a side-chain atom, and a water that reuses the first residue number."""
    backbone = read_with_biotite()[:40]
    side_chains = backbone[backbone.atom_name == "CA"]
    side_chains.atom_name[:] = "CG"
    protein = backbone + struc.translate(side_chains, [1, 1, 1])
    protein.chain_id[:] = "A"
    water = protein[:1].copy()
    water.res_name[:], water.atom_name[:], water.hetero[:] = "HOH", "O", True
    return protein[np.argsort(protein.res_id, kind="stable")] + water


@pytest.mark.parametrize("source_name", ["in.pdb", "in.cif", "in.bcif"])
@pytest.mark.parametrize("output_name", ["out.pdb", "out.cif"])
def test_every_atom_gets_the_score_of_its_residue(tmp_path, atoms, source_name, output_name):
    save_structure(tmp_path / source_name, atoms)
    (chain,) = read_chains(tmp_path / source_name)
    scores = np.arange(1, 11) / 8
    write_residue_scores(
        tmp_path / source_name, [(chain, np.where(scores > 1, np.nan, scores))], tmp_path / output_name
    )
    result = load_structure(tmp_path / output_name, extra_fields=["b_factor"])
    assert result.atom_name.tolist() == atoms.atom_name.tolist()
    np.testing.assert_allclose(result.coord, atoms.coord, atol=1e-3)
    np.testing.assert_allclose(result.b_factor, [*scores[:8].repeat(5), *[0] * 11], atol=0.006)


def test_molecules_and_models_with_equal_ids_keep_their_own_scores(tmp_path, peptide):
    model = [*format_records(peptide), "TER", *format_records(translate(peptide)), "ENDMDL"]
    source = write_records(tmp_path / "in.pdb", model, model)
    chains = read_chains(source, models="all")
    write_residue_scores(source, [(chains[1], [20] * 12), (chains[2], [30] * 12)], tmp_path / "out.pdb")
    results = read_chains(tmp_path / "out.pdb", models="all")
    assert [set(chain.b_factors.tolist()) for chain in results] == [{0}, {20}, {30}, {0}]


def test_only_a_previous_output_is_replaced(tmp_path, peptide):
    source, foreign = (write_records(tmp_path / name, format_records(peptide)) for name in ("in.pdb", "other.pdb"))
    for value in (1, 2):
        write_residue_scores(source, [(peptide, [value] * 12)], tmp_path / "out.cif")
    assert read_chains(tmp_path / "out.cif")[0].b_factors.tolist() == [2] * 12
    for path in (source, foreign):
        with pytest.raises(InputError, match="Cannot overwrite"):
            write_residue_scores(source, [(peptide, [1] * 12)], path)
        assert path.read_text().splitlines() == format_records(peptide)


@pytest.mark.parametrize(
    ("chain_id", "scores", "cause"),
    [("B", [1] * 12, "does not have"), ("A", [1], "shape"), ("A", [1e4] * 12, "rescale")],
)
def test_invalid_scores_are_rejected(tmp_path, peptide, chain_id, scores, cause):
    source = write_records(tmp_path / "in.pdb", format_records(peptide))
    with pytest.raises(InputError, match=cause):
        write_residue_scores(source, [(peptide.replace(chain_id=chain_id), scores)], tmp_path / "out.pdb")


def test_conversion_that_would_change_residues_is_rejected(tmp_path, peptide):
    source = write_records(tmp_path / "in.pdb", format_records(peptide, residue_names=["HISD"] * 12))
    with pytest.raises(InputError, match=r"write \.pdb instead"):
        write_residue_scores(source, [(peptide, [1] * 12)], tmp_path / "out.cif")
