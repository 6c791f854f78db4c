"""The base class of a benchmark perspective."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from aminoaseed.benchmark.candidates import BenchmarkCandidate, Features, intersect_masks
from aminoaseed.benchmark.config import BenchConfig
from aminoaseed.data.tasks.suite import Suite
from aminoaseed.metrics.bootstrap import Score
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.files import hash_json


@dataclass(frozen=True)
class BenchmarkContext:
    """Hold what all evaluators of one benchmark share."""

    config: BenchConfig
    candidates: Sequence[BenchmarkCandidate]
    device: torch.device


@dataclass
class Evaluation:
    """Hold one candidate's results on one dataset.

    Attributes:
        figures: JSON-serializable data for the report by figure type. A value of None is skipped.
    """

    scores: list[Score] = field(default_factory=list)
    figures: dict[str, dict[str, Any] | None] = field(default_factory=dict)


class Evaluator[Dataset](ABC):
    """Score candidates on one dataset from one perspective.

    To add a perspective, implement the three abstract methods and register the class in `EVALUATORS`. The runner
    creates one instance for each dataset, so a `cached_property` can hold work that the candidates share.

    Args:
        name: The dataset's name, which is the `task` column of its scores.
        dataset: What a reader from `find_datasets` returned.
        context: The settings, candidates and device of the benchmark.
        is_first: Whether this is the perspective's first dataset. Some figures are only drawn for that one.
    """

    builtin_datasets: ClassVar[Mapping[str, Callable[[], Any]]] = {}
    """Readers of datasets that are not part of a suite, and are evaluated with every suite."""

    def __init__(self, name: str, dataset: Dataset, context: BenchmarkContext, is_first: bool = False) -> None:
        self.name = name
        self.dataset = dataset
        self.context = context
        self.is_first = is_first
        self.config = context.config
        self.protocol = context.config.evaluation_protocol

    @classmethod
    @abstractmethod
    def find_datasets(cls, suite: Suite, suite_directory: Path) -> Mapping[str, Callable[[], Dataset]]:
        """Return a reader for each dataset of this perspective in the suite, by name."""

    @abstractmethod
    def get_chains(self) -> Sequence[Chain]:
        """Return all chains of the dataset."""

    @abstractmethod
    def evaluate(self, candidate: BenchmarkCandidate) -> Evaluation:
        """Score `candidate`. The runner caches the result under `get_cache_key(candidate)`."""

    def applies_to(self, candidate: BenchmarkCandidate) -> bool:
        """Return whether `candidate` has the capabilities that this perspective needs."""
        return True

    def validate_dataset(self) -> None:  # noqa: B027
        """Raise `InputError` if the dataset cannot be evaluated. The runner calls this before any scoring."""

    def log_dataset(self) -> None:  # noqa: B027
        """Log what users must know about the dataset, even if all of its scores are cached."""

    def compute_dataset_id(self) -> str:
        """Return a hash of the dataset's content, the `task_id` column. Override it if there are labels."""
        return hash_json([chain.digest for chain in self.get_chains()])

    def get_cache_key(self, candidate: BenchmarkCandidate) -> object:
        """Return JSON values that a result depends on, besides `candidate`, the dataset and the settings."""
        return [other.cache_key for other in self.compared_candidates]

    @cached_property
    def compared_candidates(self) -> list[BenchmarkCandidate]:
        """The candidates whose coverage limits the residues on which every candidate is scored."""
        if not self.protocol.uses_shared_residues:
            return []
        return [candidate for candidate in self.context.candidates if not candidate.is_control]

    def get_features(self, candidate: BenchmarkCandidate, latents: bool = False) -> list[Features]:
        """Return the tokens or vectors, or with `latents` the encoder's outputs, for each of `get_chains()`."""
        return candidate.compute_features(self.get_chains(), latents)

    def get_shared_values(
        self, candidate: BenchmarkCandidate, *other_candidates: BenchmarkCandidate
    ) -> tuple[list[NDArray[Any]], float]:
        """Restrict the features of `candidate` to the residues that all compared candidates cover.

        Args:
            candidate: The candidate whose features are returned.
            other_candidates: Further candidates that must cover a residue. One that covers no chain is ignored.

        Returns:
            The tokens or vectors for each of `get_chains()`, and the fraction of residues that `candidate` covers.
        """
        chains = self.get_chains()
        features = self.get_features(candidate)
        masks = [np.ones(len(chain), dtype=bool) for chain in chains]
        for other in (*self.compared_candidates, *other_candidates):
            other_masks = other.compute_coverage_masks(chains)
            if any(mask.any() for mask in other_masks):
                masks = intersect_masks(masks, other_masks)
        shared_values = [values[mask[positions]] for (positions, values), mask in zip(features, masks, strict=True)]
        coverage = sum(len(positions) for positions, _ in features) / sum(map(len, chains))
        return shared_values, coverage


class ChainSetEvaluator(Evaluator[list[Chain]]):
    """Score candidates on each held-out set of a suite."""

    @classmethod
    def find_datasets(cls, suite: Suite, suite_directory: Path) -> Mapping[str, Callable[[], list[Chain]]]:
        """Return the readers of the suite's held-out sets."""
        return suite.sets

    def get_chains(self) -> Sequence[Chain]:
        """Return the chains of the set."""
        return self.dataset
