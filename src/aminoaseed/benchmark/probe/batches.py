"""The index tensors of one probe batch. They are built on the host; the features stay on the device."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from numpy.typing import NDArray
from torch import Tensor

from aminoaseed.benchmark.probe.inputs import ProbeInputs
from aminoaseed.benchmark.protocols import EvaluationProtocol
from aminoaseed.data.tasks.task import TaskType


class ProbeBatch(NamedTuple):
    """Hold the items and the targets of some examples. Appending zeros to its tensors does not change its loss."""

    key_indices: Int[Tensor, " items"]
    """The rows of `ProbeInputs.keys` that the heads read."""
    example_numbers: Int[Tensor, " items"]
    """If the heads pool, the example of each item within the batch, counted from 1. Otherwise it is empty."""
    output_indices: Int[Tensor, " targets"]
    """The output row of the heads that predicts each target."""
    targets: Float[Tensor, " targets"]
    loss_weights: Float[Tensor, " targets"]

    def to(self, device: torch.device) -> ProbeBatch:
        """Return a copy on `device`."""
        return ProbeBatch(*(tensor.to(device, non_blocking=device.type == "cuda") for tensor in self))


def create_probe_batch(
    inputs: ProbeInputs,
    example_indices: Sequence[int],
    targets: NDArray[np.float32] | None = None,
    balance_classes: bool = False,
) -> ProbeBatch:
    """Build a batch on the CPU.

    Args:
        inputs: The features of the task.
        example_indices: The examples in the batch.
        targets: The result of `compute_targets`, or None for prediction.
        balance_classes: Give the targets 0 and 1 equal total weight. Otherwise the loss is a plain mean.
    """
    key_indices = inputs.get_key_indices(example_indices)
    example_numbers = np.empty(0, dtype=np.int64)
    if inputs.pools_in_head:
        output_indices = np.arange(len(example_indices))
        example_numbers = np.repeat(output_indices + 1, inputs.lengths[list(example_indices)])
    elif inputs.shares_equal_keys:
        key_indices, output_indices = np.unique(key_indices, return_inverse=True)
    else:
        output_indices = np.arange(len(key_indices))
    if targets is None:
        targets = np.zeros(len(output_indices), np.float32)
    loss_weights = np.full(len(targets), 1 / len(targets), np.float32)
    if balance_classes:
        positive_fraction = targets.mean()
        loss_weights *= 0.5 / np.where(targets == 1, positive_fraction, 1 - positive_fraction)
    return ProbeBatch(*map(torch.from_numpy, (key_indices, example_numbers, output_indices, targets, loss_weights)))


def compute_targets(
    labels: NDArray[np.float32], lengths: NDArray[Any], task_type: TaskType, protocol: EvaluationProtocol
) -> NDArray[np.float32]:
    """Return one target for each labeled residue of a batch, or for each chain in a per-chain task.

    Args:
        labels: The concatenated labels of the batch's chains, NaN for an unlabeled residue.
        lengths: The number of labeled residues of each chain.
        task_type: The type of the labels.
        protocol: The protocol, which may truncate the labels of a batch that needs no padding.
    """
    labels = labels[~np.isnan(labels)]
    if task_type.is_per_chain:
        return labels[lengths.cumsum() - 1]
    if protocol.truncates_labels and (lengths == lengths[0]).all():
        return np.trunc(labels)
    return labels
