import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import apply_random_transform, format_pdb_lines, read_csv, read_sample_chains, write_lines

from aminoaseed import InputError, load_tokenizer, read_chains
from aminoaseed.corpus.chain_matching import match_chains
from aminoaseed.corpus.diff import compare_conformers

HINGE_INDEX = 30


@pytest.fixture(scope="module")
def default_tokenizer():
    return load_tokenizer(geometry=False, device="cpu")


@pytest.fixture
def chain():
    chain = read_sample_chains()[2][:120]
    return chain.replace(chain_id="A", residue_numbers=range(1, 121), insertion_codes=[""] * 120)


def write_structure(path, *chains):
    return write_lines(path, [line for chain in chains for line in format_pdb_lines(chain)])


def rotate_psi(chain, index, degrees):
    """Rotate everything after the CA-C bond of residue `index` around that bond."""
    coords = chain.coords.copy()
    ca, carbon = chain.coords[index, 1:3]
    rotation = Rotation.from_rotvec(np.radians(degrees) * (carbon - ca) / np.linalg.norm(carbon - ca))
    atoms = coords.reshape(-1, 3)[4 * index + 3 :]
    atoms[:] = rotation.apply(atoms - carbon) + carbon
    return chain.replace(coords=coords)


def test_diff_command_finds_a_hinge_and_writes_b_factors(command, chain, tmp_path):
    first = write_structure(tmp_path / "first.pdb", chain)
    second = write_structure(tmp_path / "second.pdb", apply_random_transform(rotate_psi(chain, HINGE_INDEX, 60), 0)[2:])
    arguments = ["diff", first, second, "-o", tmp_path / "diff.csv", "--b-factors", tmp_path / "diff.pdb"]
    for _ in range(2):
        assert command(*arguments)[0] == 0

    rows = read_csv(tmp_path / "diff.csv")
    assert [int(row["rank"]) for row in rows] == list(range(1, 119))
    assert abs(int(rows[0]["residue"]) - (HINGE_INDEX + 1)) <= 2
    expected_b_factors = np.zeros(120)
    for row in rows:
        expected_b_factors[int(row["residue"]) - 1] = float(row["score"])
    np.testing.assert_allclose(read_chains(tmp_path / "diff.pdb")[0].b_factors, expected_b_factors, atol=0.006)


def test_missing_loops_numbering_and_mutations_are_not_differences(chain, default_tokenizer, tmp_path):
    indices = np.r_[5:40, 52:120]
    copy = apply_random_transform(chain, 1)[indices]
    residue_names = copy.residue_names.copy()
    residue_names[60] = "TRP"
    copy = copy.replace(chain_id="X", residue_numbers=np.arange(len(copy)) + 500, residue_names=residue_names)
    first = write_structure(tmp_path / "first.pdb", chain)
    differences = compare_conformers(first, write_structure(tmp_path / "copy.pdb", copy), tokenizer=default_tokenizer)
    aligned_numbers = sorted((int(row.residue), int(row.second_residue)) for row in differences)
    assert aligned_numbers == list(zip(indices + 1, copy.residue_numbers, strict=True))

    bent = write_structure(tmp_path / "bent.pdb", rotate_psi(chain, HINGE_INDEX, 30))
    bent_differences = compare_conformers(first, bent, tokenizer=default_tokenizer)
    assert differences[0].score < 0.02 * bent_differences[0].score


def test_chains_are_matched_by_sequence_and_then_by_id(chain):
    other = read_sample_chains()[-1]
    first_chains = [chain, chain.replace(chain_id="B"), other.replace(chain_id="C")]
    second_chains = [other.replace(chain_id="A"), chain[3:].replace(chain_id="B"), chain.replace(chain_id="D")]
    matches = match_chains(first_chains, second_chains)
    assert [match.first.chain_id + match.second.chain_id for match in matches] == ["AD", "BB", "CA"]


def test_two_chains_of_one_file_can_be_compared(chain, default_tokenizer, tmp_path):
    path = write_structure(tmp_path / "dimer.pdb", chain, apply_random_transform(chain, 0).replace(chain_id="B"))
    differences = compare_conformers(path, path, tokenizer=default_tokenizer, chain_id="A", second_chain_id="B")
    assert [(row.chain, row.second_chain) for row in differences] == [("A", "B")] * 120


def test_invalid_inputs_are_rejected(chain, tmp_path):
    first = write_structure(tmp_path / "first.pdb", chain)
    with pytest.raises(InputError, match="50% sequence identity"):
        compare_conformers(first, write_structure(tmp_path / "unrelated.pdb", read_sample_chains()[-1]))
    with pytest.raises(InputError, match="no latents"):
        compare_conformers(first, first, tokenizer=load_tokenizer("3di"))


@pytest.mark.parametrize("option", ["-o", "--b-factors"])
def test_diff_command_replaces_no_foreign_file(command, chain, tmp_path, option):
    first = write_structure(tmp_path / "first.pdb", chain)
    for path in (first, write_structure(tmp_path / "other.pdb", chain)):
        content = path.read_text()
        assert command("diff", first, first, option, path)[0] == 2
        assert path.read_text() == content
