import numpy as np
import pytest
import torch
from benchmark.benchmark_support import FunctionTokenizer, create_config, create_features, create_task, is_hydrophobic
from sklearn.preprocessing import StandardScaler

from aminoaseed import load_tokenizer
from aminoaseed.benchmark.probe.inputs import ProbeInputs
from aminoaseed.data.tasks.task import TaskType


@pytest.fixture(scope="module")
def task():
    return create_task(TaskType.BINARY, is_hydrophobic)


def test_discrete_features_are_not_expanded_to_vectors(task):
    tokenizer = FunctionTokenizer("wide", np.ones((4, 4096)), lambda chain: np.arange(len(chain)) % 4)
    inputs = ProbeInputs(task.examples, task.task_type, create_features(task, tokenizer), create_config(), 0)
    assert (inputs.table.shape, inputs.keys.shape) == ((5, 4096), (4, 1))


def test_levels_are_summed_and_standardized_by_the_training_split(task):
    tokenizer = load_tokenizer("compact:levels=2", geometry=False, device="cpu")
    inputs = ProbeInputs(task.examples, task.task_type, create_features(task, tokenizer), create_config(), 0)
    inputs.standardize(*inputs.compute_mean_and_std(task.splits["train"]))
    vectors = {}
    for split in ("train", "test"):
        encodings = tokenizer.encode([task[index] for index in task.splits[split]])
        vectors[split] = np.concatenate([encoding.vectors for encoding in encodings])
    expected = StandardScaler().fit(vectors["train"]).transform(vectors["test"])
    actual, _ = inputs.look_up(torch.from_numpy(inputs.get_key_indices(task.splits["test"])))
    assert np.isclose(actual, expected, atol=1e-2).mean() > 0.99
