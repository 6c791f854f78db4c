"""The paper's two quantizers."""

from torch import Tensor, nn

from aminoaseed.models.config import QuantizerConfig
from aminoaseed.models.layers.basic import Linear, sample_standard_normal
from aminoaseed.models.parts import Quantizer


class ReparameterizedQuantizer(Quantizer):
    """Quantize with AminoAseed's codebook Q = Linear(C). C is frozen, so every step updates every code."""

    supports_static_shapes = True
    basis: Tensor

    def __init__(self, config: QuantizerConfig) -> None:
        super().__init__(config)
        self.register_buffer("basis", sample_standard_normal(config.codes, config.width))
        self.projection = Linear(config.width, config.width)

    def codebook(self) -> Tensor:
        """Return Q as `[codebook_size, code_width]`."""
        return self.projection(self.basis)

    def get_raw_codebook(self) -> Tensor:
        """Return C as `[codebook_size, code_width]`."""
        return self.basis


class VanillaQuantizer(Quantizer):
    """Quantize with VanillaVQ's codebook, in which only the selected codes get a gradient."""

    supports_static_shapes = True

    def __init__(self, config: QuantizerConfig) -> None:
        super().__init__(config)
        self.codes = nn.Parameter(sample_standard_normal(config.codes, config.width))

    def codebook(self) -> Tensor:
        """Return the `[codebook_size, code_width]` codes."""
        return self.codes
