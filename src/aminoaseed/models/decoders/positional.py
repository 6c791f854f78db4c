"""A decoder that predicts coordinates in the frame in which `PositionalEncoder` saw them."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aminoaseed.models.batch import Batch
from aminoaseed.models.config import DecoderConfig
from aminoaseed.models.features import positional
from aminoaseed.models.layers.basic import Linear, disable_autocast, get_constant
from aminoaseed.models.layers.dilated import DilatedStack
from aminoaseed.models.layers.frames import build_ideal_backbone
from aminoaseed.models.layout import ChainLayout
from aminoaseed.models.losses.positional import POSITIONAL_LOSS_NAMES, compute_positional_losses
from aminoaseed.models.parts import Decoded, Decoder, Latents, Loss
from aminoaseed.structures.geometry import Backbone, build_rotations, normalize_vectors
from aminoaseed.utils.config import require_at_least
from aminoaseed.utils.errors import InputError

_FRAME_OUTPUT_COUNT = 9
_CORRECTION_STEP_COUNT = 2
_TYPICAL_PEPTIDE_DISTANCES = (1.33, 2.43, 2.43, 3.8, 3.1, 3.3)
_MAX_DISTANCE_FEATURE = 3.0


@dataclass(frozen=True)
class PositionalDecoderOptions:
    """Configure `PositionalDecoder`.

    Attributes:
        periods: The periods in Å of the phases that correct the coarse position, from long to short.
        refinement_blocks: The number of blocks that read the first estimate of the backbone and refine it.
    """

    periods: tuple[float, ...] = (48.0, 16.0)
    refinement_blocks: int = 3

    def __post_init__(self) -> None:
        require_at_least(1, self, "model.decoder.options", "refinement_blocks")
        if any(period <= 0 for period in self.periods):
            raise InputError(f"model.decoder.options.periods must be positive, not {list(self.periods)}")


class PositionalDecoder(Decoder):
    """Predict each residue's frame in three stages: a coarse position, a phase correction and a refinement.

    A network cannot regress a coordinate of 60 Å to within 0.2 Å, but it can regress the phase of that coordinate
    at a period of 16 Å to within 5 degrees. The coarse position therefore only has to select the period.
    """

    options_type = PositionalDecoderOptions
    loss_names = POSITIONAL_LOSS_NAMES
    supports_static_shapes = True
    options: PositionalDecoderOptions

    def __init__(self, config: DecoderConfig, code_width: int) -> None:
        super().__init__(config, code_width)
        width = config.width
        self.from_code = Linear(code_width, width)
        self.from_index = Linear(positional.INDEX_FEATURE_COUNT, width, bias=False)
        self.stack = DilatedStack(width, config.blocks)
        self.norm = nn.LayerNorm(width)
        self.to_frame = Linear(width, _FRAME_OUTPUT_COUNT)
        self.to_phasors = nn.ModuleList(Linear(width, 6) for _ in self.options.periods)
        self.from_estimate = Linear(positional.SHAPE_FEATURE_COUNT + 2 * positional.PEPTIDE_DISTANCE_COUNT, width)
        self.refinement_stack = DilatedStack(width, self.options.refinement_blocks)
        self.refinement_norm = nn.LayerNorm(width)
        self.to_update = Linear(width, _FRAME_OUTPUT_COUNT)
        for parameter in (*self.to_phasors.parameters(), *self.to_update.parameters()):
            nn.init.zeros_(parameter)

    def decode(self, vectors: Latents, layout: ChainLayout) -> Decoded:
        """Return `[residue_count, 3, 3]` N, CA and C for the code `vectors` of the chains in `layout`."""
        with disable_autocast(vectors):
            states = self.from_code(vectors.float()) + self.from_index(positional.compute_index_features(layout))
        states = self.stack(states, layout)

        with disable_autocast(states):
            normalized = self.norm(states)
            scaled_ca, first_axes, second_axes = self.to_frame(normalized).chunk(3, dim=1)
            coarse_ca = positional.ANGSTROMS_PER_UNIT * scaled_ca
            ca = coarse_ca
            for period, to_phasors in zip(self.options.periods, self.to_phasors, strict=True):
                ca = _correct_phase(ca, to_phasors(normalized), period)
            estimate = build_ideal_backbone(build_rotations(first_axes, second_axes), ca)
            estimate_features = _compute_estimate_features(estimate.detach(), layout)
        states = self.refinement_stack(states + self.from_estimate(estimate_features), layout)

        with disable_autocast(states):
            ca_update, first_update, second_update = self.to_update(self.refinement_norm(states)).chunk(3, dim=1)
            first_axes = normalize_vectors(first_axes) + first_update
            second_axes = normalize_vectors(second_axes) + second_update
            backbone = build_ideal_backbone(build_rotations(first_axes, second_axes), ca + ca_update)
        return Decoded(backbone, states, {"coarse_ca": coarse_ca, "estimate": estimate})

    def compute_losses(self, decoded: Decoded, batch: Batch) -> dict[str, Loss]:
        """Return the errors of all three stages of `decoded` against `batch`, without superposition."""
        assert decoded.backbone is not None and decoded.extras is not None
        with disable_autocast(batch.coords):
            return compute_positional_losses(
                decoded.backbone, decoded.extras["estimate"], decoded.extras["coarse_ca"], batch
            )


def _correct_phase(
    ca: Float[Tensor, "residues 3"], phasors: Float[Tensor, "residues 6"], period: float
) -> Float[Tensor, "residues 3"]:
    """Move each coordinate toward the nearest value whose phase at `period` equals the angle of its phasor.

    The step is the sine of the phase error times the phasor's length, so it is smooth and bounded.
    """
    frequency = 2 * math.pi / period
    real, imaginary = phasors.chunk(2, dim=1)
    for _ in range(_CORRECTION_STEP_COUNT):
        angles = frequency * ca
        phase_errors = imaginary * angles.cos() - real * angles.sin()
        ca = ca + phase_errors / (frequency * _CORRECTION_STEP_COUNT)
    return ca


def _compute_estimate_features(estimate: Backbone, layout: ChainLayout) -> Float[Tensor, "residues 72"]:
    """Return the local shape of `estimate`, and how far its two peptide bonds at each residue are from typical."""
    deviations = positional.compute_peptide_distances(estimate) - get_constant(_TYPICAL_PEPTIDE_DISTANCES, estimate)
    deviations = deviations.clamp(-_MAX_DISTANCE_FEATURE, _MAX_DISTANCE_FEATURE) * layout.has_offset(1)[:, None]
    return torch.cat([positional.compute_shape_features(estimate, layout), deviations, deviations.roll(1, 0)], 1)
