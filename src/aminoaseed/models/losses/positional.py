"""Losses between a predicted and a true backbone that are in the same coordinate frame."""

from jaxtyping import Float
from torch import Tensor

from aminoaseed.models.batch import Batch
from aminoaseed.models.features.positional import compute_peptide_distances
from aminoaseed.models.outputs import Loss, sum_masked_loss
from aminoaseed.structures.geometry import Backbone, find_peptide_bonds

POSITIONAL_LOSS_NAMES = ("coordinates", "chain_rmsd", "peptide", "estimate", "coarse")
_BOND_DISTANCE_COUNT = 4


def compute_positional_losses(
    predicted: Backbone, estimate: Backbone, coarse_ca: Float[Tensor, "residues 3"], batch: Batch
) -> dict[str, Loss]:
    """Score the three stages of `PositionalDecoder`. Call it with autocast disabled.

    Args:
        predicted: `[residue_count, 3, 3]` final coordinates of N, CA and C.
        estimate: The same before refinement.
        coarse_ca: `[residue_count, 3]` CA coordinates before the phase correction.
        batch: The true chains, in the frame of the predictions.

    Returns:
        `coordinates`, `estimate` and `coarse`: the mean of `log(1 + error in Å)` at each stage. `chain_rmsd`: the
        logarithm of each chain's RMSD, which penalizes single large errors. `peptide`: the error of the distances
        across each peptide bond.
    """
    layout = batch.layout
    true = batch.backbone
    squared_errors = (predicted - true).square().sum(2)
    chain_rmsds = (layout.average_by_chain(squared_errors.mean(1)) + 1e-4).sqrt()
    chain_mask = layout.mask[layout.offsets[:-1].long()]

    distance_errors = compute_peptide_distances(predicted) - compute_peptide_distances(true)
    peptide_errors = distance_errors[:, :_BOND_DISTANCE_COUNT].abs().log1p().mean(1)
    is_bonded = find_peptide_bonds(true) & layout.has_offset(1) & layout.mask

    estimate_errors = _compute_log_errors((estimate - true).square().sum(2), 0.1)
    coarse_errors = _compute_log_errors((coarse_ca - true[:, 1]).square().sum(1), 1.0)
    return {
        "coordinates": sum_masked_loss(_compute_log_errors(squared_errors, 0.1).mean(1), layout.mask),
        "chain_rmsd": sum_masked_loss(chain_rmsds.log1p(), chain_mask),
        "peptide": sum_masked_loss(peptide_errors, is_bonded),
        "estimate": sum_masked_loss(estimate_errors.mean(1), layout.mask),
        "coarse": sum_masked_loss(coarse_errors, layout.mask),
    }


def _compute_log_errors(squared_errors: Tensor, tolerance: float) -> Tensor:
    """Return `log(1 + error)`, smoothed so that the gradient vanishes for errors below `tolerance` Å."""
    return (squared_errors + tolerance**2).sqrt().log1p()
