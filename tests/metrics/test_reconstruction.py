import numpy as np
import pytest
import torch
from biotite import structure
from scipy.spatial.transform import Rotation
from support import read_sample_chains

from aminoaseed.metrics.reconstruction import ReconstructionQuality, compute_backbone_rmsd, run_tm_align


def test_rmsd_and_lddt_equal_biotite():
    metric, expected = ReconstructionQuality(), []
    generator = np.random.default_rng(0)
    for chain in read_sample_chains()[:3]:
        reference = chain.coords[:, :3]
        rotated = reference @ Rotation.random(rng=generator).as_matrix()
        predicted = (rotated + generator.normal(size=reference.shape)).astype(np.float32)
        metric.update(torch.from_numpy(predicted), torch.tensor(reference), [len(chain)])
        reference_points, predicted_points = reference.reshape(-1, 3), predicted.reshape(-1, 3)
        superimposed = structure.superimpose(reference_points, predicted_points).apply(predicted_points)
        atoms = structure.AtomArray(len(chain))
        atoms.coord, atoms.res_id = reference[:, 1], np.arange(len(chain))
        expected.append([structure.rmsd(reference_points, superimposed), structure.lddt(atoms, predicted[:, 1])])
    actual = metric.compute()
    assert [actual["rmsd"], actual["lddt"]] == pytest.approx(np.mean(expected, axis=0), rel=1e-4)


def test_rmsd_does_not_superimpose_a_mirror_image():
    backbone = torch.tensor(read_sample_chains()[0].coords[:, :3])
    assert compute_backbone_rmsd(-backbone, backbone) > 5


def test_tm_score_by_position_does_not_search_for_an_alignment():
    chain = read_sample_chains()[0]
    first, second = chain[:-20], chain[20:]
    assert run_tm_align(first, first, by_position=True)[0] == pytest.approx(1)
    assert run_tm_align(first, second, by_position=True)[0] < 0.4
    assert run_tm_align(first, second)[0] > 0.7
