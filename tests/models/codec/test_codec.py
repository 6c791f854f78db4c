import numpy as np
import pytest
from biotite.structure import rmsd, superimpose
from hypothesis import given
from hypothesis import strategies as st
from support import apply_random_transform, read_sample_chains

from aminoaseed import InputError
from aminoaseed.models.codec import beam_search
from aminoaseed.models.codec.beam_search import encode_backbones
from aminoaseed.models.codec.fitting import fit_codebook
from aminoaseed.models.codec.geometry_codec import (
    Geometry,
    compute_backbone_frames,
    convert_vectors_to_frames,
    decode_backbone,
)

# Not a multiple of the kernel's lane length.
CODEBOOK_SIZE = 125


@pytest.fixture(scope="module")
def code_frames():
    return convert_vectors_to_frames(fit_codebook([chain.coords for chain in read_sample_chains()[4:]], CODEBOOK_SIZE))


def encode_and_measure(coords, code_frames, **options):
    """Return the geometry and its RMSD, after checking the reported RMSD against biotite's."""
    ((geometry, reported_rmsd),) = encode_backbones([coords], code_frames, **options)
    true = coords[:, :3].reshape(-1, 3)
    decoded = decode_backbone(geometry, code_frames)[:, :3].reshape(-1, 3)
    assert reported_rmsd == pytest.approx(rmsd(true, superimpose(true, decoded).apply(decoded)), abs=2e-3)
    return geometry, reported_rmsd


def test_errors_do_not_accumulate_and_a_wider_beam_reduces_them(code_frames):
    chain = read_sample_chains()[1]
    _, beam_rmsd = encode_and_measure(chain.coords, code_frames)
    _, greedy_rmsd = encode_and_measure(chain.coords, code_frames, beam_width=1)
    assert beam_rmsd < min(0.5, 0.8 * greedy_rmsd)
    assert encode_and_measure(apply_random_transform(chain, 0).coords, code_frames)[1] == pytest.approx(
        beam_rmsd, abs=0.02
    )


def test_each_break_takes_one_jump(code_frames):
    coords = read_sample_chains()[0].coords[:60]
    broken = np.concatenate([coords[:20], coords[30:45], coords[45:] + 5000])
    geometry, error = encode_and_measure(broken, code_frames)
    assert geometry.jumps[:, 0].tolist() == [20, 35]
    assert error < 0.7
    assert 0 < geometry.count_bits(128) - 7 * len(broken) < 2 * 130


def test_result_depends_on_neither_batch_nor_threads(code_frames, monkeypatch):
    monkeypatch.setattr(beam_search, "_GROUP_RESIDUE_COUNT", 500)
    backbones = [chain.coords for chain in read_sample_chains()[:8]]
    results = encode_backbones(backbones, code_frames, thread_count=3)
    for coords, (geometry, error) in zip(backbones, results, strict=True):
        expected_geometry, expected_error = encode_and_measure(coords, code_frames)
        np.testing.assert_equal(geometry, expected_geometry)
        assert error == pytest.approx(expected_error)


def test_jump_bits_equal_the_length_of_a_golomb_code():
    values = [3, 0, 7, -8, 23, 24, -5000]
    expected_bits = sum(len(f"{2 * abs(value) + 16:b}") * 2 - 5 for value in values)
    assert Geometry(np.zeros(4, int), np.array([values])).count_bits(2) == 4 + expected_bits


@given(st.lists(st.integers(1, 25), min_size=1, max_size=5), st.sampled_from([0, 0.3, 30]), st.integers(0, 99))
def test_arbitrary_coordinates_decode_within_the_error_bound(code_frames, lengths, noise, seed):
    random = np.random.default_rng(seed)
    real_coords = read_sample_chains()[0].coords
    backbones = [(real_coords[:length] + random.normal(0, noise, (length, 4, 3))).astype("f4") for length in lengths]
    for coords, (geometry, _) in zip(backbones, encode_backbones(backbones, code_frames), strict=True):
        first_frame = compute_backbone_frames(coords)[0]
        ca = decode_backbone(geometry, code_frames)[:, 1] @ first_frame[:3, :3].T + first_frame[:3, 3]
        assert np.linalg.norm(ca - coords[:, 1], axis=1).max() < 2.7


def test_codebook_larger_than_the_data_repeats_codes():
    codebook = fit_codebook([read_sample_chains()[0].coords[:6]], 16)
    assert codebook.shape == (16, 6)
    assert len(np.unique(codebook, axis=0)) == 5


@pytest.mark.parametrize(
    ("codes", "jumps", "message"),
    [
        ([0, 125], [], "ids run from 0 to 124"),
        ([0, -1], [], "has id -1"),
        ([0, 1], [[2, 0, 0, 0, 0, 0, 0]], "must increase"),
        ([0, 1, 2], [[1, 0, 0, 0, 0, 0, 0]] * 2, "must increase"),
        ([0, 1], [[1, 0, 0, 0, 0, 0, 2**40]], "none beyond"),
    ],
)
def test_invalid_integers_are_named(code_frames, codes, jumps, message):
    with pytest.raises(InputError, match=message):
        decode_backbone(Geometry(np.array(codes), np.array(jumps, int).reshape(-1, 7)), code_frames)


def test_stored_format_decodes_to_known_coordinates():
    """The code is a quarter turn about z with a translation along x. The jump is 10 Å along z."""
    code_frames = convert_vectors_to_frames(np.array([[0, 0, np.pi / 2, 3, 0, 0]]))
    decoded = decode_backbone(Geometry(np.zeros(4, int), np.array([[3, 10, 0, 0, 0, 0, 40]])), code_frames)
    np.testing.assert_allclose(decoded[:, 1], [[0, 0, 0], [3, 0, 0], [3, 3, 0], [3, 3, 10]], atol=1e-5)
    np.testing.assert_allclose(decoded[0, :3], [[0.5256, 1.3612, 0], [0, 0, 0], [-1.5251, 0, 0]], atol=1e-5)
    np.testing.assert_allclose(decoded[3, 0], [2.4744, 3 - 1.3612 * np.cos(1), 10 + 1.3612 * np.sin(1)], atol=1e-4)
