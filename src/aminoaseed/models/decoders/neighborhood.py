"""A shallow decoder that predicts each residue's neighborhood from that residue's vector alone."""

from torch import nn

from aminoaseed.models.config import ModelConfig
from aminoaseed.models.decoders.residue import ResidueDecoder
from aminoaseed.models.losses.neighborhood import NEIGHBORHOOD_LOSS_NAMES, NeighborhoodLoss


class NeighborhoodDecoder(ResidueDecoder):
    """Apply `config.blocks` feed-forward layers to each vector, for `NeighborhoodLoss`."""

    loss_names = NEIGHBORHOOD_LOSS_NAMES
    supports_static_shapes = True

    def build_loss_module(self, config: ModelConfig) -> nn.Module:
        """Build the heads that predict each residue's neighborhood."""
        return NeighborhoodLoss(config.decoder.width)
