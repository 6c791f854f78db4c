import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import apply_random_transform, read_sample_chains

from aminoaseed import InputError
from aminoaseed.tokenizers.anchors import restore_pose, select_anchors


@pytest.mark.parametrize("length", [1, 2, 10, 11, 12, 100])
def test_restore_pose_inverts_a_rigid_transform(length):
    chain = read_sample_chains()[0][:length]
    restored = restore_pose(apply_random_transform(chain, length).coords, select_anchors(chain.coords))
    np.testing.assert_allclose(restored, chain.coords, atol=2e-3)


def test_anchor_atoms_are_part_of_the_file_format():
    atom_indices = np.arange(300, dtype=np.float32).repeat(3).reshape(100, 3, 3)
    expected = sorted(int(300 * (index * 0.6180339887498949 % 1)) for index in range(32))
    assert select_anchors(atom_indices)[:, 0].tolist() == expected


@pytest.mark.parametrize("length", [36, 115, 116, 230])
def test_noisy_helix_keeps_its_rotation_about_its_axis(length):
    steps = np.arange(3 * length) / 3
    angles = np.deg2rad(100) * steps
    helix = np.stack([2 * np.cos(angles), 2 * np.sin(angles), 1.5 * steps], 1).reshape(length, 3, 3)
    random = np.random.default_rng(length)
    noisy = helix + random.normal(0, 0.15, helix.shape)
    restored = restore_pose(noisy @ Rotation.random(rng=random).as_matrix(), select_anchors(helix))
    assert np.square(restored - helix).mean() < 1.25**2 * np.square(noisy - helix).mean()


def test_anchors_of_the_wrong_shape_are_rejected():
    coords = read_sample_chains()[0].coords
    with pytest.raises(InputError, match=r"shape \(32, 3\)"):
        restore_pose(coords, select_anchors(coords)[:5])
