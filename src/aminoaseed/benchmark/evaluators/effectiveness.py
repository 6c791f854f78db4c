"""Effectiveness: how well a probe predicts a task's labels from a tokenizer's frozen features."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aminoaseed.benchmark.candidates import BenchmarkCandidate, intersect_masks
from aminoaseed.benchmark.config import AUTO, CODES, CONTINUOUS, IDS, BenchConfig
from aminoaseed.benchmark.evaluators.base import Evaluation, Evaluator
from aminoaseed.benchmark.probe.fitted import FittedProbe
from aminoaseed.benchmark.probe.fitting import fit_probe
from aminoaseed.benchmark.probe.inputs import ProbeFeatures, ProbeInputs
from aminoaseed.benchmark.probe.scoring import count_labeled_residues, get_task_metric, score_split
from aminoaseed.data.store import TRAIN
from aminoaseed.data.tasks.suite import Suite
from aminoaseed.data.tasks.task import Task
from aminoaseed.metrics.bootstrap import Score, average_over_seeds
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.errors import InputError

ResidueMasks = list[NDArray[np.bool_]]
logger = logging.getLogger(__name__)


class EffectivenessEvaluator(Evaluator[Task]):
    """Train a probe on a task's training split, select it on the validation split and score each test split."""

    @classmethod
    def find_datasets(cls, suite: Suite, suite_directory: Path) -> Mapping[str, Callable[[], Task]]:
        """Return the readers of the suite's tasks."""
        return suite.tasks

    def get_chains(self) -> Sequence[Chain]:
        """Return the chains of the examples within the protocol's length limit."""
        return [example.chain for example in self._task.examples]

    def compute_dataset_id(self) -> str:
        """Return a hash of the task's chains, labels, splits and groups."""
        return self.dataset.digest

    def validate_dataset(self) -> None:
        """Raise `InputError` if the task lacks a training, validation or test split."""
        self.dataset.validate_splits()
        if not self.dataset.test_splits:
            raise InputError(f"{self.name} has no test split")

    def log_dataset(self) -> None:
        """Log the task's type and size, its leaks and its degenerate splits."""
        task = self.dataset
        class_count = f" ({len(task.classes)} classes)" if task.task_type.has_classes else ""
        sizes = ", ".join(f"{len(indices):,} {split}" for split, indices in task.splits.items())
        logger.info("%s: %s%s; chains: %s", self.name, task.task_type.description, class_count, sizes)
        for split in task.test_splits:
            if reason := task.describe_degeneracy(split):
                logger.warning("Warning: %s is undefined on %s and excluded from means: %s.", self.name, split, reason)
            leaks = task.leaks[split]
            if leaks.near_duplicate_count or leaks.shared_group_count:
                message = "Warning: %s, %s: %d chains are near-duplicates of training chains, and %d share their group."
                logger.warning(message, self.name, split, leaks.near_duplicate_count, leaks.shared_group_count)

    def get_cache_key(self, candidate: BenchmarkCandidate) -> object:
        """Return the identity of the residues that are scored, so that adding a candidate does not repeat probes."""
        task = self.select_scored_residues(candidate)
        return None if task is None else [task.digest, task.note]

    def evaluate(self, candidate: BenchmarkCandidate) -> Evaluation:
        """Return a score for each test split, or none if `candidate` does not cover every split."""
        task = self.select_scored_residues(candidate)
        return Evaluation() if task is None else Evaluation(self.train_and_score(task, candidate)[1])

    def select_scored_residues(self, candidate: BenchmarkCandidate) -> Task | None:
        """Return the task with labels only where `candidate` is scored; None if it covers nothing of some split."""
        masks = self._coverage_masks.get(candidate.label)
        if masks is None:
            return None
        for other in self.compared_candidates:
            masks = intersect_masks(masks, self._coverage_masks.get(other.label, masks))
        return self._task.select_residues(masks)

    def train_and_score(self, task: Task, candidate: BenchmarkCandidate) -> tuple[FittedProbe | None, list[Score]]:
        """Train a probe for each seed on `task`, a result of `select_scored_residues`.

        Returns:
            The first seed's probe, or None if the training or validation split is degenerate; and each test split's
            mean score over the seeds.
        """
        probes = []
        seed_scores: dict[str, list[Score]] = {split: [] for split in self._task.test_splits}
        seed_count = self.config.seeds if task.describe_degeneracy(TRAIN) is None else 0
        for seed in range(self.config.seed, self.config.seed + seed_count):
            probe, inputs = self._fit_best_probe(task, candidate, seed)
            probes.append(probe)
            for split, scores in seed_scores.items():
                if task.describe_degeneracy(split) is None:
                    scores.append(score_split(probe.predict(inputs, task.splits[split]), task, split, self.config))
        first_probe = probes[0] if probes else None
        undefined_score = Score(self.name, "", get_task_metric(task.task_type).name, math.nan, np.empty(0))
        mean_scores = []
        for split, scores in seed_scores.items():
            score = average_over_seeds(scores) if scores else undefined_score
            details = self._describe_split(task, split, candidate, first_probe)
            mean_scores.append(replace(score, split=split, details=details))
        return first_probe, mean_scores

    @cached_property
    def _task(self) -> Task:
        """The dataset without the examples that exceed the protocol's length limit."""
        max_length = self.protocol.max_task_chain_length
        if max_length is None:
            return self.dataset
        examples = self.dataset.examples
        if self.dataset.task_type.is_per_chain:
            lengths = [count_labeled_residues(example) for example in examples]
        else:
            lengths = [len(example.chain) for example in examples]
        return self.dataset.select_residues([np.array(length <= max_length) for length in lengths])

    @cached_property
    def _coverage_masks(self) -> dict[str, ResidueMasks]:
        """The covered residues by label. A candidate that lacks a split is omitted, so it cannot limit the others."""
        masks_by_label = {}
        for candidate in self.context.candidates:
            masks = candidate.compute_coverage_masks(self.get_chains(), self.config.representation == CONTINUOUS)
            covered_splits = self._task.select_residues(masks).splits
            missing_splits = [split for split in self._task.splits if not covered_splits.get(split)]
            if missing_splits:
                message = "Warning: %s is not scored on %s: it covers nothing of the %s split."
                logger.warning(message, candidate.label, self.name, missing_splits[0])
                continue
            masks_by_label[candidate.label] = masks
            if (coverage := self._compute_coverage(masks)) < 1:
                message = "Warning: %s covers %.1f%% of the labeled residues of %s."
                logger.warning(message, candidate.label, 100 * coverage, self.name)
        return masks_by_label

    def _compute_coverage(self, masks: ResidueMasks) -> float:
        labels = np.concatenate([example.labels for example in self._task.examples])
        return float(np.concatenate(masks)[~np.isnan(labels)].mean())

    def _fit_best_probe(self, task: Task, candidate: BenchmarkCandidate, seed: int) -> tuple[FittedProbe, ProbeInputs]:
        """Fit a probe on each applicable representation, and return the first with the best validation score."""
        representations = _list_representations(candidate, self.config)
        all_features = self.get_features(candidate, latents=representations == [CONTINUOUS])
        features_by_chain = dict(zip(self.get_chains(), all_features, strict=True))
        chain_features = [features_by_chain[example.chain] for example in task.examples]
        fits = []
        for representation in representations:
            features = ProbeFeatures(candidate.tokenizer, representation, chain_features)
            description = f"{self.name}, {candidate.label}, {representation}"
            fits.append(fit_probe(task, features, self.config, seed, self.context.device, description))
        return max(fits, key=lambda fit: np.nan_to_num(fit[0].selection["validation"], nan=-math.inf))

    def _describe_split(
        self, task: Task, split: str, candidate: BenchmarkCandidate, probe: FittedProbe | None
    ) -> dict[str, object]:
        examples = [task.examples[index] for index in task.splits.get(split, [])]
        leaks = self.dataset.leaks[split]
        details: dict[str, object] = {
            "task_type": task.task_type.value,
            "chains": len(examples),
            "residues": sum(map(count_labeled_residues, examples)),
            "coverage": self._compute_coverage(self._coverage_masks[candidate.label]),
            "leaked_sequences": leaks.near_duplicate_count,
            "leaked_groups": leaks.shared_group_count,
            "note": "; ".join(filter(None, [task.describe_degeneracy(split), task.note])),
        }
        if probe is not None:
            details |= probe.selection
            details |= {"probe_input": probe.representation, "curve": list(probe.curve.items())}
        return details


def _list_representations(candidate: BenchmarkCandidate, config: BenchConfig) -> list[str]:
    representation = candidate.resolve_representation(config.representation, config)
    codebook = candidate.tokenizer.codebook
    if representation != AUTO or codebook is None:
        return [representation]
    # One-hot code vectors, such as the amino-acid control's, already are ids.
    is_one_hot = codebook.shape[0] == codebook.shape[1] and np.array_equal(codebook, np.eye(len(codebook)))
    return [CODES] if is_one_hot else [CODES, IDS]
