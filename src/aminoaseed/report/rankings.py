"""Leaderboard entries, ordered by their score on one measure."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aminoaseed.benchmark.evaluators import EVALUATORS
from aminoaseed.metrics.definitions import Direction, MetricDefinition, get_metric_definition
from aminoaseed.report.components.tables import PairedTest
from aminoaseed.report.loading.entries import LeaderboardEntry, Measure, StoredScore

_PERSPECTIVE_ORDER = tuple(EVALUATORS)


@dataclass(frozen=True)
class Ranking:
    """Hold the entries that have a score on `measure`, by name. The best is first, and undefined scores are last."""

    measure: Measure
    entries: dict[str, LeaderboardEntry]

    @property
    def metric(self) -> MetricDefinition:
        """Return the definition of the measure's metric."""
        return get_metric_definition(self.measure.metric)

    @property
    def dataset(self) -> str:
        """Return the task with its split, or for a mean the tasks that it covers."""
        task = self.measure.task
        if task.mean_of:
            return task.members + task.qualifier
        return task.label if self.measure.split in ("test", "plain") else f"{task.label}, {self.measure.split}"

    @property
    def label(self) -> str:
        """Return a text that identifies the measure in a menu."""
        measure = self.measure
        subject = f"{measure.task.name} ({self.dataset})" if measure.task.mean_of else self.dataset
        protocol = "" if measure.protocol == "default" else f" [{measure.protocol} protocol]"
        return f"{subject}: {self.metric.title}{protocol}"

    def get_scores(self) -> dict[str, StoredScore]:
        """Return the score of each entry, by name."""
        return {name: entry.scores[self.measure] for name, entry in self.entries.items()}

    def get_values(self) -> dict[str, float]:
        """Return the value of each entry's score, by name."""
        return {name: score.value for name, score in self.get_scores().items()}

    def get_test(self, name: str, other_name: str) -> PairedTest | None:
        """Return the paired test of the entry `name` minus the entry `other_name`, or None if there is none."""
        return self.entries[name].tests.get((self.measure, self.entries[other_name]))


def build_rankings(entries: Sequence[LeaderboardEntry]) -> list[Ranking]:
    """Return one ranking for each measure of `entries`, ordered by protocol and perspective, with means first."""
    entries_by_measure: dict[Measure, list[LeaderboardEntry]] = {}
    for entry in entries:
        for measure in entry.scores:
            entries_by_measure.setdefault(measure, []).append(entry)
    measures = sorted(entries_by_measure, key=_get_measure_order)
    return [_rank_entries(measure, entries_by_measure[measure]) for measure in measures]


def stack_scores(scores: Iterable[StoredScore], metric: MetricDefinition) -> NDArray[np.float64]:
    """Return `[3, score_count]`: the values, lower bounds and upper bounds of `scores`, in the displayed unit."""
    return metric.scale * np.array([(score.value, score.low, score.high) for score in scores]).T


def _rank_entries(measure: Measure, entries: Sequence[LeaderboardEntry]) -> Ranking:
    direction = get_metric_definition(measure.metric).direction or Direction.HIGHER

    def get_sort_key(entry: LeaderboardEntry) -> float:
        value = entry.scores[measure].value
        return math.inf if math.isnan(value) else -direction * value

    return Ranking(measure, {entry.name: entry for entry in sorted(entries, key=get_sort_key)})


def _get_measure_order(measure: Measure) -> tuple[str, int, bool]:
    is_listed = measure.perspective in _PERSPECTIVE_ORDER
    index = _PERSPECTIVE_ORDER.index(measure.perspective) if is_listed else len(_PERSPECTIVE_ORDER)
    return measure.protocol, index, not measure.task.mean_of
