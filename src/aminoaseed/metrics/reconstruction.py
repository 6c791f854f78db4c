"""RMSD, lDDT and TM-score between decoded and reference chains."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor
from torchmetrics import Metric

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.geometry import Backbone
from aminoaseed.structures.superposition import compute_superposed_rmsd

_MIN_TM_ALIGN_LENGTH = 6
_LDDT_RADIUS = 15.0
_LDDT_THRESHOLDS = (0.5, 1.0, 2.0, 4.0)


def compute_backbone_rmsd(predicted: Backbone, reference: Backbone) -> float:
    """Return the RMSD in Å over N, CA and C after superposition. Both arguments are `[residue_count, 3, 3]`."""
    return compute_superposed_rmsd(predicted.flatten(0, 1), reference.flatten(0, 1))


def compute_ca_lddt(predicted: Float[Tensor, "residues 3"], reference: Float[Tensor, "residues 3"]) -> float:
    """Return the lDDT of CA coordinates, `[residue_count, 3]`, or 1 if no reference distance is under 15 Å."""
    reference_distances = torch.pdist(reference.cpu().double())
    predicted_distances = torch.pdist(predicted.cpu().double())
    errors = (predicted_distances - reference_distances)[reference_distances < _LDDT_RADIUS].abs()
    if len(errors) == 0:
        return 1.0
    is_preserved = errors[:, None] < errors.new_tensor(_LDDT_THRESHOLDS)
    return float(is_preserved.double().mean())


class ReconstructionQuality(Metric):
    """Average RMSD and lDDT over the chains of all batches and ranks."""

    full_state_update = False
    totals: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.add_state("totals", torch.zeros(3), dist_reduce_fx="sum")

    def update(self, predicted: Backbone, reference: Backbone, lengths: Sequence[int]) -> None:
        """Add concatenated chains, `[residue_count, 3, 3]`, whose residue counts are `lengths`."""
        predicted_chains = predicted.cpu().split(list(lengths))
        reference_chains = reference.cpu().split(list(lengths))
        batch_totals = torch.zeros(3)
        for predicted_chain, reference_chain in zip(predicted_chains, reference_chains, strict=True):
            rmsd = compute_backbone_rmsd(predicted_chain, reference_chain)
            lddt = compute_ca_lddt(predicted_chain[:, 1], reference_chain[:, 1])
            batch_totals += torch.tensor([rmsd, lddt, 1])
        self.totals += batch_totals.to(self.totals)

    def compute(self) -> dict[str, Tensor]:
        """Return the means `rmsd` and `lddt` and the count `chains`, or an empty dict if there was no chain."""
        rmsd_sum, lddt_sum, chain_count = self.totals.clone()
        if chain_count == 0:
            return {}
        return {"rmsd": rmsd_sum / chain_count, "lddt": lddt_sum / chain_count, "chains": chain_count}


def run_tm_align(first: Chain, second: Chain, by_position: bool = False) -> tuple[float, float]:
    """Align two chains with TM-align.

    Args:
        first: The first chain.
        second: The second chain.
        by_position: Pair the residues of equal index instead of searching for an alignment.

    Returns:
        The mean of the TM-scores normalized by each chain's length, and the RMSD of the aligned CA atoms. Both are
        NaN if a chain has fewer than 6 residues.
    """
    from tmtools import tm_align

    if min(len(first), len(second)) < _MIN_TM_ALIGN_LENGTH:
        return math.nan, math.nan
    first_ca = first.coords[:, 1].astype(float)
    second_ca = second.coords[:, 1].astype(float)
    alignment = [first.sequence, second.sequence] if by_position else None
    result = tm_align(first_ca, second_ca, first.sequence, second.sequence, alignment=alignment)
    return (result.tm_norm_chain1 + result.tm_norm_chain2) / 2, result.rmsd
