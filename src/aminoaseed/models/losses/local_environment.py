"""Losses that ask one residue's token to describe that residue's environment."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.batch import AMINO_ACID_CLASSES, Batch
from aminoaseed.models.features import residue_features
from aminoaseed.models.features.residue_features import ResidueGeometry, compute_gaussian
from aminoaseed.models.layers.basic import Linear, disable_autocast
from aminoaseed.models.outputs import Decoded, Loss

_TARGET_WIDTHS = {"shape": 26, "burial": 12, "mobility": 7, "contacts": 20}
LOCAL_ENVIRONMENT_LOSS_NAMES = ("inverse_folding", "composition", *_TARGET_WIDTHS)
_SEPARATION_BIN_EDGES = (5, 12, 24, 48, 10**9)
_CONTACT_RADIUS = 4.0
_SPRING_RADIUS = 5.0
_REGION_RADIUS = 7.0

PairValues = Float[Tensor, "chains residues residues"]


class LocalEnvironmentLoss(nn.Module):
    """Score predictions from decoder states of `width` against each residue's environment.

    The residue's amino acid and its neighbors' composition are scored by cross-entropy. Standardized measures of
    shape, burial, mobility and contacts are scored by the Huber loss.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        target_count = sum(_TARGET_WIDTHS.values())
        self.head = Linear(width, 2 * AMINO_ACID_CLASSES + target_count)
        self.scales = nn.BatchNorm1d(target_count, momentum=None, affine=False)

    def forward(self, decoded: Decoded, batch: Batch) -> dict[str, Loss]:
        """Return the named losses of `decoded` against the chains of `batch`, which has no padding."""
        outputs = self.head(decoded.states).float()
        amino_acid_logits, composition_logits, predictions = outputs.tensor_split(
            [AMINO_ACID_CLASSES, 2 * AMINO_ACID_CLASSES], dim=1
        )
        with disable_autocast(outputs):
            with torch.no_grad():
                composition, targets = _compute_targets(batch)
                if self.training and len(targets) > 1:
                    self.scales(targets)  # Updates the running mean and variance.
                targets = F.batch_norm(targets, self.scales.running_mean, self.scales.running_var)
            totals = {
                "inverse_folding": F.cross_entropy(amino_acid_logits, batch.amino_acids, reduction="sum"),
                "composition": F.cross_entropy(composition_logits, composition, reduction="sum"),
            }
            errors = F.huber_loss(predictions, targets, reduction="none", delta=2.0).sum(0)
            for name, group_errors in zip(_TARGET_WIDTHS, errors.split(list(_TARGET_WIDTHS.values())), strict=True):
                totals[name] = 2 * group_errors.mean()
        residue_count = batch.layout.mask.sum()
        return {name: Loss(total, residue_count) for name, total in totals.items()}


def _compute_targets(batch: Batch) -> tuple[Float[Tensor, "residues classes"], Float[Tensor, "residues targets"]]:
    """Return the amino-acid composition of each residue's neighbors, and the targets in `_TARGET_WIDTHS`."""
    geometry = residue_features.build_residue_geometry(batch)
    shape = _compute_shape_targets(geometry)
    burial = residue_features.compute_burial_features(geometry)[:, :8]
    chain_position = residue_features.compute_global_features(geometry)[:, [0, 1, 6]]

    # The distance to residue i + 3 tells a helix from a strand.
    secondary_structure = torch.stack([shape[:, -1] < -1.5, shape[:, -1] > 1.8], 1).float()
    chain_directions = F.normalize(geometry.atoms[:, 2] - geometry.atoms[:, 0], dim=1)
    one_hot = F.one_hot(batch.amino_acids, AMINO_ACID_CLASSES).float()
    features = torch.cat([geometry.cb, chain_directions, secondary_structure, burial[:, 4:], one_hot], 1)
    # A GPU pays for each call, and a CPU for each padded value.
    groups = [(length,) for length in batch.lengths] if features.is_cpu else [batch.lengths]
    feature_groups = features.split([sum(lengths) for lengths in groups])
    results = [compute_pair_targets(*group) for group in zip(feature_groups, groups, strict=True)]
    composition, pockets, mobility_and_contacts = map(torch.cat, zip(*results, strict=True))
    return composition, torch.cat([shape, burial, pockets, chain_position, mobility_and_contacts], 1)


def _compute_shape_targets(geometry: ResidueGeometry) -> Float[Tensor, "residues 26"]:
    """Return psi and phi of residues i - 2 to i + 2, with i twice, and the CA distances to i - 3 and i + 3."""
    psi_phi = residue_features.compute_torsion_features(geometry)[:, [0, 1, 4, 5]]
    targets = [geometry.shift_along_bonds(psi_phi, offset) for offset in (-2, -1, 0, 0, 1, 2)]
    homogeneous_ca = F.pad(geometry.ca, (0, 1), value=1)
    for offset in (-3, 3):
        other_ca, is_present = geometry.shift_along_bonds(homogeneous_ca, offset).tensor_split([3], dim=1)
        distances = (other_ca - geometry.ca).norm(dim=1, keepdim=True)
        targets.append((distances - 7.5) * is_present)
    return torch.cat(targets, 1)


def compute_pair_targets(features: Float[Tensor, "residues n"], lengths: Sequence[int]) -> tuple[Tensor, ...]:
    """Compute the targets that depend on all residue pairs of a chain.

    Args:
        features: For each residue, CB (3), the chain direction (3), helix and strand flags (2), pocket scores (4)
            and the one-hot amino acid.
        lengths: The residue count of each chain. The chains are padded to one length and computed together.

    Returns:
        For each residue: its neighbors' composition, their mean pocket scores, and 4 mobility and 20 contact targets.
    """
    positions = torch.arange(max(lengths), device=features.device)
    mask = positions < features.new_tensor(lengths)[:, None]
    rows = mask.nonzero(as_tuple=True)
    padded = features.new_zeros(*mask.shape, features.shape[1]).index_put_(rows, features)
    cb, chain_directions, secondary_structure, pockets, one_hot = padded.tensor_split([3, 6, 8, 12], dim=2)

    squared_distances = torch.cdist(cb, cb).square()
    contacts = compute_gaussian(squared_distances, _CONTACT_RADIUS) * mask[:, None]
    contacts.diagonal(dim1=1, dim2=2).fill_(1e-6)
    region_weights = compute_gaussian(squared_distances, _REGION_RADIUS) * mask[:, None]
    region_weights = region_weights / region_weights.sum(2, keepdim=True)

    separations = positions - positions[:, None]
    contact_counts = []
    for signed_separations in (separations, -separations):
        for lower, upper in pairwise(_SEPARATION_BIN_EDGES):
            is_in_bin = (lower <= signed_separations) & (signed_separations < upper)
            contact_counts.append((contacts * is_in_bin).sum(2))
    distant_contacts = contacts * (separations.abs() >= _SEPARATION_BIN_EDGES[0])
    strand_directions = chain_directions * secondary_structure[..., 1:]
    alignments = distant_contacts * (strand_directions @ strand_directions.mT)
    strand_pairing = torch.stack([alignments.clamp(min=0).sum(2), alignments.clamp(max=0).sum(2)], 2)
    fold_features = torch.cat([secondary_structure, strand_pairing], 2)
    targets = [
        _compute_mobility_targets(squared_distances, mask),
        torch.stack(contact_counts, 2).log1p(),
        strand_pairing,
        distant_contacts @ secondary_structure,
        region_weights @ fold_features,
        _average_padded_chains(fold_features, mask).expand_as(fold_features),
    ]
    composition = contacts @ one_hot / contacts.sum(2, keepdim=True)
    return composition[rows], (region_weights @ pockets)[rows], torch.cat(targets, 2)[rows]


def _compute_mobility_targets(squared_distances: PairValues, mask: Bool[Tensor, "chains residues"]) -> Tensor:
    """Return the log fluctuation in a Gaussian network model, then it and two packing measures standardized."""
    springs = compute_gaussian(squared_distances, _SPRING_RADIUS) * mask[:, None]
    pair_mask = mask[:, None] & mask[..., None]
    lengths = mask.sum(1)[:, None, None]
    stiffness = torch.diag_embed(springs.sum(2) + 0.01) + (1 / lengths - springs) * pair_mask
    cholesky_factor = torch.linalg.cholesky_ex(stiffness).L
    identity = torch.eye(mask.shape[1], device=mask.device)
    log_fluctuations = torch.linalg.solve_triangular(cholesky_factor, identity, upper=False).square().sum(1).log()
    packing = (mask[:, None] / (squared_distances + 16)).sum(2)
    measures = torch.stack([log_fluctuations, packing, -1 / packing], 2)
    measures = measures - _average_padded_chains(measures, mask)
    measures = measures / (_average_padded_chains(measures.square(), mask).sqrt() + 1e-3)
    return torch.cat([log_fluctuations[..., None], measures], 2)


def _average_padded_chains(values: Float[Tensor, "chains residues n"], mask: Tensor) -> Float[Tensor, "chains 1 n"]:
    return values.masked_fill(~mask[..., None], 0).sum(1, keepdim=True) / mask.sum(1)[:, None, None]
