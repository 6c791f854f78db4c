"""The configuration of the autoencoder, its losses and its optimizer. The defaults are the paper's.

Field names are stored in exports and run directories, so they are a file format.
"""

from dataclasses import dataclass, field
from typing import Any

from aminoaseed.utils.config import require_at_least, require_choice
from aminoaseed.utils.errors import InputError

DEFAULT_LOSS_WEIGHTS = {
    "distance": 1.0,
    "direction": 1.0,
    "binned_distance": 1.0,
    "binned_direction": 1.0,
    "inverse_folding": 1.0,
    "composition": 1.0,
    "shape": 1.0,
    "burial": 1.0,
    "mobility": 1.0,
    "contacts": 1.0,
    "spread": 1.0,
    "commitment": 0.25,
    "quantization": 1.0,
}
"""Stored configs list all of these, whichever components they use. Any other loss has the default weight 1."""


@dataclass
class EncoderConfig:
    """Configure the encoder. `target` is a registered name or `module:Class`."""

    target: str = "geometric"
    width: int = 1024
    heads: int = 128
    blocks: int = 2
    neighbours: int = 16
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_at_least(1, self, "model.encoder", "width", "heads", "blocks", "neighbours")


@dataclass
class QuantizerConfig:
    """Configure the quantizer. `codes` is the codebook size and `width` is the size of a latent vector."""

    target: str = "reparameterized"
    codes: int = 512
    width: int = 1024
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_at_least(1, self, "model.quantizer", "codes", "width")


@dataclass
class DecoderConfig:
    """Configure the decoder. `target` is a registered name or `module:Class`."""

    target: str = "transformer"
    width: int = 1024
    heads: int = 16
    blocks: int = 8
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_at_least(1, self, "model.decoder", "width", "heads", "blocks")
        if self.target == "transformer" and self.width % (2 * self.heads):
            raise InputError("model.decoder.width must be a multiple of twice model.decoder.heads")


@dataclass
class ModelConfig:
    """Configure the autoencoder.

    Attributes:
        pair_width: The width of the head that classifies residue pairs.
        geometry_codes: The codebook size of the geometry codec, or 0 for a tokenizer without that stream.
        token_replacement: In half of the training chains, up to this fraction of the tokens is replaced at random.
        export_dtype: The dtype of the parameters in an export: `float32` or `float16`.
    """

    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    quantizer: QuantizerConfig = field(default_factory=QuantizerConfig)
    decoder: DecoderConfig = field(default_factory=DecoderConfig)
    pair_width: int = 128
    geometry_codes: int = 0
    token_replacement: float = 0.0
    export_dtype: str = "float32"

    def __post_init__(self) -> None:
        require_at_least(0, self, "model", "geometry_codes")
        if self.pair_width < 2 or self.pair_width % 2:
            raise InputError(f"model.pair_width must be a positive even integer, not {self.pair_width}")
        if not 0 <= self.token_replacement <= 1:
            raise InputError(f"model.token_replacement must be from 0 to 1, not {self.token_replacement}")
        require_choice("model.export_dtype", self.export_dtype, ("float32", "float16"))


@dataclass
class OptimizerConfig:
    """Configure the optimizer and the learning-rate schedule.

    Attributes:
        name: `adamw`, or `muon` for Muon on hidden matrices and AdamW on all other parameters.
        schedule: The decay after the warm-up: `cosine` or `linear`. Both are clipped at `min_lr_fraction`.
        momentum: Muon's momentum.
    """

    lr: float = 1e-4
    betas: list[float] = field(default_factory=lambda: [0.9, 0.98])
    weight_decay: float = 0.01
    warmup_fraction: float = 0.05
    min_lr_fraction: float = 0.1
    name: str = "adamw"
    schedule: str = "cosine"
    momentum: float = 0.95

    def __post_init__(self) -> None:
        require_at_least(0, self, "optimizer", "lr", "weight_decay", "warmup_fraction", "min_lr_fraction")
        if len(self.betas) != 2 or not all(0 <= beta < 1 for beta in self.betas):
            raise InputError(f"optimizer.betas must be two numbers from 0 to below 1, not {self.betas}")
        if not 0 <= self.momentum < 1:
            raise InputError(f"optimizer.momentum must be from 0 to below 1, not {self.momentum}")
        require_choice("optimizer.name", self.name, ("adamw", "muon"))
        require_choice("optimizer.schedule", self.schedule, ("cosine", "linear"))
