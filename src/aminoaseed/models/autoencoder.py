"""The VQ-VAE as a plain torch module, assembled from its configuration."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from aminoaseed.models.batch import Batch
from aminoaseed.models.config import ModelConfig
from aminoaseed.models.layers.basic import disable_autocast
from aminoaseed.models.layout import ChainLayout, build_layout
from aminoaseed.models.outputs import Latents, Loss, Quantized
from aminoaseed.models.parts import Component, Decoder, Encoder, Quantizer
from aminoaseed.models.registry import get_component_class
from aminoaseed.utils.errors import InputError


class AutoencoderOutput(NamedTuple):
    """Hold the first-level tokens, the reconstructed N, CA and C (if any) and the named losses of a batch."""

    tokens: Int[Tensor, " residues"]
    backbone: Float[Tensor, "residues 3 3"] | None
    losses: dict[str, Loss]


class Autoencoder(nn.Module):
    """Combine an encoder, a quantizer and a decoder.

    Args:
        config: The `model` keys.
        has_decoder: False for weights that hold only an encoder and a codebook, as ESM3's file does.

    Attributes:
        geometry_codebook: The geometry codec's `[geometry_codes, 6]` float16 codebook, viewed as bytes so that no
            change of precision alters it. It is fitted before the first training step.
    """

    geometry_codebook: Tensor | None

    def __init__(self, config: ModelConfig, has_decoder: bool = True) -> None:
        super().__init__()
        self.config = config
        self.has_decoder = has_decoder
        code_width = config.quantizer.width
        self.encoder = get_component_class(config.encoder.target, Encoder)(config.encoder, code_width)
        self.quantizer = get_component_class(config.quantizer.target, Quantizer)(config.quantizer)
        geometry_codebook = torch.zeros(config.geometry_codes, 6, dtype=torch.float16).view(torch.uint8)
        self.register_buffer("geometry_codebook", geometry_codebook if config.geometry_codes else None)
        if has_decoder:
            decoder_class = get_component_class(config.decoder.target, Decoder)
            self.decoder = decoder_class(config.decoder, self.quantizer.output_width)
            self.losses = self.decoder.build_loss_module(config)

    @property
    def decodes_tokens(self) -> bool:
        """Return whether `decode_vectors` can reconstruct a backbone."""
        return self.has_decoder and self.decoder.reconstructs_backbone

    @property
    def supports_static_shapes(self) -> bool:
        """Return whether all components accept padded batches and can run in a CUDA graph."""
        return all(component.supports_static_shapes for component in self._list_components())

    def compute_latents(self, batch: Batch) -> Latents:
        """Return the `[residue_count, code_width]` float32 latents of `batch`, differentiable in its coordinates."""
        return self.encoder(self._transform_batch(batch)).float()

    def decode_vectors(self, vectors: Latents, lengths: Sequence[int]) -> Float[Tensor, "residues 3 3"]:
        """Reconstruct N, CA and C.

        Args:
            vectors: `[residue_count, code_width]` codes from `Quantizer.look_up_codes`.
            lengths: The residue count of each chain.

        Returns:
            `[residue_count, 3, 3]` float32 coordinates in Å, differentiable in `vectors`.
        """
        layout = build_layout(lengths).to(vectors.device)
        backbone = self.decoder.decode(vectors, layout).backbone
        if backbone is None:
            raise InputError(f"decoder {self.config.decoder.target} does not reconstruct a backbone")
        return backbone.float()

    def forward(self, batch: Batch) -> AutoencoderOutput:
        """Encode, quantize and decode `batch`, and compute all losses."""
        if self.training:
            with disable_autocast(batch.coords):
                for component in self._list_components():
                    batch = component.augment_batch(batch)
        batch = self._transform_batch(batch)
        latents = self.encoder(batch)
        quantized = self.quantize(latents, batch.layout)
        vectors = quantized.vectors
        if self.training and self.config.token_replacement:
            vectors = self._replace_tokens(vectors, batch.layout)
        decoded = self.decoder.decode(vectors, batch.layout)._replace(latents=latents)

        losses = self.decoder.compute_losses(decoded, batch)
        if self.losses is not None:
            losses = losses | self.losses(decoded, batch)
        residue_count = batch.layout.mask.sum()
        for name, mean in quantized.losses.items():
            losses[name] = Loss(mean * residue_count, residue_count)
        return AutoencoderOutput(quantized.tokens, decoded.backbone, losses)

    def quantize(self, latents: Latents, layout: ChainLayout) -> Quantized:
        """Quantize the `latents` of the chains in `layout` as training does.

        Raises:
            InputError: The quantizer overrides `forward` and returns other tokens than inference would.
        """
        quantized: Quantized
        if type(self.quantizer).forward is Quantizer.forward:
            quantized = self.quantizer(latents, layout.mask)
            return quantized
        with torch.no_grad(), disable_autocast(latents):
            expected_tokens = self.quantizer.assign_levels(latents.float(), self.quantizer.codebooks())[:, 0]
        quantized = self.quantizer(latents)
        if not torch.equal(quantized.tokens, expected_tokens):
            raise InputError(
                f"{type(self.quantizer).__name__}.forward returns other tokens than assign, so training and encoding "
                "would disagree. Select tokens in assign(latents, codebook), which both call."
            )
        return quantized

    def _list_components(self) -> list[Component]:
        return [child for child in self.children() if isinstance(child, Component)]

    def _transform_batch(self, batch: Batch) -> Batch:
        with disable_autocast(batch.coords):
            return self.encoder.transform_batch(batch)

    def _replace_tokens(self, vectors: Latents, layout: ChainLayout) -> Latents:
        """Substitute random first-level codes at a rate that is drawn for each chain and is negative for half."""
        device = vectors.device
        rates = self.config.token_replacement * (2 * torch.rand(layout.chain_count, device=device) - 1)
        is_replaced = torch.rand(len(vectors), device=device) < rates[layout.chain_index]
        indices = torch.randint(self.config.quantizer.codes, (len(vectors), 1), device=device)
        with torch.no_grad(), disable_autocast(vectors):
            random_codes = self.quantizer.look_up_codes(indices, self.quantizer.codebooks())
        return torch.where(is_replaced[:, None], random_codes, vectors)
