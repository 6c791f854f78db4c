"""Codebook utilization, entropy and perplexity."""

import torch
from jaxtyping import Int, Shaped
from torch import Tensor
from torchmetrics import Metric


class CodebookUtilization(Metric):
    """Count tokens over all batches and ranks, so that the result depends on neither.

    Args:
        codebook_size: The number of codes.
    """

    full_state_update = False
    counts: Tensor

    def __init__(self, codebook_size: int) -> None:
        super().__init__()
        self.add_state("counts", torch.zeros(codebook_size, dtype=torch.int64), dist_reduce_fx="sum")

    def update(self, tokens: Int[Tensor, " residues"]) -> None:
        """Add `tokens` to the counts. Unlike `torch.bincount`, this does not synchronize with the device."""
        self.counts.index_add_(0, tokens, torch.ones_like(tokens, dtype=torch.int64))

    def compute(self) -> dict[str, Tensor]:
        """Return `compute_utilization` of the accumulated counts."""
        return compute_utilization(self.counts)


def compute_utilization(counts: Shaped[Tensor, "*resamples codes"]) -> dict[str, Tensor]:
    """Summarize token counts of shape `[..., codebook_size]`.

    Returns:
        Tensors of shape `[...]`: `utilization`, the fraction of codes that occur; `entropy` in nats; and
        `perplexity`, its exponential, from 1 to `codebook_size`.
    """
    probabilities = counts / counts.sum(-1, keepdim=True)
    entropy = torch.special.entr(probabilities).sum(-1)
    utilization = (counts > 0).to(entropy.dtype).mean(-1)
    return {"utilization": utilization, "perplexity": entropy.exp(), "entropy": entropy}
