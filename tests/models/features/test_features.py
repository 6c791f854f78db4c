import numpy as np
import pytest
import torch
from biotite.structure import dihedral
from hypothesis import given, settings
from hypothesis import strategies as st
from models.model_support import build_example_batch
from scipy.spatial.distance import cdist
from support import read_sample_chains

from aminoaseed.models.batch import pack_chains
from aminoaseed.models.features import neighbors, residue_features


@settings(max_examples=15)
@given(st.lists(st.integers(1, 100), min_size=1, max_size=12), st.sampled_from([1, 16, 128]))
def test_brute_force_finds_the_neighbors_of_the_kd_tree(lengths, neighbor_count):
    batch = build_example_batch(*lengths)
    ca = batch.coords[:, 1]
    expected = neighbors.find_neighbors(batch, neighbor_count)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbors, "_DISTANCE_CHUNK_SIZE", 5000)
        actual = neighbors.find_neighbors_by_brute_force(ca, batch.layout, neighbor_count)
    assert torch.equal(actual < 0, expected < 0)
    assert torch.equal(actual[:, 0], torch.arange(len(ca)))
    # float32 may order two nearly equal distances differently.
    assert (actual == expected).float().mean() > 0.999


def test_torsion_features_equal_biotite_dihedrals():
    batch = build_example_batch(40)
    features = residue_features.compute_torsion_features(residue_features.build_residue_geometry(batch)).numpy()
    n, ca, c = batch.backbone.numpy().transpose(1, 0, 2)
    psi = dihedral(n[:-1], ca[:-1], c[:-1], n[1:])
    omega = dihedral(ca[:-1], c[:-1], n[1:], ca[1:])
    phi = dihedral(c[:-1], n[1:], ca[1:], c[1:])
    for actual, angles in [(features[:-1, 0:2], psi), (features[:-1, 2:4], omega), (features[1:, 4:6], phi)]:
        np.testing.assert_allclose(actual, np.stack([np.cos(angles), np.sin(angles)], 1), atol=1e-4)
    assert features[:, 7].tolist() == [1] * 39 + [0]


def test_features_do_not_cross_a_break_or_a_chain_end():
    chain = read_sample_chains()[0]
    geometry = residue_features.build_residue_geometry(pack_chains([chain[np.r_[:3, 10:12]], chain[12:14]]))
    values = torch.arange(1.0, 8.0)[:, None]
    assert geometry.shift_along_bonds(values, 1).flatten().tolist() == [2, 3, 0, 5, 0, 7, 0]


def test_burial_global_and_edge_features_equal_direct_distances():
    batch = build_example_batch(100)
    geometry = residue_features.build_residue_geometry(batch)
    ca, cb = geometry.ca.numpy(), geometry.cb.numpy()

    densities = np.exp(-cdist(ca, cb, "sqeuclidean") / (2 * 6**2)).sum(1)
    burial = residue_features.compute_burial_features(geometry)
    np.testing.assert_allclose(burial[:, 1], 2.5 * (np.log(densities) - 2.7), atol=1e-4)

    gyration_radius = np.sqrt(batch.coords[:, 1].numpy().var(0).sum() + 1)
    global_features = residue_features.compute_global_features(geometry)
    np.testing.assert_allclose(global_features[:, 6], 3 * (np.log(gyration_radius) - 2.8), atol=1e-4)

    nearest = geometry.neighbors[:, :5]
    edges = residue_features.compute_edge_features(geometry, slice(None), nearest)
    squared_distances = np.take_along_axis(cdist(ca, ca, "sqeuclidean"), nearest.numpy(), 1)
    ca_to_ca_column = 25 + 5 * 1 + 1
    np.testing.assert_allclose(edges[..., ca_to_ca_column], np.sqrt(squared_distances + 1) / 4 - 2, atol=1e-4)
    assert edges.shape == (100, 5, residue_features.EDGE_FEATURE_COUNT)
