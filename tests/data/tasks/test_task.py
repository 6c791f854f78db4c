from dataclasses import replace

import numpy as np
import pytest
from support import read_sample_chains

from aminoaseed import InputError
from aminoaseed.data.tasks.task import Example, LeakCounts, Task, TaskType

SPLITS = ("train", "validation", "test")


def create_example(chain, split, group=None):
    labels = (np.arange(len(chain)) % 2).astype(np.float32)
    return Example(chain, labels, split, group or chain.digest)


@pytest.fixture
def task():
    chains = [read_sample_chains()[index] for index in (0, 2, -1)]
    return Task("sites", TaskType.BINARY, list(map(create_example, chains, SPLITS, strict=True)))


def test_digest_ignores_names_and_order(task):
    renamed = [replace(example, chain=example.chain.replace(name="other")) for example in task.examples]
    assert replace(task, name="other", examples=renamed[::-1]).digest == task.digest


def test_digest_depends_on_the_content(task):
    first, *others = task.examples
    changed_examples = [
        replace(first, labels=1 - first.labels),
        replace(first, split="test"),
        replace(first, group="other"),
        replace(first, chain=first.chain.replace(coords=first.chain.coords + 1)),
    ]
    digests = {replace(task, examples=[example, *others]).digest for example in changed_examples}
    digests |= {task.digest, replace(task, task_type=TaskType.REGRESSION).digest}
    assert len(digests) == 6


def test_leaks_count_near_duplicates_and_shared_groups(task):
    training_example, validation_example, _ = task.examples
    trimmed_copy = create_example(training_example.chain[10:], "test")
    relative = create_example(validation_example.chain[5:], "validation", training_example.group)
    leaks = replace(task, examples=[*task.examples, trimmed_copy, relative]).leaks
    assert leaks == {"validation": LeakCounts(0, 1), "test": LeakCounts(1, 0)}


@pytest.mark.parametrize("split", SPLITS)
def test_a_split_with_one_label_is_degenerate(task, split):
    assert task.describe_degeneracy("test") is None
    masks = [(example.labels == 1) | (example.split != split) for example in task.examples]
    assert task.select_residues(masks).describe_degeneracy("test") == f"all labels of the {split} split are equal"


def test_select_residues_drops_examples_without_labels(task):
    selected = task.select_residues([np.array(example.split != "validation") for example in task.examples])
    assert selected.splits == {"train": [0], "validation": [], "test": [1]}
    with pytest.raises(InputError, match="no labeled chain in its validation split"):
        selected.validate_splits()
