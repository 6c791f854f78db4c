"""An encoder whose latents carry each residue's position in the canonical frame of its chain."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from aminoaseed.models.batch import Batch
from aminoaseed.models.config import EncoderConfig
from aminoaseed.models.features import positional
from aminoaseed.models.features.pose import move_to_canonical_pose, move_to_random_pose
from aminoaseed.models.layers.basic import Linear, disable_autocast
from aminoaseed.models.layers.dilated import DilatedStack
from aminoaseed.models.layout import ChainLayout
from aminoaseed.models.parts import Encoder, Latents
from aminoaseed.structures.geometry import Backbone
from aminoaseed.utils.config import require_at_least
from aminoaseed.utils.errors import InputError


@dataclass(frozen=True)
class PositionalEncoderOptions:
    """Configure `PositionalEncoder`.

    Attributes:
        periods: The periods in Å at which the encoder reads the cosine and sine of each CA coordinate.
        shift_fraction: The fraction of training chains that are moved away from the origin, so that the model
            learns the coordinate range of chains that are larger than those it is trained on.
        shift_std: The standard deviation of that translation along each axis, in Å.
    """

    periods: tuple[float, ...] = (48.0, 16.0)
    shift_fraction: float = 0.25
    shift_std: float = 25.0

    def __post_init__(self) -> None:
        require_at_least(0, self, "model.encoder.options", "shift_fraction", "shift_std")
        if any(period <= 0 for period in self.periods):
            raise InputError(f"model.encoder.options.periods must be positive, not {list(self.periods)}")


class PositionalEncoder(Encoder):
    """Encode coordinates with `config.blocks` dilated convolutions along the chain.

    Training rotates each chain at random. Inference moves it into its canonical pose, which makes the latents
    invariant to rotation and translation.
    """

    options_type = PositionalEncoderOptions
    supports_static_shapes = True
    options: PositionalEncoderOptions

    def __init__(self, config: EncoderConfig, code_width: int) -> None:
        super().__init__(config, code_width)
        phase_feature_count = 3 + 6 * len(self.options.periods)
        feature_count = positional.SHAPE_FEATURE_COUNT + positional.INDEX_FEATURE_COUNT + phase_feature_count
        self.from_features = Linear(feature_count, config.width)
        self.stack = DilatedStack(config.width, config.blocks)
        self.norm = nn.LayerNorm(config.width)
        self.to_latent = Linear(config.width, code_width)

    def transform_batch(self, batch: Batch) -> Batch:
        """Move each chain of `batch` into a random pose in training, and into its canonical pose otherwise."""
        if self.training:
            options = self.options
            coords = move_to_random_pose(batch.coords, batch.layout, options.shift_fraction, options.shift_std)
        else:
            coords = move_to_canonical_pose(batch.coords, batch.layout)
        return batch._replace(coords=coords)

    def forward(self, batch: Batch) -> Latents:
        """Return the `[residue_count, code_width]` latents of a `batch` that `transform_batch` has moved."""
        with disable_autocast(batch.coords):
            states = self.from_features(self._compute_features(batch.backbone, batch.layout))
        states = self.stack(states, batch.layout)
        with disable_autocast(states):
            return self.to_latent(self.norm(states))

    def _compute_features(self, backbone: Backbone, layout: ChainLayout) -> Tensor:
        features = [
            positional.compute_shape_features(backbone, layout),
            positional.compute_index_features(layout),
            positional.compute_phase_features(backbone[:, 1], self.options.periods),
        ]
        return torch.cat(features, 1)
