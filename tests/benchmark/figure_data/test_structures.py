import numpy as np
from support import read_sample_chains

from aminoaseed.benchmark.candidates import Features
from aminoaseed.benchmark.figure_data.structures import (
    build_conformers_figure,
    build_fragments_figure,
    build_reconstruction_figure,
    build_tokens_figure,
)


def build_figure(*chains):
    features = [Features(np.arange(len(chain)), np.zeros(len(chain), int)) for chain in chains]
    return build_conformers_figure(chains, features, np.array([0.9]))


def test_residues_are_matched_across_a_deletion():
    chain = read_sample_chains()[0][:80]
    retained_indices = np.r_[5:30, 42:80]
    matches = build_figure(chain, chain[retained_indices])["matched"]
    np.testing.assert_array_equal(matches, np.c_[retained_indices, np.arange(len(retained_indices))])


def test_conformers_are_superimposed_on_matched_residues():
    first = read_sample_chains()[0][:80]
    second = first[10:].replace(coords=first.coords[10:, :, [1, 2, 0]] + 50)
    figure = build_figure(first, second)
    np.testing.assert_allclose(figure["second"]["ca"], figure["first"]["ca"][10:], atol=0.02)


def test_conformers_above_the_alignment_limit_have_no_figure(monkeypatch):
    monkeypatch.setattr("aminoaseed.benchmark.figure_data.structures.MAX_ALIGNMENT_CELL_COUNT", 100)
    assert build_figure(read_sample_chains()[0][:20], read_sample_chains()[0][:30]) is None


def test_fragments_are_centered_on_their_code_and_have_no_break():
    chain = read_sample_chains()[0][np.r_[0:40, 60:100]]
    figure = build_fragments_figure([chain], [Features(np.arange(80), chain.residue_numbers % 4)])
    assert len(figure["bundles"]) == 3
    for cluster in figure["bundles"]:
        assert {int(label.split()[-1]) % 4 for label in cluster["centres"]} == {cluster["code"]}
        assert np.linalg.norm(np.diff(cluster["ca"], axis=1), axis=2).max() < 4


def test_decoded_trace_is_superimposed_on_the_chain():
    chain = read_sample_chains()[0]
    figure = build_reconstruction_figure(chain, chain.coords[:, 1, [1, 2, 0]] + 50)
    np.testing.assert_allclose(figure["rebuilt"], chain.coords[:, 1], atol=0.02)


def test_displayed_chain_is_the_covered_one_closest_to_150_residues():
    chains = [read_sample_chains()[-1][:length] for length in (100, 150, 160)]
    features = [Features(np.arange(count), np.arange(count) % 3) for count in (100, 0, 160)]
    assert build_tokens_figure(chains, features)["tokens"] == features[2].values.tolist()
