"""Rigid frames as `[..., 4, 4]` matrices. Call these functions with autocast disabled."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F

from aminoaseed.models.layers.basic import get_constant
from aminoaseed.models.layout import ChainLayout
from aminoaseed.structures.geometry import IDEAL_BACKBONE, Backbone, rotate_vectors

Rotations = Float[Tensor, "residues 3 3"]
Translations = Float[Tensor, "residues 3"]


def build_ideal_backbone(rotations: Rotations, translations: Translations) -> Backbone:
    """Return `[residue_count, 3, 3]` ideal N, CA and C atoms in the frames `rotations` and `translations`."""
    return rotate_vectors(rotations[:, None], get_constant(IDEAL_BACKBONE, rotations)) + translations[:, None]


def compose_along_chains(
    rotations: Rotations, translations: Translations, layout: ChainLayout
) -> tuple[Rotations, Translations]:
    """Compose relative frames from the start of each chain, by a parallel scan of `log2(max_length)` rounds.

    Args:
        rotations: `[residue_count, 3, 3]` rotation of each residue in the frame of the previous residue.
        translations: `[residue_count, 3]` position of each residue in that frame.
        layout: The chain boundaries.

    Returns:
        The rotations and translations in one coordinate system for each chain.
    """
    identity = torch.eye(4, device=rotations.device)
    frames = F.pad(torch.cat([rotations, translations[..., None]], 2), (0, 0, 0, 1)) + identity * identity[3]
    positions = layout.position[:, None, None]
    for round_index in range((layout.max_length - 1).bit_length()):
        offset = 1 << round_index
        prefixes = torch.where(positions >= offset, frames.roll(offset, 0), identity)
        frames = prefixes @ frames
    return frames[:, :3, :3], frames[:, :3, 3]
