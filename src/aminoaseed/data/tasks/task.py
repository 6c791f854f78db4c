"""A labeled dataset, independent of the file format that it was read from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from aminoaseed.data.splitting import extract_kmers, find_near_duplicates
from aminoaseed.data.store import TRAIN, VALIDATION
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import hash_json


class TaskType(StrEnum):
    """Identify what a probe predicts. Saved probes store the values."""

    BINARY = "binary"
    """0 or 1 for each residue."""
    REGRESSION = "regression"
    """A number for each residue."""
    RESIDUE_CLASSES = "residue_classes"
    """An index into `Task.classes` for each residue."""
    CLASSES = "classes"
    """An index into `Task.classes` for each chain."""
    CHAIN_REGRESSION = "chain_regression"
    """A number for each chain."""

    @property
    def is_per_chain(self) -> bool:
        """Return whether a chain has one label instead of one for each residue."""
        return self in (TaskType.CLASSES, TaskType.CHAIN_REGRESSION)

    @property
    def is_regression(self) -> bool:
        """Return whether the labels are continuous."""
        return self in (TaskType.REGRESSION, TaskType.CHAIN_REGRESSION)

    @property
    def has_classes(self) -> bool:
        """Return whether the labels are indices into `Task.classes`."""
        return self in (TaskType.CLASSES, TaskType.RESIDUE_CLASSES)

    @property
    def description(self) -> str:
        """Return the name shown to users, such as "per-chain regression"."""
        level = "per-chain" if self.is_per_chain else "per-residue"
        if self.is_regression:
            return f"{level} regression"
        return f"{level} classes" if self.has_classes else f"{level} binary"


@dataclass(frozen=True)
class Example:
    """Hold one labeled chain.

    Attributes:
        chain: The structure.
        labels: `[residue_count]`, NaN for an unlabeled residue. A per-chain label is repeated at every
            residue that it covers.
        split: `train`, `validation` or the name of a test split.
        group: Examples of one group are not independent, so the bootstrap resamples them together.
    """

    chain: Chain
    labels: NDArray[np.float32]
    split: str
    group: str


@dataclass(frozen=True)
class LeakCounts:
    """Count the chains of an evaluation split that are related to the training split.

    Attributes:
        near_duplicate_count: Chains whose sequence is a near-duplicate of the training sequences.
        shared_group_count: Chains whose group also occurs in the training split.
    """

    near_duplicate_count: int
    shared_group_count: int


@dataclass(frozen=True)
class Task:
    """Hold the examples of one prediction task.

    Attributes:
        name: The name in result tables.
        task_type: What the labels mean.
        examples: The labeled chains of all splits.
        classes: The class names of a multiclass task.
        note: A known flaw of the data, which is copied to every result.
    """

    name: str
    task_type: TaskType
    examples: Sequence[Example]
    classes: Sequence[str] = ()
    note: str = ""

    def __getitem__(self, index: int) -> Chain:
        return self.examples[index].chain

    @cached_property
    def splits(self) -> dict[str, list[int]]:
        """Return the example indices of each split. `train` and `validation` are always keys."""
        splits: dict[str, list[int]] = {TRAIN: [], VALIDATION: []}
        for index, example in enumerate(self.examples):
            splits.setdefault(example.split, []).append(index)
        return splits

    @property
    def test_splits(self) -> list[str]:
        """Return the sorted names of the test splits."""
        return sorted(self.splits.keys() - {TRAIN, VALIDATION})

    @cached_property
    def digest(self) -> str:
        """Return the task's identity: a hash of its type, chains, labels, splits and groups.

        The task's name, the file names and the order of `examples` do not change it.
        """
        records = []
        for example in self.examples:
            label_digest = hashlib.sha256(example.labels.tobytes()).hexdigest()
            records.append((example.chain.digest, label_digest, example.split, example.group))
        return hash_json([self.task_type.value, sorted(records)])

    @cached_property
    def leaks(self) -> dict[str, LeakCounts]:
        """Return the leak counts of `validation` and of each test split."""
        training_examples = self._get_examples(TRAIN)
        training_groups = {example.group for example in training_examples}
        training_kmers = [extract_kmers(example.chain) for example in training_examples]
        leaks = {}
        for split in (VALIDATION, *self.test_splits):
            examples = self._get_examples(split)
            kmers = [extract_kmers(example.chain) for example in examples]
            is_near_duplicate = find_near_duplicates(kmers, training_kmers)
            shared_group_count = sum(example.group in training_groups for example in examples)
            leaks[split] = LeakCounts(int(is_near_duplicate.sum()), shared_group_count)
        return leaks

    def describe_degeneracy(self, split: str) -> str | None:
        """Return why a score on `split` is undefined, or None if it is defined.

        A probe is fitted on `train`, selected on `validation` and scored on `split`, so each of the three needs at
        least two distinct labels.
        """
        for required_split in (TRAIN, VALIDATION, split):
            examples = self._get_examples(required_split)
            if not examples:
                return f"the {required_split} split has no labeled chain"
            labels = np.concatenate([example.labels for example in examples])
            if np.nanmin(labels) == np.nanmax(labels):
                return f"all labels of the {required_split} split are equal"
        return None

    def select_residues(self, masks: Sequence[NDArray[np.bool_]]) -> Task:
        """Return a copy that has labels only where `masks` is true.

        Args:
            masks: One `[residue_count]` mask, or one scalar, for each example. An example with no label left is
                dropped.
        """
        examples = []
        for example, mask in zip(self.examples, masks, strict=True):
            labels = np.where(mask, example.labels, np.float32("nan"))
            if not np.isnan(labels).all():
                examples.append(example if mask.all() else replace(example, labels=labels))
        return replace(self, examples=examples)

    def validate_splits(self) -> None:
        """Raise InputError if the `train` or `validation` split is empty."""
        for split in (TRAIN, VALIDATION):
            if not self.splits[split]:
                raise InputError(f"{self.name} has no labeled chain in its {split} split, which a probe needs")

    def _get_examples(self, split: str) -> list[Example]:
        return [self.examples[index] for index in self.splits.get(split, [])]
