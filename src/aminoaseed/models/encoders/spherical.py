"""The message-passing encoder with unit-length latents, for contrastive training."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.batch import Batch
from aminoaseed.models.config import EncoderConfig
from aminoaseed.models.encoders.graph import GraphEncoder, GraphOptions
from aminoaseed.models.parts import Latents
from aminoaseed.utils.errors import InputError

_WAVE_COUNT = 6
_WAVELENGTH = 60.0
"""The typical wavelength of a deformation in Å. It is long enough to move secondary structure elements rigidly."""


@dataclass(frozen=True)
class SphericalOptions(GraphOptions):
    """Configure `SphericalEncoder`.

    Attributes:
        dropout: The dropout probability of each residual branch.
        deformation: In training, each chain is deformed smoothly, with a standard deviation on each axis of up to
            this many Å.
    """

    sees_chain: bool = False
    dropout: float = 0.1
    deformation: float = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.dropout < 1:
            raise InputError(f"model.encoder.options.dropout must be from 0 to below 1, not {self.dropout}")


class SphericalEncoder(GraphEncoder):
    """Encode each residue as a unit vector, with the regularization that a small set of aligned chains needs."""

    options_type = SphericalOptions
    supports_static_shapes = True
    options: SphericalOptions

    def __init__(self, config: EncoderConfig, code_width: int) -> None:
        super().__init__(config, code_width)
        for block in self.blocks:
            block.get_submodule("output").register_forward_hook(self._apply_dropout)
            block.get_submodule("feed_forward").register_forward_hook(self._apply_dropout)

    def augment_batch(self, batch: Batch) -> Batch:
        """Displace the atoms of each chain in `batch` by a sum of random plane waves."""
        layout = batch.layout
        shape = (layout.chain_count, _WAVE_COUNT, 3)
        device = batch.coords.device
        wave_vectors = torch.randn(shape, device=device) * (2 * math.pi / _WAVELENGTH / math.sqrt(3))
        phases = 2 * math.pi * torch.rand(layout.chain_count, 1, _WAVE_COUNT, device=device)
        stds = self.options.deformation * torch.rand(layout.chain_count, 1, 1, device=device)
        amplitudes = torch.randn(shape, device=device) * stds * math.sqrt(2 / _WAVE_COUNT)
        angles = batch.coords @ wave_vectors[layout.chain_index].mT + phases[layout.chain_index]
        return batch._replace(coords=batch.coords + angles.sin() @ amplitudes[layout.chain_index])

    def forward(self, batch: Batch) -> Latents:
        """Return the `[residue_count, code_width]` unit-length latents of `batch`."""
        return F.normalize(super().forward(batch), dim=1)

    def _apply_dropout(self, module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        return F.dropout(output, self.options.dropout, module.training)
