"""The base class of the decoders that `ReconstructionLoss` trains."""

from aminoaseed.models.config import DecoderConfig
from aminoaseed.models.losses.reconstruction import ALL_LOSS_NAMES, ReconstructionOptions
from aminoaseed.models.parts import Decoder


class BackboneDecoder(Decoder):
    """Reconstruct a backbone, and train on the losses that `model.decoder.options.losses` lists."""

    options_type = ReconstructionOptions
    loss_names = ALL_LOSS_NAMES

    @classmethod
    def get_loss_names(cls, config: DecoderConfig) -> tuple[str, ...]:
        """Return the losses that `config.options` selects."""
        return tuple(cls.parse_options(config).losses)
