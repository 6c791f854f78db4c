"""The score of a probe's outputs on a test split."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from aminoaseed.benchmark.config import BenchConfig
from aminoaseed.benchmark.probe.batches import compute_targets
from aminoaseed.benchmark.protocols import PAPER_BATCH_SIZE
from aminoaseed.data.tasks.task import Example, Task, TaskType
from aminoaseed.metrics import statistics
from aminoaseed.metrics.bootstrap import Bootstrap, Score

_PER_CHAIN_BATCH_SIZE = 64


class TaskMetric(NamedTuple):
    """Hold the name and the implementation of the metric of a task type."""

    name: str
    create_scorer: statistics.ScorerFactory


def get_task_metric(task_type: TaskType) -> TaskMetric:
    """Return the metric that is reported for `task_type`."""
    if task_type.is_regression:
        return TaskMetric("spearman", statistics.create_spearman_scorer)
    if task_type.has_classes:
        return TaskMetric("macro_f1", statistics.create_macro_f1_scorer)
    return TaskMetric("auroc", statistics.create_auroc_scorer)


def get_batch_size(task_type: TaskType) -> int:
    """Return the number of chains in a training batch."""
    return _PER_CHAIN_BATCH_SIZE if task_type.is_per_chain else PAPER_BATCH_SIZE


def count_labeled_residues(example: Example) -> int:
    """Return the number of residues of `example` that have a label."""
    return int(np.count_nonzero(~np.isnan(example.labels)))


def convert_to_predictions(outputs: Float[Tensor, "*rows outputs"], task_type: TaskType) -> Tensor:
    """Return class indices, logits or regression values of shape `[...]` from `outputs` of shape `[..., count]`."""
    return outputs.argmax(-1) if task_type.has_classes else outputs.squeeze(-1)


def score_split(outputs: Float[Tensor, "targets outputs"], task: Task, split: str, config: BenchConfig) -> Score:
    """Return the score of `outputs`, which has a row for each target of `split`, with its bootstrap resamples."""
    task_type = task.task_type
    examples = [task.examples[index] for index in task.splits[split]]
    lengths = [count_labeled_residues(example) for example in examples]
    batch_targets = []
    batch_size = get_batch_size(task_type)
    for start in range(0, len(examples), batch_size):
        labels = np.concatenate([example.labels for example in examples[start : start + batch_size]])
        batch_lengths = np.array(lengths[start : start + batch_size])
        batch_targets.append(compute_targets(labels, batch_lengths, task_type, config.evaluation_protocol))
    predictions = convert_to_predictions(outputs, task_type).numpy()
    metric = get_task_metric(task_type)

    if config.evaluation_protocol.averages_over_batches and not task_type.is_regression:
        bootstrap = Bootstrap([f"{index:09d}" for index in range(len(batch_targets))], config.resamples)
        scorer = statistics.create_mean_scorer(_score_batches(predictions, batch_targets, task_type))
    else:
        bootstrap = Bootstrap([example.group for example in examples], config.resamples)
        group_indices = bootstrap.group_indices if task_type.is_per_chain else bootstrap.group_indices.repeat(lengths)
        scorer = metric.create_scorer(predictions, np.concatenate(batch_targets), group_indices)
    return bootstrap.compute_score(scorer, task.name, split, metric.name)


def _score_batches(
    predictions: NDArray[Any], batch_targets: Sequence[NDArray[Any]], task_type: TaskType
) -> NDArray[np.float64]:
    """Return the authors' score of each batch: a class that is only predicted counts, and undefined counts as 0."""
    create_scorer: statistics.ScorerFactory = statistics.create_auroc_scorer
    if task_type.has_classes:
        create_scorer = partial(statistics.create_macro_f1_scorer, include_predicted_classes=True)
    boundaries = np.cumsum([len(targets) for targets in batch_targets])[:-1]
    batches = zip(np.split(predictions, boundaries), batch_targets, strict=True)
    return np.nan_to_num([statistics.compute_point_estimate(create_scorer, *batch) for batch in batches])
