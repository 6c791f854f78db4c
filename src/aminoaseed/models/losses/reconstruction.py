"""The losses of a decoder that reconstructs a backbone, with the heads that only training uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.acceleration.compilation import compilable
from aminoaseed.models.batch import AMINO_ACID_CLASSES, Batch
from aminoaseed.models.layers.basic import Head, Linear, cast_to_autocast_dtype, disable_autocast, linear
from aminoaseed.models.losses import geometric
from aminoaseed.models.losses.pair_tiles import PairTiles, build_pair_tiles, sum_over_tiles
from aminoaseed.models.outputs import Decoded, Loss, sum_masked_loss
from aminoaseed.structures.geometry import Backbone, compute_virtual_cb
from aminoaseed.utils.errors import InputError

LossName = Literal[
    "distance", "direction", "binned_distance", "binned_direction", "inverse_folding", "fape", "local_fape"
]
ALL_LOSS_NAMES: tuple[LossName, ...] = get_args(LossName)
PAPER_LOSS_NAMES: tuple[LossName, ...] = (
    "distance",
    "direction",
    "binned_distance",
    "binned_direction",
    "inverse_folding",
)

DISTANCE_BIN_COUNT = 64
DIRECTION_BIN_COUNT = 16
_DIRECTION_AXIS_PAIRS = ((0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1))
PAIR_CLASS_COUNT = DISTANCE_BIN_COUNT + len(_DIRECTION_AXIS_PAIRS) * DIRECTION_BIN_COUNT
_FIRST_BIN_EDGE = 2.3125
_BIN_WIDTH = 0.3075
_IGNORED_CLASS = -100
_MIN_CPU_RECOMPUTE_WIDTH = 128
_CPU_TILE_CHUNK_SIZE = 64


@dataclass(frozen=True)
class ReconstructionOptions:
    """Select the `losses` that a backbone decoder is trained with."""

    losses: tuple[LossName, ...] = PAPER_LOSS_NAMES

    def __post_init__(self) -> None:
        if not set(self.losses) & {"distance", "direction", "fape", "local_fape"}:
            raise InputError("model.decoder.options.losses must include distance, direction, fape or local_fape")


class ReconstructionLoss(nn.Module):
    """Compute the losses `loss_names` for decoder states of `width`, with a pair head of `pair_width`."""

    def __init__(self, loss_names: Sequence[str], width: int, pair_width: int) -> None:
        super().__init__()
        self.loss_names = tuple(loss_names)
        self.has_pair_head = "binned_distance" in loss_names or "binned_direction" in loss_names
        if self.has_pair_head:
            self.to_pair = Linear(width, pair_width, bias=False)
            self.pair_head = Head(pair_width, PAIR_CLASS_COUNT, bias=False)
        if "inverse_folding" in loss_names:
            self.sequence_head = Head(width, AMINO_ACID_CLASSES)

    def forward(self, decoded: Decoded, batch: Batch) -> dict[str, Loss]:
        """Return the named losses of `decoded` against the chains of `batch`."""
        if decoded.backbone is None:
            raise InputError(
                "the decoder returned no backbone: set reconstructs_backbone = False, and define loss_names and "
                "compute_losses"
            )
        layout = batch.layout
        tiles = build_pair_tiles(layout)
        predicted = decoded.backbone.float()
        pair_losses = {
            "distance": geometric.compute_distance_loss,
            "direction": geometric.compute_direction_loss,
            "fape": geometric.compute_fape_loss,
        }
        losses = {}
        with disable_autocast(predicted):
            for name, compute_loss in pair_losses.items():
                if name in self.loss_names:
                    losses[name] = compute_loss(predicted, batch.backbone, layout, tiles)
            if "local_fape" in self.loss_names:
                losses["local_fape"] = geometric.compute_local_fape_loss(predicted, batch.backbone, layout)
        if self.has_pair_head:
            losses |= self._compute_binned_losses(decoded.states, batch.backbone, tiles)
        if "inverse_folding" in self.loss_names:
            logits = self.sequence_head(decoded.states).float()
            cross_entropies = F.cross_entropy(logits, batch.amino_acids, reduction="none")
            losses["inverse_folding"] = sum_masked_loss(cross_entropies, layout.mask)
        return {name: losses[name] for name in self.loss_names}

    def _compute_binned_losses(self, states: Tensor, true: Backbone, tiles: PairTiles) -> dict[str, Loss]:
        with disable_autocast(true):
            distance_bins = compute_distance_bins(true, tiles)
            direction_bins = compute_direction_bins(true, tiles)
        # In float32, because the gradient of a gather is a long sum.
        column_states, row_states = self.to_pair(states).float().chunk(2, dim=1)
        distance_total, direction_total = sum_over_tiles(
            self._sum_cross_entropies,
            cast_to_autocast_dtype(tiles.gather_rows(row_states)),
            cast_to_autocast_dtype(tiles.gather_columns(column_states)),
            distance_bins,
            direction_bins,
            cpu_chunk_size=_CPU_TILE_CHUNK_SIZE,
            recompute_on_cpu=self.to_pair.out_features >= _MIN_CPU_RECOMPUTE_WIDTH,
        )
        pair_count = tiles.mask.sum()
        return {
            "binned_distance": Loss(distance_total, pair_count),
            "binned_direction": Loss(direction_total, len(_DIRECTION_AXIS_PAIRS) * pair_count),
        }

    @compilable
    def _sum_cross_entropies(
        self, rows: Tensor, columns: Tensor, distance_bins: Tensor, direction_bins: Tensor
    ) -> Float[Tensor, "2"]:
        rows = rows[:, :, None]
        columns = columns[:, None]
        pairs = torch.cat([columns * rows, columns - rows], dim=3).flatten(0, 2)
        features = cast_to_autocast_dtype(self.pair_head.compute_features(pairs))
        # Classes before pairs: a softmax over 16 classes is several times faster along the first axis.
        distance_weight, direction_weight = self.pair_head.output.weight.tensor_split([DISTANCE_BIN_COUNT])
        distance_logits = linear(distance_weight, features)[None]
        direction_logits = linear(direction_weight, features).unflatten(0, (-1, DIRECTION_BIN_COUNT))
        totals = [
            _sum_cross_entropy(distance_logits, distance_bins.reshape(1, -1)),
            _sum_cross_entropy(direction_logits, direction_bins.transpose(0, 1).flatten(1)),
        ]
        return torch.stack(totals)


def compute_distance_bins(true: Backbone, tiles: PairTiles) -> Int[Tensor, "tiles size size"]:
    """Return the bin of the distance between the virtual CB atoms of each pair in `tiles`, or -100 if masked."""
    cb = compute_virtual_cb(true)
    rows = tiles.gather_rows(cb).mT.contiguous()
    columns = tiles.gather_columns(cb).mT.contiguous()
    distances = (rows[..., None] - columns[:, :, None]).square().sum(1).sqrt()
    bins = ((distances - _FIRST_BIN_EDGE) / _BIN_WIDTH + 1).clamp(0, DISTANCE_BIN_COUNT - 1)
    return bins.masked_fill(~tiles.mask, _IGNORED_CLASS).long()


def compute_direction_bins(true: Backbone, tiles: PairTiles) -> Int[Tensor, "tiles 6 size size"]:
    """Return the bins of six dot products between the axes of each pair in `tiles`, or -100 if masked."""
    n, ca, c = true.unbind(1)
    axes = F.normalize(torch.stack([c - ca, n - ca, torch.linalg.cross(c - ca, n - ca)], 1), dim=2)
    rows = tiles.gather_rows(axes)
    columns = tiles.gather_columns(axes)
    dot_products = [
        rows[:, :, row_axis] @ columns[:, :, column_axis].mT for row_axis, column_axis in _DIRECTION_AXIS_PAIRS
    ]
    half_count = DIRECTION_BIN_COUNT // 2
    bins = torch.stack(dot_products, 1).mul_(half_count).ceil_().add_(half_count - 1)
    return bins.clamp_(0, DIRECTION_BIN_COUNT - 1).masked_fill_(~tiles.mask[:, None], _IGNORED_CLASS).long()


def _sum_cross_entropy(logits: Float[Tensor, "groups classes pairs"], targets: Int[Tensor, "groups pairs"]) -> Tensor:
    logits = logits.float()
    if logits.is_cpu:
        return F.cross_entropy(logits, targets, ignore_index=_IGNORED_CLASS, reduction="sum")
    # A comparison instead of an index keeps the backward pass elementwise, so the compiler fuses it into one kernel.
    is_target = torch.arange(logits.shape[1], device=logits.device)[:, None] == targets[:, None]
    cross_entropies = logits.logsumexp(1) - (logits * is_target).sum(1)
    return (cross_entropies * (targets != _IGNORED_CLASS)).sum()
