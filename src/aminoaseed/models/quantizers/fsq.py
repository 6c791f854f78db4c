"""Finite scalar quantization (Mentzer et al., 2023)."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aminoaseed.models.config import QuantizerConfig
from aminoaseed.models.layers.basic import Linear, disable_autocast, get_constant
from aminoaseed.models.parts import Codebooks, Indices, Latents, Quantizer
from aminoaseed.models.quantizers.functional import pass_straight_through
from aminoaseed.utils.errors import InputError

_MIN_BIN_COUNT = 3
_BOUND_MARGIN = 1e-3


@dataclass(frozen=True)
class FsqOptions:
    """Configure `FiniteScalarQuantizer`.

    Attributes:
        bins: The number of bins in each dimension. Their product must equal `model.quantizer.codes`. By default, a
            power of two is factored into 8s and 4s.
    """

    bins: tuple[int, ...] = ()


class FiniteScalarQuantizer(Quantizer):
    """Project each latent vector to a few dimensions, bound them and round them to a grid.

    There is no projection if `config.width` equals the number of dimensions.
    """

    options_type = FsqOptions
    loss_names = ()
    supports_static_shapes = True
    bin_counts: Tensor

    def __init__(self, config: QuantizerConfig) -> None:
        super().__init__(config)
        bins = self.options.bins
        self.register_buffer("bin_counts", torch.tensor(bins, device="cpu"))
        self._strides = tuple(math.prod(bins[:dimension]) for dimension in range(len(bins)))
        has_projections = config.width != len(bins)
        self.to_grid = Linear(config.width, len(bins)) if has_projections else nn.Identity()
        self.from_grid = Linear(len(bins), config.width) if has_projections else nn.Identity()

    @classmethod
    def parse_options(cls, config: QuantizerConfig) -> FsqOptions:  # type: ignore[override]
        """Return the options of `config`, with `bins` derived from `config.codes` if it is not set."""
        bins = super().parse_options(config).bins or _factor_codebook_size(config.codes)
        if math.prod(bins) != config.codes or min(bins) < _MIN_BIN_COUNT:
            raise InputError(
                f"model.quantizer.options.bins must be integers of at least {_MIN_BIN_COUNT} whose product is "
                f"model.quantizer.codes ({config.codes}), as in bins=[8,5,5,5] with codes=1000"
            )
        return FsqOptions(bins)

    def codebook(self) -> Tensor:
        """Return the projected grid points as `[codebook_size, code_width]`."""
        return self.from_grid(self.get_raw_codebook())

    def get_raw_codebook(self) -> Tensor:
        """Return the `[codebook_size, len(bins)]` grid points, from -1 to 1."""
        indices = torch.arange(self.config.codes, device=self.bin_counts.device)
        digits = indices[:, None] // get_constant(self._strides, indices) % self.bin_counts
        return digits / (self.bin_counts // 2) - 1

    def assign(self, latents: Latents, codebook: Tensor) -> Tensor:
        """Return the index of the grid point that each row of `latents` is rounded to."""
        with torch.no_grad(), disable_autocast(latents):
            digits = self._bound(latents.float()).round().long() + self.bin_counts // 2
        return (digits * get_constant(self._strides, latents)).sum(1)

    def compute_training_outputs(
        self, latents: Latents, indices: Indices, codebooks: Codebooks, mask: Tensor
    ) -> tuple[Latents, dict[str, Tensor]]:
        """Return the codes of `indices`, with the gradient passed straight through the rounding, and no losses."""
        unrounded_points = self._bound(latents) / (self.bin_counts // 2)
        points = pass_straight_through(unrounded_points, self.get_raw_codebook()[indices[:, 0]])
        return self.from_grid(points), {}

    def _bound(self, latents: Latents) -> Float[Tensor, "residues dimensions"]:
        """Map each dimension into an interval that rounds to as many integers as it has bins."""
        half_ranges = (self.bin_counts - 1) * (1 + _BOUND_MARGIN) / 2
        offsets = (1 - self.bin_counts % 2) / 2
        return (self.to_grid(latents) + (offsets / half_ranges).atanh()).tanh() * half_ranges - offsets


def _factor_codebook_size(codebook_size: int) -> tuple[int, ...]:
    bit_count = max(2, codebook_size.bit_length() - 1)
    four_count = -bit_count % 3
    eight_count = (bit_count - 2 * four_count) // 3
    return (8,) * eight_count + (4,) * four_count
