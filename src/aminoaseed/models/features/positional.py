"""Features of a backbone in the frame of its whole chain, for tokens that carry position.

The constants in this module decide the tokens of stored tokenizers, so they must never change.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from aminoaseed.models.layout import ChainLayout
from aminoaseed.structures.geometry import Backbone

ANGSTROMS_PER_UNIT = 16.0
INDEX_FEATURE_COUNT = 14
SHAPE_FEATURE_COUNT = 60
PEPTIDE_DISTANCE_COUNT = 6

_INDEX_PERIODS = (2, 4, 8)
_SHAPE_OFFSETS = (-3, -2, -1, 1, 2, 3)
_MAX_SHAPE_FEATURE = 4.0
_PEPTIDE_ATOM_PAIRS = ((2, 0), (1, 0), (2, 1), (1, 1), (0, 0), (2, 2))


def compute_index_features(layout: ChainLayout) -> Float[Tensor, "residues 14"]:
    """Return each row's position in its chain modulo 2, 4 and 8, as centered one-hot vectors.

    They let neighboring tokens share the slowly changing part of a position among them.
    """
    features = []
    for period in _INDEX_PERIODS:
        remainders = torch.arange(period, device=layout.position.device)
        is_match = layout.position[:, None] % period == remainders
        features.append(2 * (is_match.float() - 1 / period))
    return torch.cat(features, 1)


def compute_shape_features(backbone: Backbone, layout: ChainLayout) -> Float[Tensor, "residues 60"]:
    """Return the vectors from each CA to its own N and C, and to the atoms of three residues on each side."""
    ca = backbone[:, 1]
    features = [backbone[:, 0] - ca, backbone[:, 2] - ca]
    for offset in _SHAPE_OFFSETS:
        vectors = (backbone.roll(-offset, 0) - ca[:, None]).flatten(1)
        scaled = vectors * layout.has_offset(offset)[:, None] / (2 + abs(offset))
        features.append(scaled.clamp(-_MAX_SHAPE_FEATURE, _MAX_SHAPE_FEATURE))
    return torch.cat(features, 1)


def compute_phase_features(ca: Float[Tensor, "residues 3"], periods: tuple[float, ...]) -> Float[Tensor, "residues n"]:
    """Return `[residue_count, 3 + 6 * len(periods)]`: `ca` scaled, and its cosine and sine at `periods` in Å."""
    features = [ca / ANGSTROMS_PER_UNIT]
    for period in periods:
        angles = ca * (2 * math.pi / period)
        features += [math.sqrt(2) * angles.cos(), math.sqrt(2) * angles.sin()]
    return torch.cat(features, 1)


def compute_peptide_distances(backbone: Backbone) -> Float[Tensor, "residues 6"]:
    """Return the distances C-N, CA-N, C-CA, CA-CA, N-N and C-C from each row of `backbone` to the next row.

    The first four determine the peptide bond's length, its two angles and its planarity.
    """
    next_backbone = backbone.roll(-1, 0)
    vectors = torch.stack([next_backbone[:, second] - backbone[:, first] for first, second in _PEPTIDE_ATOM_PAIRS], 1)
    return (vectors.square().sum(2) + 1e-6).sqrt()
