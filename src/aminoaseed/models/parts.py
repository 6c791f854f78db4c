"""The base classes of the autoencoder's three components. A custom component extends one of them."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.batch import Batch
from aminoaseed.models.config import DecoderConfig, EncoderConfig, ModelConfig, QuantizerConfig
from aminoaseed.models.layers.basic import disable_autocast
from aminoaseed.models.layout import ChainLayout, build_layout
from aminoaseed.models.losses.reconstruction import PAPER_LOSS_NAMES, ReconstructionLoss
from aminoaseed.models.options import parse_options
from aminoaseed.models.outputs import Decoded, Latents, Loss, Quantized
from aminoaseed.models.quantizers.functional import compute_masked_mse, find_nearest_codes, pass_straight_through

__all__ = ["Component", "Decoded", "Decoder", "Encoder", "Latents", "Loss", "Quantized", "Quantizer"]

Codebooks = Float[Tensor, "levels codes code_width"]
Indices = Int[Tensor, "residues levels"]


class Component(nn.Module):
    """Hold what encoders, quantizers and decoders have in common.

    Attributes:
        options_type: A dataclass of the keys under `options`. If set, `self.options` is a validated instance.
        loss_names: The names of the losses that the component returns.
        supports_static_shapes: Whether the component accepts padded batches and can run in a CUDA graph. It must
            then exclude padding from losses and statistics, never read `lengths` on a GPU, and neither copy
            between host and device nor produce a shape that depends on tensor values. A subclass does not inherit
            this declaration.
    """

    config_key: ClassVar[str]
    options_type: ClassVar[type | None] = None
    loss_names: ClassVar[tuple[str, ...]] = ()
    supports_static_shapes: ClassVar[bool] = False
    options: Any

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        cls.supports_static_shapes = vars(cls).get("supports_static_shapes", False)

    def __init__(self, config: EncoderConfig | QuantizerConfig | DecoderConfig) -> None:
        super().__init__()
        if self.options_type is not None:
            self.options = self.parse_options(config)

    @classmethod
    def parse_options(cls, config: EncoderConfig | QuantizerConfig | DecoderConfig) -> Any:
        """Return `config.options` as an instance of `options_type`, or None if the component declares no type."""
        if cls.options_type is None:
            return None
        return parse_options(cls.options_type, config.options, f"{cls.config_key}.options")

    @classmethod
    def get_loss_names(cls, config: Any) -> tuple[str, ...]:
        """Return the names of the losses under `config`. Override it if they depend on the options."""
        return cls.loss_names

    def augment_batch(self, batch: Batch) -> Batch:
        """Return a random variant of a training `batch`. The encoder and the losses both see the result."""
        return batch


class Encoder(Component):
    """Map a batch of chains to one latent vector for each residue.

    Args:
        config: The `model.encoder` keys.
        code_width: The size of a latent vector.
    """

    config_key = "model.encoder"

    def __init__(self, config: EncoderConfig, code_width: int) -> None:
        super().__init__(config)
        self.config = config

    def transform_batch(self, batch: Batch) -> Batch:
        """Move each chain of `batch` into the encoder's coordinate frame, in training and in inference.

        It runs without autocast. `forward` and the losses both see the result.
        """
        return batch

    def forward(self, batch: Batch) -> Latents:
        """Return the `[residue_count, code_width]` latents of `batch`."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(batch)")

    def freeze(self, dtype: torch.dtype) -> None:
        """Precompute values for inference, once the weights are final and matrix products will run in `dtype`."""


class Quantizer(Component):
    """Map latent vectors to token indices and back.

    Training and inference both get their tokens from `assign_levels`. A subclass defines `codebook`, and may
    override `assign` (or `assign_levels`) and `compute_training_outputs`.

    Args:
        config: The `model.quantizer` keys.

    Attributes:
        levels: The number of tokens for each residue.
        output_width: The size of the vectors that the decoder gets. By default, `config.width`.
        uses_collectives: Whether a training pass communicates between ranks.
    """

    config_key = "model.quantizer"
    loss_names: ClassVar[tuple[str, ...]] = ("commitment", "quantization")
    uses_collectives: ClassVar[bool] = False
    levels = 1

    def __init__(self, config: QuantizerConfig) -> None:
        super().__init__(config)
        self.config = config
        self.output_width = config.width

    def codebook(self) -> Float[Tensor, "codes code_width"]:
        """Return the learned code vectors of the first level."""
        raise NotImplementedError(f"{type(self).__name__} must define codebook()")

    def codebooks(self) -> Codebooks:
        """Return the learned code vectors of all levels."""
        return self.codebook()[None]

    def get_raw_codebook(self) -> Float[Tensor, "codes width"]:
        """Return the first level's codebook before any reparameterization: C in Q = Linear(C)."""
        return self.codebook()

    def vector_tables(self) -> Float[Tensor, "levels codes width"]:
        """Return the vector that users get for each code. A residue's vector is the sum over its levels."""
        return self.codebooks()

    def assign(self, latents: Latents, codebook: Float[Tensor, "codes code_width"]) -> Int[Tensor, " residues"]:
        """Return the index in `codebook` for each row of `latents`: by default the nearest code."""
        return find_nearest_codes(latents, codebook)

    def assign_levels(self, latents: Latents, codebooks: Codebooks) -> Indices:
        """Return the tokens of `latents`, with one column for each of `codebooks`, which may be the first few."""
        return self.assign(latents, codebooks[0])[:, None]

    def look_up_codes(self, indices: Indices, codebooks: Codebooks) -> Latents:
        """Return the decoder's input for `indices`: the sum of their rows in `codebooks`."""
        codes = F.embedding(indices[:, 0], codebooks[0])
        for level in range(1, indices.shape[1]):
            codes = codes + F.embedding(indices[:, level], codebooks[level])
        return codes

    def compute_training_outputs(
        self, latents: Latents, indices: Indices, codebooks: Codebooks, mask: Bool[Tensor, " residues"]
    ) -> tuple[Latents, dict[str, Tensor]]:
        """Compute the differentiable codes and the losses of an assignment, and update any running state.

        Args:
            latents: The encoder's output in float32.
            indices: The result of `assign_levels`.
            codebooks: The result of `codebooks`.
            mask: False for padding rows.

        Returns:
            The decoder's input, and the mean over unmasked rows of each loss in `loss_names`.
        """
        codes = self.look_up_codes(indices, codebooks)
        losses = {
            "commitment": compute_masked_mse(latents, codes.detach(), mask),
            "quantization": compute_masked_mse(codes, latents.detach(), mask),
        }
        return pass_straight_through(latents, codes), losses

    def forward(self, latents: Latents, mask: Bool[Tensor, " residues"] | None = None) -> Quantized:
        """Quantize `latents` for training or validation. `mask` is false for padding rows.

        If a subclass overrides this method, the autoencoder rejects any tokens that differ from `assign_levels`.
        """
        if mask is None:
            mask = latents.new_ones(len(latents), dtype=torch.bool)
        with disable_autocast(latents):
            latents = latents.float()
            codebooks = self.codebooks()
            indices = self.assign_levels(latents.detach(), codebooks.detach())
            vectors, losses = self.compute_training_outputs(latents, indices, codebooks, mask)
        return Quantized(indices[:, 0], vectors, losses)


class Decoder(Component):
    """Map code vectors to predictions, and score them.

    A subclass defines either `decode` or `forward`. It gets the paper's five reconstruction losses unless it
    defines `compute_losses` and `loss_names`.

    Args:
        config: The `model.decoder` keys.
        code_width: The size of a code vector.

    Attributes:
        reconstructs_backbone: Whether `Decoded.backbone` is set, so that tokens can be decoded to a structure.
    """

    config_key = "model.decoder"
    loss_names: ClassVar[tuple[str, ...]] = PAPER_LOSS_NAMES
    reconstructs_backbone: ClassVar[bool] = True

    def __init__(self, config: DecoderConfig, code_width: int) -> None:
        super().__init__(config)
        self.config = config

    def decode(self, vectors: Latents, layout: ChainLayout) -> Decoded:
        """Decode the `[residue_count, code_width]` code `vectors` of the chains in `layout`."""
        decoded: Decoded = self(vectors, layout.lengths)
        return decoded

    def forward(self, vectors: Latents, lengths: Sequence[int]) -> Decoded:
        """Decode the `[residue_count, code_width]` code `vectors` of chains with the residue counts `lengths`."""
        if type(self).decode is Decoder.decode:
            raise NotImplementedError(f"{type(self).__name__} must define decode(vectors, layout)")
        layout = build_layout(lengths).to(vectors.device)
        return self.decode(vectors, layout)

    def compute_losses(self, decoded: Decoded, batch: Batch) -> dict[str, Loss]:
        """Return the named losses of `decoded` against `batch`, from heads that the decoder holds itself."""
        return {}

    def build_loss_module(self, config: ModelConfig) -> nn.Module | None:
        """Build a module that maps `(decoded, batch)` to further named losses, from heads that only training uses.

        Its parameters are stored under `losses.` in the state dict.
        """
        if type(self).compute_losses is not Decoder.compute_losses:
            return None
        return ReconstructionLoss(self.get_loss_names(self.config), config.decoder.width, config.pair_width)
