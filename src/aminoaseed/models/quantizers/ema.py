"""A codebook of exponential moving averages (van den Oord et al., 2017), with restarts of unused codes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aminoaseed.models.config import QuantizerConfig
from aminoaseed.models.layers.basic import sample_standard_normal
from aminoaseed.models.parts import Codebooks, Indices, Latents, Quantizer
from aminoaseed.models.quantizers.functional import (
    compute_masked_mse,
    count_codes,
    is_distributed,
    pass_straight_through,
    sum_across_ranks,
)
from aminoaseed.utils.errors import InputError

_EPSILON = 1e-5


@dataclass(frozen=True)
class EmaOptions:
    """Configure `EmaQuantizer`.

    Attributes:
        decay: The weight of the previous average in each update.
        restart_threshold: A code whose average count falls below this fraction of the mean count is moved to a
            random latent vector of the batch. 0 disables restarts.
    """

    decay: float = 0.99
    restart_threshold: float = 0.1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < 1:
                raise InputError(f"model.quantizer.options.{name} must be from 0 to below 1, not {value}")


class EmaQuantizer(Quantizer):
    """Keep each code at the moving average of the latent vectors that select it, over all ranks."""

    options_type = EmaOptions
    loss_names = ("commitment",)
    supports_static_shapes = True
    uses_collectives = True
    codes: Tensor
    average_counts: Tensor
    average_sums: Tensor

    def __init__(self, config: QuantizerConfig) -> None:
        super().__init__(config)
        self.register_buffer("codes", sample_standard_normal(config.codes, config.width))
        self.register_buffer("average_counts", torch.zeros(config.codes))
        self.register_buffer("average_sums", torch.zeros(config.codes, config.width))

    def codebook(self) -> Tensor:
        """Return the `[codebook_size, code_width]` codes."""
        return self.codes

    def compute_training_outputs(
        self, latents: Latents, indices: Indices, codebooks: Codebooks, mask: Tensor
    ) -> tuple[Latents, dict[str, Tensor]]:
        """Return the codes of `indices` and the commitment loss. In training, then update the codebook."""
        codes = self.look_up_codes(indices, codebooks)
        if self.training:
            self._update_averages(latents.detach(), indices[:, 0], mask)
            if self.options.restart_threshold:
                self._restart_unused_codes(latents.detach(), mask)
        return pass_straight_through(latents, codes), {"commitment": compute_masked_mse(latents, codes, mask)}

    def _update_averages(self, latents: Latents, indices: Tensor, mask: Tensor) -> None:
        counts = sum_across_ranks(count_codes(indices, mask, self.config.codes))
        sums = sum_across_ranks(torch.zeros_like(self.codes).index_add_(0, indices, latents * mask[:, None]))
        self.average_counts.lerp_(counts, 1 - self.options.decay)
        self.average_sums.lerp_(sums, 1 - self.options.decay)
        # With the epsilon, a code that was never selected keeps its value.
        self.codes.copy_((self.average_sums + _EPSILON * self.codes) / (self.average_counts[:, None] + _EPSILON))

    def _restart_unused_codes(self, latents: Latents, mask: Tensor) -> None:
        mean_count = self.average_counts.mean()
        is_unused = self.average_counts < self.options.restart_threshold * mean_count
        # Padding rows follow all real rows.
        rows = (torch.rand(self.config.codes, device=latents.device) * mask.sum()).long()
        samples = latents[rows.clamp(max=len(latents) - 1)]
        if is_distributed():
            samples = sum_across_ranks(samples * (torch.distributed.get_rank() == 0))
        self.codes.copy_(torch.where(is_unused[:, None], samples, self.codes))
        self.average_sums.copy_(torch.where(is_unused[:, None], samples * mean_count, self.average_sums))
        self.average_counts.copy_(torch.where(is_unused, mean_count, self.average_counts))
