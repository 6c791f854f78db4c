"""Pin the shipped `backbone` tokenizer, and check the properties that its model card states."""

import json
from pathlib import Path

import numpy as np
import pytest
from biotite.structure import rmsd, superimpose
from support import apply_random_transform, read_sample_chains

from aminoaseed import Encoding, load_tokenizer, read_chains
from aminoaseed.structures.examples import EXAMPLES

GOLDEN_PATH = Path(__file__).with_name("backbone_golden.json")


@pytest.fixture(scope="module")
def backbone():
    return load_tokenizer("backbone", device="cpu")


def compute_rmsd(first, second):
    first_atoms, second_atoms = (chain.coords[:, :3].reshape(-1, 3) for chain in (first, second))
    return rmsd(first_atoms, superimpose(first_atoms, second_atoms).apply(second_atoms))


def test_tokens_and_decoded_coordinates_match_golden_data(backbone):
    golden = json.loads(GOLDEN_PATH.read_text())
    assert backbone.info.id == golden["tokenizer_id"]
    for name, expected in golden["chains"].items():
        (encoding,) = backbone.encode(read_chains(EXAMPLES / name))
        assert np.mean(encoding.tokens == expected["tokens"]) >= 0.99
        (decoded,) = backbone.decode([Encoding(tokens=expected["tokens"])])
        np.testing.assert_allclose(decoded.coords[::20, 1], expected["every_20th_ca"], atol=0.01)


def test_tokens_do_not_depend_on_the_pose_or_the_batch(backbone):
    chains = read_sample_chains()[:8]
    expected = np.concatenate([backbone.encode([chain])[0].tokens for chain in chains])
    encodings = backbone.encode([apply_random_transform(chain, seed) for seed, chain in enumerate(chains)])
    assert np.mean(np.concatenate([encoding.tokens for encoding in encodings]) == expected) > 0.995


def test_text_file_of_ids_decodes_to_the_fold(command, tmp_path, backbone):
    chain = read_sample_chains()[3]
    (encoding,) = backbone.encode([chain])
    (tmp_path / "ids.txt").write_text(" ".join(map(str, encoding.tokens)))
    status, output = command("decode", tmp_path / "ids.txt", "--tokenizer", "backbone", "-o", tmp_path / "decoded")
    assert status == 0, output
    (decoded,) = read_chains(tmp_path / "decoded" / "chain_1.pdb")
    assert compute_rmsd(chain, decoded) < 0.8
    carbonyl_lengths = np.linalg.norm(decoded.coords[:, 3] - decoded.coords[:, 2], axis=1)
    np.testing.assert_allclose(carbonyl_lengths, 1.23, atol=0.01)


@pytest.mark.parametrize("length", [1, 2, 33, 700])
def test_random_ids_decode_to_finite_coordinates(backbone, length):
    ids = np.random.default_rng(length).integers(4096, size=length)
    (decoded,) = backbone.decode([Encoding(tokens=ids)])
    assert decoded.coords.shape == (length, 4, 3)
    assert np.isfinite(decoded.coords).all()
