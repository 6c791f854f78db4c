"""The values that components return."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

Latents = Float[Tensor, "residues code_width"]


class Quantized(NamedTuple):
    """Hold the output of a quantizer.

    Attributes:
        tokens: The index of each residue's code on the first level.
        vectors: The selected codes, with a gradient path to the latents.
        losses: Named means over the residues.
    """

    tokens: Int[Tensor, " residues"]
    vectors: Latents
    losses: dict[str, Tensor]


class Decoded(NamedTuple):
    """Hold the output of a decoder.

    Attributes:
        backbone: N, CA and C in Å, or None if the decoder does not reconstruct a backbone.
        states: The last hidden states, which the training heads read.
        extras: Further predictions that the decoder's losses read.
        latents: The encoder's output. The autoencoder sets it before the losses are computed.
    """

    backbone: Float[Tensor, "residues 3 3"] | None
    states: Float[Tensor, "residues width"]
    extras: Mapping[str, Tensor] | None = None
    latents: Latents | None = None


class Loss(NamedTuple):
    """Hold a sum and its number of terms, so that a mean over many batches does not depend on their sizes."""

    total: Tensor
    term_count: Tensor

    @property
    def mean(self) -> Tensor:
        """Return the mean of the terms, or 0 if there are none."""
        return self.total / self.term_count.clamp(min=1)


def sum_masked_loss(terms: Float[Tensor, "*shape"], mask: Bool[Tensor, "*shape"]) -> Loss:
    """Return the sum and the count of the `terms` where `mask` is true. Both tensors have the same shape."""
    return Loss(torch.where(mask, terms.float(), 0).sum(), mask.sum())


def pool_losses(losses: Iterable[Loss]) -> Loss:
    """Return the loss of all terms of `losses` together."""
    totals, term_counts = zip(*losses, strict=True)
    return Loss(torch.stack(totals).sum(), torch.stack(term_counts).sum())
