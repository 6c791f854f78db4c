"""A decoder that predicts each residue's frame relative to the previous residue, and composes these frames."""

import torch
from torch import Tensor, nn

from aminoaseed.models.config import DecoderConfig
from aminoaseed.models.decoders.base import BackboneDecoder
from aminoaseed.models.layers.basic import FeedForward, Linear, disable_autocast, get_constant
from aminoaseed.models.layers.frames import build_ideal_backbone, compose_along_chains
from aminoaseed.models.layout import ChainLayout
from aminoaseed.models.parts import Decoded, Latents
from aminoaseed.structures.geometry import build_rotations

_WINDOW_OFFSETS = (-3, -2, -1, 0, 1, 2)
# The translation, the x axis and a vector in the xy plane of an untrained decoder's relative frames.
_INITIAL_OUTPUT = (-3.6, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


class RelativeFrameDecoder(BackboneDecoder):
    """Predict each relative frame from the codes of the six nearest residues along the chain.

    A local token determines a relative frame directly, so this decoder learns much sooner than one that must
    predict positions. In exchange, an error in one frame moves the whole rest of the chain.
    """

    supports_static_shapes = True

    def __init__(self, config: DecoderConfig, code_width: int) -> None:
        super().__init__(config, code_width)
        self.from_codes = Linear(len(_WINDOW_OFFSETS) * code_width, config.width)
        self.blocks = nn.ModuleList(
            FeedForward(config.width, 2 * config.width, bias=True) for _ in range(config.blocks)
        )
        self.norm = nn.LayerNorm(config.width)
        self.frames = Linear(config.width, len(_INITIAL_OUTPUT))

    def decode(self, vectors: Latents, layout: ChainLayout) -> Decoded:
        """Reconstruct the chains in `layout` from their `[residue_count, code_width]` code `vectors`."""
        windows = torch.cat([layout.shift_rows(vectors, offset) for offset in _WINDOW_OFFSETS], 1)
        states: Tensor = self.from_codes(windows).float()
        for block in self.blocks:
            states = states + block(states)
        states = self.norm(states)
        with disable_autocast(states):
            outputs = self.frames(states) + get_constant(_INITIAL_OUTPUT, states)
            translations, x_axes, plane_vectors = outputs.chunk(3, dim=1)
            frames = compose_along_chains(build_rotations(x_axes, plane_vectors), translations, layout)
            return Decoded(build_ideal_backbone(*frames), states)
