"""Residual codebooks whose first level also has a learned nonlinear embedding."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aminoaseed.models.config import QuantizerConfig
from aminoaseed.models.layers.basic import Linear
from aminoaseed.models.parts import Codebooks, Indices, Latents
from aminoaseed.models.quantizers.functional import pass_straight_through
from aminoaseed.models.quantizers.residual import ResidualOptions, ResidualQuantizer
from aminoaseed.utils.config import require_at_least


@dataclass(frozen=True)
class EmbeddedOptions(ResidualOptions):
    """Configure `EmbeddedResidualQuantizer`.

    Attributes:
        embedding_width: The size of the first level's embedding.
    """

    embedding_width: int = 224

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, self, "model.quantizer.options", "embedding_width")


class EmbeddedResidualQuantizer(ResidualQuantizer):
    """Append a learned embedding of the first level's code to the sum of a residue's codes.

    The decoder and users get the same vectors. Unlike a narrow code, the embedding stays informative when it is
    averaged over a chain.
    """

    options_type = EmbeddedOptions
    supports_static_shapes = True
    options: EmbeddedOptions

    def __init__(self, config: QuantizerConfig) -> None:
        super().__init__(config)
        width = self.options.embedding_width
        self.output_width = config.width + width
        self.embedding = nn.Sequential(Linear(config.width, width), nn.GELU(), Linear(width, width), nn.GELU())

    def vector_tables(self) -> Float[Tensor, "levels codes output_width"]:
        """Return each code, followed on the first level by its embedding. The first level is centered."""
        codebooks = self.codebooks()
        first_level = torch.cat([codebooks[0], self.embedding(codebooks[0])], 1)
        other_levels = nn.functional.pad(codebooks[1:], (0, self.options.embedding_width))
        return torch.cat([(first_level - first_level.mean(0))[None], other_levels])

    def look_up_codes(self, indices: Indices, codebooks: Codebooks) -> Latents:
        """Return the decoder's `[residue_count, output_width]` input for `indices`."""
        first_codes = codebooks[0][indices[:, 0]]
        return torch.cat([super().look_up_codes(indices, codebooks), self.embedding(first_codes)], 1)

    def compute_training_outputs(
        self, latents: Latents, indices: Indices, codebooks: Codebooks, mask: Tensor
    ) -> tuple[Latents, dict[str, Tensor]]:
        """Return the codes with their embedding, both with a gradient path to `latents`, and the losses."""
        code_sums, losses = super().compute_training_outputs(latents, indices, codebooks, mask)
        first_codes = pass_straight_through(latents, codebooks[0].detach()[indices[:, 0]])
        return torch.cat([code_sums, self.embedding(first_codes)], 1), losses
