"""Self-supervised losses that ask one residue's vector to describe that residue and its neighbors.

The targets come from the coordinates without noise, and none depends on the whole chain.
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.batch import AMINO_ACID_CLASSES, Batch
from aminoaseed.models.features import residue_features
from aminoaseed.models.features.residue_features import ResidueGeometry, compute_gaussian
from aminoaseed.models.layers.basic import Linear, disable_autocast
from aminoaseed.models.layout import ChainLayout
from aminoaseed.models.outputs import Decoded, Loss, sum_masked_loss

_TARGET_WIDTHS = {"torsions": 28, "density": 16, "pockets": 8, "contacts": 16, "termini": 4}
NEIGHBORHOOD_LOSS_NAMES = ("inverse_folding", "composition", *_TARGET_WIDTHS, "chain_identity")
_NEIGHBOR_COUNT = 24
_NEIGHBOR_RADIUS = 4.5
_TORSION_OFFSETS = (-2, -1, 0, 0, 1, 2)
_WINDOW_OFFSETS = (-3, -2, -1, 1, 2, 3)
_TERMINUS_OFFSETS = (1, 3, 6, 12)
_MIN_CONTACT_SEPARATION = 5
_IDENTITY_WIDTH = 64
_IDENTITY_SCALE = 8.0


class NeighborhoodLoss(nn.Module):
    """Score predictions from decoder states of `width` against each residue's neighborhood."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self._output_widths = [AMINO_ACID_CLASSES, AMINO_ACID_CLASSES, _IDENTITY_WIDTH, *_TARGET_WIDTHS.values()]
        self.head = Linear(width, sum(self._output_widths))

    def forward(self, decoded: Decoded, batch: Batch) -> dict[str, Loss]:
        """Return the named losses of `decoded` against the chains of `batch`."""
        outputs = self.head(decoded.states).float().split(self._output_widths, dim=1)
        amino_acid_logits, composition_logits, identities, *predictions = outputs
        with disable_autocast(identities):
            with torch.no_grad():
                composition, targets = compute_neighborhood_targets(batch)
            terms = {
                "inverse_folding": F.cross_entropy(amino_acid_logits, batch.amino_acids, reduction="none"),
                "composition": F.cross_entropy(composition_logits, composition, reduction="none"),
                "chain_identity": _compute_identity_terms(identities, batch.layout),
            }
            for name, prediction in zip(_TARGET_WIDTHS, predictions, strict=True):
                terms[name] = 2 * F.huber_loss(prediction, targets[name], reduction="none", delta=2.0).mean(1)
        return {name: sum_masked_loss(values, batch.layout.mask) for name, values in terms.items()}


def compute_neighborhood_targets(batch: Batch) -> tuple[Float[Tensor, "residues classes"], dict[str, Tensor]]:
    """Describe each residue of `batch`, and average each description over the residue's neighbors.

    Returns:
        The `[residue_count, 33]` amino-acid composition of the spatial neighbors, and the regression targets by
        name, each with a standard deviation near 1.
    """
    geometry = residue_features.build_residue_geometry(batch)
    rows = geometry.neighbors[:, 1 : 1 + _NEIGHBOR_COUNT]
    is_present = rows >= 0
    rows = torch.where(is_present, rows, geometry.neighbors[:, :1])
    squared_distances = (geometry.cb[rows] - geometry.cb[:, None]).square().sum(2)
    proximities = compute_gaussian(squared_distances, _NEIGHBOR_RADIUS) * is_present + 1e-6
    weights = proximities / proximities.sum(1, keepdim=True)

    def average_over_neighbors(values: Tensor) -> Tensor:
        return (weights[..., None] * values[rows]).sum(1)

    torsions = 1.6 * residue_features.compute_torsion_features(geometry)
    psi_phi = torch.cat([torsions[:, 0:2], torsions[:, 4:6]], 1)
    density, pockets = residue_features.compute_burial_features(geometry)[:, :8].chunk(2, dim=1)
    density = 2 * density
    neighbor_density = average_over_neighbors(density)
    contacts = _compute_contact_features(geometry, rows, proximities)
    descriptions = {
        "torsions": [
            *(geometry.shift_along_bonds(psi_phi, offset) for offset in _TORSION_OFFSETS),
            average_over_neighbors(psi_phi),
        ],
        "density": [
            density,
            neighbor_density,
            average_over_neighbors(neighbor_density),
            _average_along_chain(density, geometry),
        ],
        "pockets": [pockets, average_over_neighbors(pockets)],
        "contacts": [contacts, average_over_neighbors(contacts)],
        "termini": [_compute_terminus_features(geometry)],
    }
    amino_acid_classes = torch.arange(AMINO_ACID_CLASSES, device=rows.device)
    composition = average_over_neighbors((batch.amino_acids[:, None] == amino_acid_classes).float())
    return composition, {name: torch.cat(parts, 1) for name, parts in descriptions.items()}


def _average_along_chain(values: Float[Tensor, "residues n"], geometry: ResidueGeometry) -> Tensor:
    homogeneous = F.pad(values, (0, 1), value=1)
    sums = homogeneous
    for offset in _WINDOW_OFFSETS:
        sums = sums + geometry.shift_along_bonds(homogeneous, offset)
    return sums[:, :-1] / sums[:, -1:]


def _compute_contact_features(
    geometry: ResidueGeometry, rows: Tensor, proximities: Float[Tensor, "residues neighbors"]
) -> Float[Tensor, "residues 8"]:
    """Return the log number of contacts by sequence separation, and by parallel or antiparallel direction."""
    separations = geometry.sequence_index[rows] - geometry.sequence_index[:, None]
    directions = F.normalize(geometry.atoms[:, 2] - geometry.atoms[:, 0], dim=1)
    cosines = (directions[rows] * directions[:, None]).sum(2)
    is_distant = separations.abs() >= _MIN_CONTACT_SEPARATION
    selections = [is_distant * cosines.clamp(min=0).square(), is_distant * cosines.clamp(max=0).square()]
    for signed_separations in (separations, -separations):
        for lower, upper in ((_MIN_CONTACT_SEPARATION, 16), (16, 48), (48, 10**9)):
            selections.append(((lower <= signed_separations) & (signed_separations < upper)).float())
    return 3 * (torch.stack(selections, 2) * proximities[..., None]).sum(1).log1p() - 1


def _compute_terminus_features(geometry: ResidueGeometry) -> Float[Tensor, "residues 4"]:
    """Return whether a break or an end of the chain lies within 1, 3, 6 and 12 residues."""
    ones = torch.ones_like(geometry.ca[:, :1])
    features = []
    for offset in _TERMINUS_OFFSETS:
        is_interior = geometry.shift_along_bonds(ones, offset) * geometry.shift_along_bonds(ones, -offset)
        features.append(4 * (1 - is_interior))
    return torch.cat(features, 1)


def _compute_identity_terms(vectors: Float[Tensor, "residues n"], layout: ChainLayout) -> Float[Tensor, " residues"]:
    """Return the cross-entropy of finding each residue's chain in the batch, from the other half of each chain."""
    is_second_half = 2 * layout.position >= layout.chain_lengths[layout.chain_index]
    vectors = F.normalize(vectors, dim=1)
    first_halves = F.normalize(layout.sum_by_chain(vectors * ~is_second_half[:, None]), dim=1)
    second_halves = F.normalize(layout.sum_by_chain(vectors * is_second_half[:, None]), dim=1)
    cosines = torch.where(is_second_half[:, None], vectors @ first_halves.T, vectors @ second_halves.T)
    is_padding = ~layout.mask[layout.offsets[:-1].long()]
    logits = (_IDENTITY_SCALE * cosines).masked_fill(is_padding, -1e4)
    return F.cross_entropy(logits, layout.chain_index, reduction="none")
