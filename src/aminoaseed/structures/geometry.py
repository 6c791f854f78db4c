"""Residue frames and ideal atom positions, for torch tensors in Å.

Products are elementwise, because autocast would run a matrix product in half precision.
"""

import math

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from aminoaseed.structures.validation import MAX_PEPTIDE_BOND_LENGTH

Vectors = Float[Tensor, "*batch 3"]
Rotations = Float[Tensor, "*batch 3 3"]
Backbone = Float[Tensor, "residues 3 3"]
"""N, CA and C."""
IDEAL_BACKBONE = ((0.5256, 1.3612, 0.0), (0.0, 0.0, 0.0), (-1.5251, 0.0, 0.0))
"""N, CA and C in the frame of `compute_residue_rotations`."""


def normalize_vectors(vectors: Vectors) -> Vectors:
    """Scale `[*batch, 3]` `vectors` to unit length. A zero vector stays zero."""
    return vectors * (vectors.square().sum(-1, keepdim=True) + 1e-10).rsqrt()


def build_rotations(first_axis: Vectors, in_plane: Vectors) -> Rotations:
    """Build `[*batch, 3, 3]` rotations by Gram-Schmidt from two `[*batch, 3]` vectors. The columns are the axes."""
    e1 = normalize_vectors(first_axis)
    e2 = normalize_vectors(in_plane - e1 * (e1 * in_plane).sum(-1, keepdim=True))
    return torch.stack([e1, e2, torch.linalg.cross(e1, e2)], dim=-1)


def compute_residue_rotations(backbone: Backbone) -> Rotations:
    """Compute the `[residues, 3, 3]` frames of `backbone`: CA is the origin, C is on -x, and N is in the xy plane."""
    n, ca, c = backbone.unbind(1)
    return build_rotations(ca - c, n - ca)


def rotate_vectors(rotations: Rotations, vectors: Vectors) -> Vectors:
    """Multiply `[*batch, 3]` `vectors` by `[*batch, 3, 3]` `rotations`."""
    return (rotations * vectors.unsqueeze(-2)).sum(-1)


def compute_virtual_cb(backbone: Backbone) -> Vectors:
    """Compute the `[residues, 3]` CB positions of ideal L-amino acids on `backbone`."""
    length, angle, torsion = 1.522, 1.927, -2.143
    n, ca, c = backbone.unbind(1)
    bond_axis = normalize_vectors(n - ca)
    normal = normalize_vectors(torch.linalg.cross(n - c, bond_axis))
    radial_axis = math.cos(torsion) * torch.linalg.cross(normal, bond_axis) - math.sin(torsion) * normal
    return ca + length * (math.cos(angle) * bond_axis + math.sin(angle) * radial_axis)


def find_peptide_bonds(backbone: Backbone) -> Bool[Tensor, " residues"]:
    """Mark the residues of `backbone` that are bonded to the next one. The last residue never is."""
    is_bonded = (backbone[1:, 0] - backbone[:-1, 2]).norm(dim=1) < MAX_PEPTIDE_BOND_LENGTH
    return torch.cat([is_bonded, is_bonded.new_zeros(1)])


def compute_carbonyl_oxygens(backbone: Backbone, is_bonded: Bool[Tensor, " residues"] | None = None) -> Vectors:
    """Compute the `[residues, 3]` O positions in the plane of each peptide bond.

    Args:
        backbone: `[residues, 3, 3]`.
        is_bonded: The result of `find_peptide_bonds`, which is the default. Where it is False, the next N is assumed
            to be trans to the residue's own N.
    """
    n, ca, c = backbone.unbind(1)
    if is_bonded is None:
        is_bonded = find_peptide_bonds(backbone)
    toward_next_n = torch.where(is_bonded[:, None], n.roll(-1, 0) - c, ca - n)
    bisector = normalize_vectors(c - ca) - normalize_vectors(toward_next_n)
    return c + 1.231 * normalize_vectors(bisector)
