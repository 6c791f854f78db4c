"""A trained probe. Predicting with it does not import Lightning."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from aminoaseed.benchmark.probe.batches import create_probe_batch
from aminoaseed.benchmark.probe.heads import HeadState, SharedDropout, get_heads_class
from aminoaseed.benchmark.probe.inputs import ProbeInputs
from aminoaseed.benchmark.protocols import EvaluationProtocol

_POOLING_BATCH_SIZE = 64


class Standardization(NamedTuple):
    """Hold the statistics of the training split by which features and regression targets are standardized."""

    feature_mean: Float[Tensor, " width"]
    feature_std: Float[Tensor, " width"]
    target_mean: float = 0.0
    target_std: float = 1.0


@dataclass(frozen=True)
class FittedProbe:
    """Hold a trained head and what is needed to apply it.

    Attributes:
        representation: `codes`, `ids` or `continuous`.
        selection: The `validation` score, `learning_rate` and `step` of the head.
        curve: The best validation score among all heads, by step.
    """

    state: HeadState
    standardization: Standardization
    protocol: EvaluationProtocol
    representation: str
    selection: dict[str, float] = field(default_factory=dict)
    curve: dict[int, float] = field(default_factory=dict)

    def predict(self, inputs: ProbeInputs, example_indices: Sequence[int]) -> Float[Tensor, "targets outputs"]:
        """Return logits or regression values on the CPU, with a row for each labeled residue or each chain.

        Args:
            inputs: Features that have been standardized with `standardization`.
            example_indices: The examples of `inputs` to predict.
        """
        device = inputs.table.device
        heads = get_heads_class(self.protocol)(self.state).to(device)
        # In one batch, residues with equal tokens share one computation and so get exactly equal predictions.
        batch_size = _POOLING_BATCH_SIZE if inputs.pools_in_head else len(example_indices)
        outputs = []
        for start in range(0, len(example_indices), batch_size):
            indices = example_indices[start : start + batch_size]
            batch = create_probe_batch(inputs, indices).to(device)
            with torch.no_grad():
                outputs.append(heads(inputs, batch, len(indices), SharedDropout(0), torch.float32)[0].cpu())
        return torch.cat(outputs) * self.standardization.target_std + self.standardization.target_mean
