"""Features of each residue's environment that are invariant to rotation and translation.

They read only N, CA and C in chain order, and are differentiable in those coordinates. The constants in this module
decide the tokens of stored tokenizers without being part of their `tokenizer_id`, so they must never change.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F

from aminoaseed.models.acceleration.compilation import compilable
from aminoaseed.models.batch import Batch
from aminoaseed.models.features.neighbors import find_neighbors
from aminoaseed.models.layers.basic import get_constant, multiply_small_matrices
from aminoaseed.models.layout import ChainLayout
from aminoaseed.structures.geometry import (
    compute_carbonyl_oxygens,
    compute_residue_rotations,
    compute_virtual_cb,
    find_peptide_bonds,
    normalize_vectors,
)

TORSION_FEATURE_COUNT = 8
BURIAL_FEATURE_COUNT = 28
GLOBAL_FEATURE_COUNT = 7
EDGE_FEATURE_COUNT = 80
BURIAL_NEIGHBOR_COUNT = 128

_MAX_ONE_HOT_OFFSET = 4
_BURIAL_RADII = (4.0, 6.0, 9.0, 14.0)
_TYPICAL_LOG_DENSITIES = (1.7, 2.7, 3.5, 4.0)
_PROBE_DISTANCE = 6.5
_CLASH_RADIUS = 2.8
_ENCLOSURE_RADIUS = 8.0
_CUBE_CORNERS = tuple((x, y, z) for x in (-1.0, 1.0) for y in (-1.0, 1.0) for z in (-1.0, 1.0))
_PROBE_DIRECTIONS = (*_CUBE_CORNERS, (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))
_ABSENT_COORDINATE = 1e3
_CPU_CHUNK_SIZE = 256
_GPU_CHUNK_SIZE = 1 << 16


class ResidueGeometry(NamedTuple):
    """Hold the quantities that all features are computed from.

    Attributes:
        atoms: N, CA, C and the ideal O and CB, relative to the centroid of the chain's CA atoms.
        rotations: The frame of each residue.
        layout: The chain boundaries.
        is_bonded: Whether a peptide bond leads to the next row.
        sequence_index: Increases by 1 across each peptide bond, and by 9 across each break or chain boundary.
        neighbors: The result of `find_neighbors`.
    """

    atoms: Float[Tensor, "residues 5 3"]
    rotations: Float[Tensor, "residues 3 3"]
    layout: ChainLayout
    is_bonded: Bool[Tensor, " residues"]
    sequence_index: Int[Tensor, " residues"]
    neighbors: Int[Tensor, "residues neighbors"]

    @property
    def ca(self) -> Float[Tensor, "residues 3"]:
        """Return the CA coordinates."""
        return self.atoms[:, 1]

    @property
    def cb(self) -> Float[Tensor, "residues 3"]:
        """Return the ideal CB coordinates."""
        return self.atoms[:, 4]

    def list_chunks(self) -> list[slice]:
        """Return slices that cover all rows. On a CPU, the neighbors of one slice fit the processor's cache."""
        chunk_size = _CPU_CHUNK_SIZE if self.atoms.is_cpu else _GPU_CHUNK_SIZE
        return [slice(start, start + chunk_size) for start in range(0, len(self.atoms), chunk_size)]

    def shift_along_bonds(self, values: Float[Tensor, "residues n"], offset: int) -> Float[Tensor, "residues n"]:
        """Return the row of `values` that is `offset` residues further on, or zeros beyond a break or an end."""
        is_connected = self.sequence_index.roll(-offset) - self.sequence_index == offset
        return values.roll(-offset, 0) * is_connected[:, None]


def build_residue_geometry(batch: Batch, neighbor_count: int = BURIAL_NEIGHBOR_COUNT) -> ResidueGeometry:
    """Compute the atoms, frames and `neighbor_count` nearest neighbors of each residue in `batch`."""
    layout = batch.layout
    centroids = layout.average_by_chain(batch.backbone[:, 1])
    backbone = batch.backbone - centroids[layout.chain_index, None]
    is_bonded = find_peptide_bonds(backbone) & layout.has_offset(1)
    ideal_atoms = torch.stack([compute_carbonyl_oxygens(backbone, is_bonded), compute_virtual_cb(backbone)], 1)
    increments = 1 + 2 * _MAX_ONE_HOT_OFFSET * ~is_bonded
    return ResidueGeometry(
        atoms=torch.cat([backbone, ideal_atoms], 1),
        rotations=compute_residue_rotations(backbone),
        layout=layout,
        is_bonded=is_bonded,
        sequence_index=increments.roll(1).cumsum(0),
        neighbors=find_neighbors(batch, neighbor_count),
    )


def compute_torsion_features(geometry: ResidueGeometry) -> Float[Tensor, "residues 8"]:
    """Return the cosine and sine of psi, omega and phi, the scaled cosine of the angle at CA, and `is_bonded`."""
    atoms = geometry.atoms[:, :3].flatten(0, 1)
    bonds = normalize_vectors(atoms.roll(-1, 0) - atoms)
    next_bonds = bonds.roll(-1, 0)
    normals = normalize_vectors(torch.linalg.cross(bonds, next_bonds))
    next_normals = normals.roll(-1, 0)
    products = torch.stack([normals * next_normals, torch.linalg.cross(normals, next_normals) * next_bonds], 1)
    # Each row now holds psi and omega of its own residue, and phi of the next.
    torsions = products.sum(2).reshape(-1, 6) * geometry.is_bonded[:, None]
    psi_omega = torsions[:, :4]
    phi = torsions[:, 4:].roll(1, 0)
    angle_cosine = (bonds[0::3] * bonds[1::3]).sum(1, keepdim=True)
    return torch.cat([psi_omega, phi, 10 * (angle_cosine - 0.36), geometry.is_bonded[:, None]], 1)


def compute_burial_features(geometry: ResidueGeometry) -> Float[Tensor, "residues 28"]:
    """Compute how buried each residue of `geometry` is.

    Returns:
        `[residue_count, 28]`: log neighbor density at 4 radii, 4 pocket scores, the neighbor centroid at 2 radii,
        and free volume in 14 directions.
    """
    chunks = [
        _compute_chunk_burial(geometry.cb, geometry.ca[rows], geometry.rotations[rows], geometry.neighbors[rows])
        for rows in geometry.list_chunks()
    ]
    return torch.cat(chunks)


@compilable
def _compute_chunk_burial(all_cb: Tensor, ca: Tensor, rotations: Tensor, neighbors: Tensor) -> Tensor:
    neighbor_cb = F.embedding(neighbors.clamp(min=0), all_cb)
    local_cb = multiply_small_matrices(neighbor_cb - ca[:, None], rotations)
    local_cb = local_cb.masked_fill(neighbors[..., None] < 0, _ABSENT_COORDINATE)
    squared_distances = local_cb.square().sum(2)[:, None]
    radii = get_constant(_BURIAL_RADII, local_cb)[:, None]
    weights = compute_gaussian(squared_distances, radii)
    densities = weights.sum(2)
    centroids = (weights[:, 1::2] @ local_cb) / (densities[:, 1::2, None] * radii[1::2]) * 3

    probes = _PROBE_DISTANCE * normalize_vectors(get_constant(_PROBE_DIRECTIONS, local_cb))
    squared_probe_distances = squared_distances + _PROBE_DISTANCE**2 - multiply_small_matrices(2 * probes, local_cb.mT)
    free_volume = (-compute_gaussian(squared_probe_distances, _CLASH_RADIUS).sum(2)).exp()
    enclosure = compute_gaussian(squared_probe_distances, _ENCLOSURE_RADIUS).sum(2) / 20
    # A pocket is free volume with a high enclosure.
    enclosed_volume = free_volume * enclosure.square()
    pocket_scores = [
        enclosed_volume.amax(1),
        2 * enclosed_volume.mean(1),
        (free_volume * enclosure).sum(1) / free_volume.sum(1),
        3 * free_volume.mean(1),
    ]
    features = [
        2.5 * (densities.log() - get_constant(_TYPICAL_LOG_DENSITIES, densities)),
        3 * torch.stack(pocket_scores, 1) - 2,
        centroids.flatten(1),
        3 * free_volume - 1,
    ]
    return torch.cat(features, 1)


def compute_global_features(geometry: ResidueGeometry) -> Float[Tensor, "residues 7"]:
    """Compute the features of `geometry` that depend on the whole chain.

    Returns:
        `[residue_count, 7]`: three measures of the distance from the chain's centroid, the direction from it in
        the residue's frame, and the log radius of gyration.
    """
    layout = geometry.layout
    squared_distances = geometry.ca.square().sum(1, keepdim=True)
    gyration_radii = (layout.average_by_chain(squared_distances)[layout.chain_index] + 1).sqrt()
    distances = (squared_distances + 1).sqrt()
    features = [
        3 * (distances / gyration_radii - 1),
        2 * (distances.log() - 2.7),
        3 * (distances / gyration_radii).log(),
        (geometry.ca[:, None] @ geometry.rotations)[:, 0] / distances,
        3 * (gyration_radii.log() - 2.8),
    ]
    return torch.cat(features, 1)


def compute_edge_features(
    geometry: ResidueGeometry, rows: slice, neighbors: Int[Tensor, "rows neighbors"]
) -> Float[Tensor, "rows neighbors 80"]:
    """Describe neighbors in the frame of a residue.

    Args:
        geometry: All residues of the batch.
        rows: The residues to compute features for.
        neighbors: `[row_count, neighbor_count]` rows of `geometry`, none of which is -1.

    Returns:
        `[row_count, neighbor_count, 80]`: two encodings of the 25 atom distances, the neighbor's atoms and
        direction, and its offset along the chain.
    """
    offsets = geometry.sequence_index[neighbors] - geometry.sequence_index[rows, None]
    neighbor_atoms = F.embedding(neighbors, geometry.atoms.flatten(1))
    return _compute_chunk_edges(geometry.atoms[rows], geometry.rotations[rows], neighbor_atoms, offsets[..., None])


@compilable
def _compute_chunk_edges(center_atoms: Tensor, rotations: Tensor, neighbor_atoms: Tensor, offsets: Tensor) -> Tensor:
    row_count, neighbor_count = offsets.shape[:2]
    origins = center_atoms[:, 1:2]
    center_atoms = multiply_small_matrices(center_atoms - origins, rotations)
    neighbor_atoms = multiply_small_matrices(neighbor_atoms.view(row_count, -1, 3) - origins, rotations)
    squared_norms = neighbor_atoms.square().sum(2, keepdim=True) + center_atoms.square().sum(2)[:, None]
    squared_distances = squared_norms - multiply_small_matrices(2 * neighbor_atoms, center_atoms.mT)
    squared_distances = squared_distances.view(row_count, neighbor_count, 25).clamp(min=0)

    neighbor_atoms = neighbor_atoms.view(row_count, neighbor_count, 5, 3)
    neighbor_ca = neighbor_atoms[:, :, 1]
    other_atoms = torch.cat([neighbor_atoms[:, :, :1], neighbor_atoms[:, :, 2:]], 2)
    log_offsets = offsets.abs().log1p() / 2
    features = [
        4 * compute_gaussian(squared_distances, 3.0),
        (squared_distances + 1).sqrt() / 4 - 2,
        neighbor_ca / 5,
        (other_atoms - neighbor_ca[:, :, None]).flatten(2),
        neighbor_ca * (neighbor_ca.square().sum(2, keepdim=True) + 1).rsqrt(),
        offsets == torch.arange(-_MAX_ONE_HOT_OFFSET, _MAX_ONE_HOT_OFFSET + 1, device=offsets.device),
        offsets.sign(),
        log_offsets,
        log_offsets * offsets.sign(),
    ]
    return torch.cat([feature.float() for feature in features], 2)


def compute_gaussian(squared_distances: Tensor, radius: Tensor | float) -> Tensor:
    """Return `exp(-squared_distances / (2 * radius**2))`."""
    # The exponent is clamped because an exponential that underflows is many times slower.
    return (squared_distances * (-0.5 / radius**2)).clamp_(min=-30).exp_()
