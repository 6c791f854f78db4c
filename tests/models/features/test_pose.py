import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from support import read_sample_chains

from aminoaseed.models.features.pose import move_to_canonical_pose, move_to_random_pose
from aminoaseed.models.layout import build_layout
from aminoaseed.structures.geometry import IDEAL_BACKBONE


def build_backbone(ca):
    return np.asarray(ca)[:, None] + np.array(IDEAL_BACKBONE)


def build_ring(length, turn_count):
    angles = 2 * np.pi * turn_count * (np.arange(length) + 0.5) / length
    return build_backbone(10 * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1))


BACKBONES = {
    "protein": lambda: read_sample_chains()[0].coords[:, :3],
    "one residue": lambda: build_backbone([[1, 2, 3]]),
    "straight line": lambda: build_backbone(np.arange(50)[:, None] * [3.8, 0, 0]),
    "line traced twice": lambda: build_backbone(abs(np.arange(50) - 24.5)[:, None] * [0, 3.8, 0]),
    "ring": lambda: build_ring(17, 1),
    "coil without low moments": lambda: build_ring(600, 40),
}


def canonicalize(backbone):
    return move_to_canonical_pose(torch.tensor(backbone, dtype=torch.float32), build_layout([len(backbone)]))


def compute_distances(backbone):
    return torch.pdist(torch.as_tensor(backbone).double().flatten(0, 1))


def compute_chirality(backbone):
    return torch.linalg.det(backbone[1:4, 1] - backbone[0, 1])


@pytest.mark.parametrize("name", BACKBONES)
def test_canonical_pose_is_rigid_and_independent_of_the_input_pose(name):
    backbone = BACKBONES[name]()
    expected = canonicalize(backbone)
    torch.testing.assert_close(compute_distances(expected), compute_distances(backbone), atol=1e-3, rtol=0)
    random = np.random.default_rng(0)
    for _ in range(10):
        transformed = backbone @ Rotation.random(rng=random).as_matrix() + 50 * random.normal(size=3)
        torch.testing.assert_close(canonicalize(transformed), expected, atol=5e-3, rtol=0)


def test_random_pose_keeps_distances_and_chirality():
    torch.manual_seed(0)
    backbone = torch.tensor(read_sample_chains()[0].coords[:, :3])
    layout = build_layout([len(backbone)] * 20)
    poses = move_to_random_pose(backbone.repeat(20, 1, 1), layout, 0.5, 30.0).split(len(backbone))
    for pose in poses:
        torch.testing.assert_close(compute_distances(pose), compute_distances(backbone), atol=1e-3, rtol=0)
        torch.testing.assert_close(compute_chirality(pose), compute_chirality(backbone), atol=0.01, rtol=0)
    shifted_count = sum(pose[:, 1].mean(0).norm() > 0.01 for pose in poses)
    assert 4 <= shifted_count <= 16
