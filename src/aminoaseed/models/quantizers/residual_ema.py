"""Two codebooks of exponential moving averages, of which the second quantizes the error of the first."""

import torch
from torch import Tensor

from aminoaseed.models.config import QuantizerConfig
from aminoaseed.models.parts import Codebooks, Indices, Latents, Quantizer
from aminoaseed.models.quantizers.ema import EmaOptions, EmaQuantizer
from aminoaseed.models.quantizers.functional import compute_masked_mse, pass_straight_through


class ResidualEmaQuantizer(Quantizer):
    """Apply one `EmaQuantizer` on each of two levels."""

    options_type = EmaOptions
    loss_names = ("commitment",)
    supports_static_shapes = True
    uses_collectives = True
    levels = 2

    def __init__(self, config: QuantizerConfig) -> None:
        super().__init__(config)
        self.first = EmaQuantizer(config)
        self.second = EmaQuantizer(config)

    def codebook(self) -> Tensor:
        """Return the `[codebook_size, code_width]` codes of the first level."""
        return self.first.codes

    def codebooks(self) -> Codebooks:
        """Return the `[2, codebook_size, code_width]` codes of both levels."""
        return torch.stack([self.first.codes, self.second.codes])

    def assign_levels(self, latents: Latents, codebooks: Codebooks) -> Indices:
        """Return `[residue_count, len(codebooks)]`: on each level, the code nearest to the remaining error."""
        indices = []
        for codebook in codebooks:
            indices.append(self.assign(latents, codebook))
            latents = latents - codebook[indices[-1]]
        return torch.stack(indices, 1)

    def compute_training_outputs(
        self, latents: Latents, indices: Indices, codebooks: Codebooks, mask: Tensor
    ) -> tuple[Latents, dict[str, Tensor]]:
        """Return the summed codes of `indices` and the commitment loss. In training, then update both codebooks."""
        targets = latents.detach()
        first_codes, _ = self.first.compute_training_outputs(targets, indices[:, :1], codebooks[:1], mask)
        second_codes, _ = self.second.compute_training_outputs(
            targets - first_codes, indices[:, 1:], codebooks[1:], mask
        )
        codes = first_codes + second_codes
        return pass_straight_through(latents, codes), {"commitment": compute_masked_mse(latents, codes, mask)}
