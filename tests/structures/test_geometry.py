import numpy as np
import torch
from scipy.spatial.distance import cdist

from aminoaseed.structures import geometry
from aminoaseed.structures.neighbors import find_nearest_residues


def test_frames_place_the_ideal_backbone_on_real_atoms(chain):
    backbone = torch.from_numpy(chain.coords[:, :3])
    rotations = geometry.compute_residue_rotations(backbone)
    placed = geometry.rotate_vectors(rotations[:, None], torch.tensor(geometry.IDEAL_BACKBONE)) + backbone[:, 1:2]
    assert (placed - backbone).norm(dim=-1).mean() < 0.1


def test_carbonyl_oxygens_match_real_atoms(chain):
    oxygens = geometry.compute_carbonyl_oxygens(torch.from_numpy(chain.coords[:, :3])).numpy()
    assert np.linalg.norm(oxygens - chain.coords[:, 3], axis=1)[:-1].mean() < 0.1


def test_peptide_bonds_stop_at_breaks(chain):
    backbone = torch.from_numpy(chain[[0, 1, 9, 10]].coords[:, :3])
    assert geometry.find_peptide_bonds(backbone).tolist() == [True, False, True, False]


def test_neighbor_search_matches_sorted_distances(chain):
    ca = chain.coords[:, 1]
    expected = np.argsort(cdist(ca, ca), axis=1)[:, :8]
    assert find_nearest_residues(ca, 8).tolist() == expected.tolist()
    assert find_nearest_residues(ca[:2], 3).tolist() == [[0, 1, -1], [1, 0, -1]]
