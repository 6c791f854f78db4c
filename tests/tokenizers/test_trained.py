from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from support import apply_random_transform, list_sample_files, read_sample_chains
from tokenizer_support import TINY_EXPORT, compute_rmsd_in_place, concatenate_tokens, load_cached_tokenizer

from aminoaseed import Chain, Encoding, InputError, load_tokenizer


@pytest.fixture
def tiny():
    return load_cached_tokenizer(TINY_EXPORT)


@pytest.fixture
def compact():
    return load_cached_tokenizer("compact")


def test_round_trip_keeps_residue_identities_and_adds_oxygen(tiny):
    chains = read_sample_chains()[::6]
    encodings = tiny.encode(chains)
    for chain, encoding, decoded in zip(chains, encodings, tiny.decode(encodings), strict=True):
        np.testing.assert_array_equal(encoding.vectors, tiny.codebook[encoding.tokens])
        assert (decoded.label, decoded.sequence) == (chain.label, chain.sequence)
        assert decoded.residue_numbers.tolist() == chain.residue_numbers.tolist()
        assert decoded.insertion_codes.tolist() == chain.insertion_codes.tolist()
        np.testing.assert_allclose(
            np.linalg.norm(decoded.coords[:, 3] - decoded.coords[:, 2], axis=1), 1.231, atol=0.01
        )
    assert tiny.encode([]) == tiny.decode([]) == []


@pytest.mark.parametrize("source", [TINY_EXPORT, "compact"])
def test_tokens_are_invariant_to_pose_batch_and_precision(source):
    tokenizer, chains = load_cached_tokenizer(source, geometry=False), read_sample_chains()[:3]
    expected = concatenate_tokens(tokenizer, chains)
    assert len(set(expected)) > 1
    assert (
        np.mean(concatenate_tokens(tokenizer, [apply_random_transform(chain, 3) for chain in chains]) == expected)
        > 0.99
    )
    assert np.mean(np.concatenate([concatenate_tokens(tokenizer, [chain]) for chain in chains]) == expected) > 0.995
    bf16_tokenizer = load_tokenizer(source, device="cpu", precision="bf16", geometry=False)
    assert np.mean(concatenate_tokens(bf16_tokenizer, chains) == expected) > 0.85


def test_bare_ids_decode_like_an_encoding(tiny):
    (encoding,) = tiny.encode(read_sample_chains()[:1])
    bare_encodings = [Encoding(tokens=encoding.tokens.tolist()), Encoding(tokens=torch.tensor(encoding.tokens))]
    expected, from_list, from_tensor = tiny.decode([replace(encoding, anchors=None), *bare_encodings])
    np.testing.assert_allclose(from_list.coords, expected.coords, atol=1e-3)
    np.testing.assert_allclose(from_tensor.coords, expected.coords, atol=1e-3)
    assert set(from_list.sequence) == {"X"}
    assert f"{tiny.info.validation['rmsd']:.2f} Å" in tiny.describe_accuracy()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tokens": [1, 32]}, "id 32"),
        ({"tokens": [-1]}, "id -1"),
        ({"tokens": [1.5]}, "list of integers"),
        ({"tokens": []}, "at least one"),
        ({"tokens": [[1, 2]]}, "expected levels=1"),
        ({"tokens": [0] * 40_001}, "limit"),
        ({"tokens": [1], "tokenizer_id": "other"}, "tokenizer_id is 'other'"),
    ],
)
def test_decode_rejects_invalid_encodings(tiny, fields, message):
    with pytest.raises(InputError, match=message):
        tiny.decode([Encoding(**fields)])


def test_paper_protocol_returns_raw_codebook_and_same_tokens(tiny):
    chains = read_sample_chains()[:1]
    variant = tiny.with_paper_protocol()
    raw_codebook = load_file(TINY_EXPORT / "weights.safetensors")["quantizer.basis"]
    (default_encoding,), (paper_encoding,) = tiny.encode(chains), variant.encode(chains)
    np.testing.assert_array_equal(paper_encoding.tokens, default_encoding.tokens)
    np.testing.assert_array_equal(paper_encoding.vectors, raw_codebook[paper_encoding.tokens])
    np.testing.assert_array_equal(variant.learned_codebook, raw_codebook)
    np.testing.assert_allclose(variant.decode(paper_encoding)[0].coords, tiny.decode(default_encoding)[0].coords)
    assert not np.allclose(tiny.codebook, raw_codebook)
    assert variant.info.id != tiny.info.id


def test_compact_declares_its_capabilities(compact):
    assert (compact.info.decodes, compact.info.has_latents, compact.codec.info.is_codec) == (False, True, True)
    assert compact.learned_codebook.shape[1] == compact.latents(read_sample_chains()[0][:9])[0].shape[1]
    assert compact.codebook.shape[1] == compact.learned_codebook.shape[1] + 224
    assert compact.with_paper_protocol() is compact


def test_compact_reads_only_the_backbone(compact):
    chain = read_sample_chains()[0]
    stripped = Chain("A" * len(chain), chain.coords[:, :3], residue_numbers=-3 * chain.residue_numbers)
    np.testing.assert_array_equal(concatenate_tokens(compact, [stripped]), concatenate_tokens(compact, [chain]))


@pytest.mark.parametrize("length", [1, 2, 5, 30])
def test_short_chains_do_not_depend_on_their_batch(compact, length):
    first, second = read_sample_chains()[0][:length], read_sample_chains()[0][length : 2 * length]
    batched_tokens = concatenate_tokens(compact, [first, second])
    np.testing.assert_array_equal(batched_tokens[length:], concatenate_tokens(compact, [second]))
    assert compute_rmsd_in_place(compact.decode(compact.encode([first]))[0], first) < 0.35


def test_further_levels_refine_the_first(compact):
    chains, four_levels = read_sample_chains()[:1], load_cached_tokenizer("compact", levels=4, geometry=False)
    (first,), (refined,) = compact.encode(chains), four_levels.encode(chains)
    np.testing.assert_array_equal(refined.tokens[:, 0], first.tokens)
    assert refined.geometry is refined.jumps is refined.anchors is None
    expected = sum(table[ids] for table, ids in zip(four_levels.codebooks, refined.tokens.T, strict=True))
    np.testing.assert_allclose(refined.vectors, expected, atol=1e-6)
    assert four_levels.compute_bits_per_residue(refined) == 44


def test_atom_array_encodes_like_its_file(compact):
    import gzip

    from biotite.structure.io.pdb import PDBFile

    with gzip.open(list_sample_files()[0], "rt") as file:
        atoms = PDBFile.read(file).get_structure(model=1)
    np.testing.assert_array_equal(
        concatenate_tokens(compact, atoms), concatenate_tokens(compact, read_sample_chains()[:1])
    )
