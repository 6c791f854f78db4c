"""A decoder that reads each residue's code alone, so that one token must describe the residue's environment."""

from torch import nn

from aminoaseed.models.config import DecoderConfig, ModelConfig
from aminoaseed.models.layers.basic import FeedForward, Linear
from aminoaseed.models.layout import ChainLayout
from aminoaseed.models.losses.local_environment import LOCAL_ENVIRONMENT_LOSS_NAMES, LocalEnvironmentLoss
from aminoaseed.models.parts import Decoded, Decoder, Latents


class ResidueDecoder(Decoder):
    """Apply `config.blocks` feed-forward layers to each code, for `LocalEnvironmentLoss`."""

    loss_names = LOCAL_ENVIRONMENT_LOSS_NAMES
    reconstructs_backbone = False

    def __init__(self, config: DecoderConfig, code_width: int) -> None:
        super().__init__(config, code_width)
        self.from_code = Linear(code_width, config.width)
        self.blocks = nn.ModuleList(FeedForward(config.width, config.width, bias=True) for _ in range(config.blocks))
        self.norm = nn.LayerNorm(config.width)

    def decode(self, vectors: Latents, layout: ChainLayout) -> Decoded:
        """Return the `[residue_count, width]` states of the code `vectors`, and no backbone."""
        states = self.from_code(vectors).float()
        for block in self.blocks:
            states = states + block(states)
        return Decoded(None, self.norm(states))

    def build_loss_module(self, config: ModelConfig) -> nn.Module:
        """Build the head that predicts each residue's environment."""
        return LocalEnvironmentLoss(config.decoder.width)
