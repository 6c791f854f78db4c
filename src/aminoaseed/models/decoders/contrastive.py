"""A training objective for search: each residue must identify the residue that it is aligned to in another chain."""

from dataclasses import dataclass

import torch
from torch.nn import functional as F

from aminoaseed.models.batch import Batch
from aminoaseed.models.layers.basic import disable_autocast
from aminoaseed.models.layout import ChainLayout
from aminoaseed.models.parts import Decoded, Decoder, Latents, Loss
from aminoaseed.utils.errors import InputError

ALIGNED_ROWS = "aligned_rows"
"""The key in `Batch.extras` of `[pair_count, 2]` rows: an anchor residue, and its aligned residue in another chain."""
LOGIT_SCALE = 8.0
"""The factor from the dot product of a latent vector and a code to a log-odds score in nats."""
_EXCLUDED_LOGIT = -1e4


@dataclass(frozen=True)
class ContrastiveOptions:
    """Declare that `ContrastiveDecoder` has no options."""


class ContrastiveDecoder(Decoder):
    """Score the latent vectors of anchors against the codes of other residues, as search does. It has no parameters.

    The `partner` loss is the cross-entropy of the aligned residue among those of its chain, which trains alignment.
    The `background` loss is that among the residues of all other chains, which makes scores comparable between chains.
    """

    options_type = ContrastiveOptions
    loss_names = ("partner", "background")
    reconstructs_backbone = False
    supports_static_shapes = True

    def decode(self, vectors: Latents, layout: ChainLayout) -> Decoded:
        """Return the `[residue_count, code_width]` code `vectors` as the states."""
        return Decoded(None, vectors)

    def compute_losses(self, decoded: Decoded, batch: Batch) -> dict[str, Loss]:
        """Return the `partner` and `background` losses over the aligned rows of `batch`."""
        if not batch.extras or ALIGNED_ROWS not in batch.extras or decoded.latents is None:
            # FLOPs are counted in evaluation mode on single chains.
            if not self.training:
                return {}
            raise InputError("model.decoder.target=contrastive needs aligned chains: set data.alignments=TABLE.csv")
        anchors, positives = batch.extras[ALIGNED_ROWS].unbind(1)
        chain_index = batch.layout.chain_index
        with disable_autocast(decoded.states):
            logits = (LOGIT_SCALE * decoded.latents[anchors]) @ decoded.states.T
        excluded_rows = {
            "partner": chain_index[positives, None] != chain_index,
            "background": (chain_index[anchors, None] == chain_index) | ~batch.layout.mask,
        }
        anchor_count = torch.ones_like(anchors).sum()
        losses = {}
        for name, is_excluded in excluded_rows.items():
            total = F.cross_entropy(logits.masked_fill(is_excluded, _EXCLUDED_LOGIT), positives, reduction="sum")
            losses[name] = Loss(total, anchor_count)
        return losses
