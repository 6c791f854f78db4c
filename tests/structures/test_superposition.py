import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from aminoaseed.structures.superposition import (
    compute_superposed_rmsd,
    fit_rigid_transform,
    superimpose_chain,
    superimpose_points,
)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_fit_matches_scipy(seed, convert):
    mobile, target = np.random.default_rng(seed).normal(size=(2, 20, 3))
    rotation, residual = Rotation.align_vectors(target - target.mean(0), mobile - mobile.mean(0))
    transform = fit_rigid_transform(convert(mobile), convert(target))
    np.testing.assert_allclose(transform.rotation, rotation.as_matrix(), atol=1e-9)
    assert compute_superposed_rmsd(convert(mobile), convert(target)) == pytest.approx(residual / np.sqrt(20))


def test_mirror_image_does_not_fit(chain):
    assert compute_superposed_rmsd(chain.coords[:, 1], -chain.coords[:, 1]) > 5


def test_batches_ignore_points_with_zero_weight(chain):
    target = chain.coords[:, 1].astype(float)
    mobile = np.stack([Rotation.random(rng=seed).apply(target) + seed for seed in range(3)])
    mobile[:, -5:] = 0
    weights = np.arange(len(target)) < len(target) - 5
    np.testing.assert_allclose(superimpose_points(mobile, target, weights)[:, :-5], [target[:-5]] * 3, atol=1e-6)


def test_gradients_match_finite_differences():
    mobile, target = torch.randn(2, 6, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(lambda points: superimpose_points(points, target), mobile.requires_grad_())


def test_chain_returns_to_its_target(chain):
    rotated = chain.replace(coords=chain.coords @ Rotation.random(rng=0).as_matrix() + 20)
    np.testing.assert_allclose(superimpose_chain(rotated, chain).coords, chain.coords, atol=1e-3)


def test_rmsd_of_non_finite_points_is_nan():
    assert np.isnan(compute_superposed_rmsd(np.full((4, 3), np.inf), np.eye(4, 3)))
