"""Reparameterized codebooks in several levels, each of which quantizes the residual of the levels before it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.config import QuantizerConfig
from aminoaseed.models.layers.basic import linear, sample_standard_normal
from aminoaseed.models.parts import Codebooks, Indices, Latents, Quantizer
from aminoaseed.models.quantizers.functional import (
    compute_masked_mean,
    compute_masked_mse,
    count_codes,
    find_nearest_codes,
    pass_straight_through,
    sum_across_ranks,
)
from aminoaseed.utils.config import require_at_least
from aminoaseed.utils.errors import InputError

_USAGE_BIAS_RATE = 0.004
_USAGE_BIAS_DECAY = 0.1
_MAX_OVERUSE = 50
_NEXT_LEVEL_PROBABILITY = 0.8
# Exports do not store the following constants, so a change would alter the vectors of every stored tokenizer.
_GAIN = 4.0
_LEVEL_SCALE = 0.6
_CODE_NORM = 0.2
_FOURIER_BANDS = ((96, 1.1, 0.35), (16, 3.0, 1.0))
"""The feature count, the frequency and the total norm of each band."""


@dataclass(frozen=True)
class ResidualOptions:
    """Configure `ResidualQuantizer`.

    Attributes:
        levels: The number of tokens for each residue.
        basis_width: The width of the frozen matrix C.
        first_level_share: The fraction of training residues that are decoded from their first token alone.
        fourier_features: Whether users' vectors include random Fourier features of the first level's code.
    """

    levels: int = 4
    basis_width: int = 512
    first_level_share: float = 0.5
    fourier_features: bool = True

    def __post_init__(self) -> None:
        require_at_least(1, self, "model.quantizer.options", "levels", "basis_width")
        if not 0 <= self.first_level_share <= 1:
            raise InputError(
                f"model.quantizer.options.first_level_share must be from 0 to 1, not {self.first_level_share}"
            )


class ResidualQuantizer(Quantizer):
    """Quantize with Q = Linear(C) on each level, from one frozen matrix C of signs.

    Each code has a usage bias (stored as `handicaps`) that is added to its distance. Training raises the bias of
    overused codes, so that all codes come to be used equally often.
    """

    options_type = ResidualOptions
    loss_names = ("commitment", "quantization", "spread")
    supports_static_shapes = True
    uses_collectives = True
    options: ResidualOptions
    basis: Tensor
    handicaps: Tensor

    def __init__(self, config: QuantizerConfig) -> None:
        super().__init__(config)
        self.levels = self.options.levels
        basis_width = self.options.basis_width
        self.register_buffer("basis", sample_standard_normal(config.codes, basis_width).sign().to(torch.int8))
        self.register_buffer("handicaps", torch.zeros(self.levels, config.codes))
        self.projections = nn.Parameter(sample_standard_normal(self.levels, config.width, basis_width) / (2 * _GAIN))

    def codebooks(self) -> Codebooks:
        """Return Q as `[levels, codebook_size, code_width]`."""
        codes = linear(self.basis.float(), self.projections.flatten(0, 1)).unflatten(1, (self.levels, -1))
        level_scales = torch.pow(_LEVEL_SCALE, torch.arange(self.levels, device=codes.device))
        scales = _GAIN * self.options.basis_width**-0.5 * level_scales
        return (codes * scales[:, None]).transpose(0, 1).contiguous()

    def codebook(self) -> Tensor:
        """Return the first level of Q as `[codebook_size, code_width]`."""
        return self.codebooks()[0]

    def get_raw_codebook(self) -> Tensor:
        """Return C as `[codebook_size, basis_width]`."""
        return self.basis.float()

    def vector_tables(self) -> Tensor:
        """Return each standardized code, followed on the first level by random Fourier features of it.

        Many low-frequency features make the mean over a chain a smooth histogram, and give a probe little noise to
        memorize. A few high-frequency features carry most of the norm, so distant codes are nearly orthogonal.
        """
        codebooks = self.codebooks()
        if not self.options.fourier_features:
            return codebooks
        mean = codebooks[0].mean(0)
        std = codebooks[0].var(0, correction=0).sum().sqrt()
        codebooks = torch.cat([codebooks[:1] - mean, codebooks[1:]]) / std
        bands = [[frequency, norm / count**0.5] for count, frequency, norm in _FOURIER_BANDS for _ in range(count)]
        frequencies, amplitudes = codebooks.new_tensor(bands).T
        sign_indices = torch.arange(self.config.width * len(bands)) % self.basis.numel()
        directions = self.basis.flatten().float()[sign_indices].view(-1, len(bands))
        phases = frequencies * (codebooks[0] @ directions)
        features = torch.cat([amplitudes * phases.cos(), amplitudes * phases.sin()], 1)
        features = features - features.mean(0)
        features_by_level = F.pad(features[None], (0, 0, 0, 0, 0, self.levels - 1))
        return torch.cat([_CODE_NORM * codebooks, features_by_level], 2)

    def assign_levels(self, latents: Latents, codebooks: Codebooks) -> Indices:
        """Return `[residue_count, len(codebooks)]` tokens, each for the residual of `latents` at its level."""
        residuals = latents
        indices = []
        for codebook, usage_bias in zip(codebooks, self.handicaps, strict=False):
            indices.append(find_nearest_codes(residuals, codebook, usage_bias))
            residuals = residuals - codebook[indices[-1]]
        return torch.stack(indices, 1)

    def compute_training_outputs(
        self, latents: Latents, indices: Indices, codebooks: Codebooks, mask: Tensor
    ) -> tuple[Latents, dict[str, Tensor]]:
        """Return the sum of each residue's first few codes, and the losses.

        Training draws the number of levels for each residue at random. Validation uses one level.
        """
        is_active = mask
        code_sums = torch.zeros_like(latents)
        level_errors = []
        for level in range(self.levels if self.training else 1):
            codes = F.embedding(indices[:, level], codebooks[level])
            level_errors.append(compute_masked_mse(codes, latents.detach() - code_sums, is_active))
            code_sums = code_sums + codes.detach() * is_active[:, None]
            if self.training:
                self._update_usage_bias(level, count_codes(indices[:, level], is_active, self.config.codes))
                probability = 1 - self.options.first_level_share if level == 0 else _NEXT_LEVEL_PROBABILITY
                is_active = is_active & (torch.rand(len(latents), device=latents.device) < probability)

        # Without the spread loss, the commitment loss would shrink the latents.
        mean_square = compute_masked_mean(latents.square().mean(1), mask)
        losses = {
            "commitment": compute_masked_mse(latents, code_sums, mask),
            "quantization": torch.stack(level_errors).sum(),
            "spread": (mean_square - 1).square() + compute_masked_mean(latents, mask).square().mean(),
        }
        return pass_straight_through(latents, code_sums), losses

    def _update_usage_bias(self, level: int, counts: Tensor) -> None:
        counts = sum_across_ranks(counts)
        overuse = (counts / counts.mean().clamp(min=1e-6) - 1).clamp(max=_MAX_OVERUSE)
        usage_bias = self.handicaps[level]
        usage_bias += _USAGE_BIAS_RATE * (0.4**level * overuse - _USAGE_BIAS_DECAY * usage_bias)
