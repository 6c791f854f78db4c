import numpy as np
import pytest
import torch
from benchmark.benchmark_support import create_config, create_task, is_hydrophobic
from sklearn.metrics import roc_auc_score

from aminoaseed.benchmark.probe.batches import compute_targets
from aminoaseed.benchmark.probe.scoring import score_split
from aminoaseed.benchmark.protocols import PROTOCOLS
from aminoaseed.data.tasks.task import TaskType


def test_auroc_covers_the_split_by_default_and_is_a_batch_mean_for_the_paper():
    task = create_task(TaskType.BINARY, is_hydrophobic)
    chain_labels = [task.examples[index].labels for index in task.splits["test"]]
    for labels in chain_labels[8:]:
        labels[:] = 0
    targets = np.concatenate(chain_labels)
    outputs = torch.tensor(targets + np.random.default_rng(0).normal(size=len(targets)))[:, None]
    assert score_split(outputs, task, "test", create_config()).value == pytest.approx(roc_auc_score(targets, outputs))
    # The second batch has no positive, which the authors' code scores as 0.
    first_batch = slice(sum(map(len, chain_labels[:8])))
    expected = roc_auc_score(targets[first_batch], outputs[first_batch]) / 2
    assert score_split(outputs, task, "test", create_config("protocol=paper")).value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("protocol", "lengths", "expected"),
    [
        ("paper", [2, 2], [1, 2, 3, 4]),
        ("paper", [1, 3], [1.5, 2.5, 3.5, 4.5]),
        ("default", [2, 2], [1.5, 2.5, 3.5, 4.5]),
    ],
)
def test_paper_protocol_truncates_labels_of_equally_long_chains(protocol, lengths, expected):
    labels = np.array([1.5, np.nan, 2.5, 3.5, 4.5], np.float32)
    assert compute_targets(labels, np.array(lengths), TaskType.REGRESSION, PROTOCOLS[protocol]).tolist() == expected
