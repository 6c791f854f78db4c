import numpy as np
import pytest
import torch
from models.model_support import build_example_batch, crop_chains
from scipy.spatial.distance import cdist
from support import apply_random_transform, read_sample_chains

from aminoaseed.models.batch import pack_chains
from aminoaseed.models.layout import build_layout
from aminoaseed.models.losses import geometric, reconstruction
from aminoaseed.models.losses.local_environment import compute_pair_targets
from aminoaseed.models.losses.pair_tiles import build_pair_tiles
from aminoaseed.structures.geometry import compute_residue_rotations, compute_virtual_cb


def list_pairs(tiles):
    rows, columns = torch.broadcast_tensors(tiles.rows[:, :, None], tiles.columns[:, None])
    return rows[tiles.mask], columns[tiles.mask]


def compute_local_atoms(backbone):
    """Return every atom in every residue's frame, as [frames, residues, 3, 3]."""
    return torch.einsum("ijax,ixy->ijay", backbone - backbone[:, None, 1:2], compute_residue_rotations(backbone))


def test_tiles_cover_each_pair_of_a_real_chain_once():
    layout = build_layout([33, 1, 64, 7], padding_lengths=[40])
    tiles = build_pair_tiles(layout._replace(tile_count=layout.tile_count + 3))
    rows, columns = list_pairs(tiles)
    counts = torch.zeros(145, 145).index_put_((rows, columns), torch.tensor(1.0), accumulate=True)
    assert torch.equal(counts, ((layout.chain_index[:, None] == layout.chain_index) & layout.mask).float())


def test_distance_loss_and_fape_equal_their_dense_definitions():
    torch.manual_seed(0)
    batch = build_example_batch(45)
    true = batch.backbone
    predicted = true + torch.randn(45, 1, 3) * 3 + torch.randn(45, 3, 3) / 3
    arguments = (predicted, true, batch.layout, build_pair_tiles(batch.layout))

    predicted_atoms, true_atoms = predicted.flatten(0, 1), true.flatten(0, 1)
    errors = cdist(predicted_atoms, predicted_atoms) - cdist(true_atoms, true_atoms)
    expected = np.minimum(errors**2, 25).mean()
    assert float(geometric.compute_distance_loss(*arguments).mean) == pytest.approx(expected, rel=1e-4)

    point_errors = (compute_local_atoms(predicted) - compute_local_atoms(true)).norm(dim=3).log1p()
    expected = float(point_errors[..., 1].mean())
    assert float(geometric.compute_fape_loss(*arguments).mean) == pytest.approx(expected, rel=1e-3)
    expected = float(torch.cat([point_errors.diagonal(offset) for offset in (-2, -1, 1, 2)], 1).mean())
    assert float(geometric.compute_local_fape_loss(*arguments[:3]).mean) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("compute_loss", "detects_reflection"),
    [
        (geometric.compute_distance_loss, False),
        (geometric.compute_direction_loss, True),
        (geometric.compute_fape_loss, True),
    ],
)
def test_pair_loss_is_invariant_to_rigid_motion(compute_loss, detects_reflection):
    batch = pack_chains(read_sample_chains()[:1])
    moved_backbone = pack_chains([apply_random_transform(read_sample_chains()[0], 1)]).backbone
    arguments = (batch.backbone, batch.layout, build_pair_tiles(batch.layout))
    assert compute_loss(moved_backbone, *arguments).mean < 0.011  # FAPE's epsilon gives 0.01.
    assert (compute_loss(-moved_backbone, *arguments).mean > 0.5) == detects_reflection


def test_distance_bins_follow_the_published_squared_edges():
    batch = build_example_batch(70)
    backbone = batch.backbone.double()
    tiles = build_pair_tiles(batch.layout)
    cb = compute_virtual_cb(backbone).numpy()
    edges = np.r_[0, (2.3125 + 0.3075 * np.arange(64)) ** 2]
    expected = np.minimum(np.searchsorted(edges, cdist(cb, cb, "sqeuclidean"), side="right") - 1, 63)
    rows, columns = list_pairs(tiles)
    np.testing.assert_array_equal(
        reconstruction.compute_distance_bins(backbone, tiles)[tiles.mask], expected[rows, columns]
    )


def test_padding_does_not_change_the_environment_targets():
    torch.manual_seed(0)
    chains = crop_chains(90, 1, 40)
    features = [torch.cat([torch.tensor(chain.coords[:, 1]), torch.rand(len(chain), 20)], 1) for chain in chains]
    separate = [compute_pair_targets(chain_features, [len(chain_features)]) for chain_features in features]
    batched = compute_pair_targets(torch.cat(features), [90, 1, 40])
    for actual, expected in zip(batched, zip(*separate, strict=True), strict=True):
        torch.testing.assert_close(actual, torch.cat(expected), atol=1e-3, rtol=1e-3)
