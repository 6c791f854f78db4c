"""The paper's decoder: a transformer with rotary positions that predicts one frame for each residue."""

from torch import nn

from aminoaseed.models.config import DecoderConfig
from aminoaseed.models.decoders.base import BackboneDecoder
from aminoaseed.models.layers.basic import Head, Linear, disable_autocast
from aminoaseed.models.layers.frames import build_ideal_backbone
from aminoaseed.models.layers.transformer import TransformerBlock, compute_rotary_embedding
from aminoaseed.models.layout import ChainLayout
from aminoaseed.models.parts import Decoded, Latents
from aminoaseed.structures.geometry import build_rotations

_ANGSTROMS_PER_UNIT = 10


class TransformerDecoder(BackboneDecoder):
    """Predict each residue's frame in one coordinate system for the whole chain."""

    supports_static_shapes = True

    def __init__(self, config: DecoderConfig, code_width: int) -> None:
        super().__init__(config, code_width)
        self.from_code = Linear(code_width, config.width)
        self.blocks = nn.ModuleList(TransformerBlock(config.width, config.heads) for _ in range(config.blocks))
        self.norm = nn.LayerNorm(config.width, bias=False)
        self.frames = Head(config.width, 9)

    def decode(self, vectors: Latents, layout: ChainLayout) -> Decoded:
        """Reconstruct the chains in `layout` from their `[residue_count, code_width]` code `vectors`."""
        rotary = compute_rotary_embedding(layout.position, self.config.width // self.config.heads)
        states = self.from_code(vectors).float()
        for block in self.blocks:
            states = block(states, rotary, layout)
        states = self.norm(states)
        # bf16 would round the coordinates to a grid of 0.25 Å.
        with disable_autocast(states):
            translations, x_axes, plane_vectors = self.frames(states).chunk(3, dim=1)
            rotations = build_rotations(-x_axes, plane_vectors)
            backbone = build_ideal_backbone(rotations, _ANGSTROMS_PER_UNIT * translations)
        return Decoded(backbone, states)
