"""Benchmark results, loaded as one leaderboard entry for each tokenizer, protocol and representation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from aminoaseed.report.components.tables import PairedTest
from aminoaseed.report.loading.errors import ErrorCollector
from aminoaseed.report.loading.tasks import ScoredTask, TaskRegistry
from aminoaseed.results.benchmark_files import (
    CONTROLS,
    COSINES,
    DIFFERENCES,
    FIGURE_DATA_DIRECTORY,
    RESULTS,
    SUMMARY,
    TOKENIZERS,
    FigureData,
)
from aminoaseed.results.score_tables import ResultRow, parse_number, read_result_table
from aminoaseed.utils.errors import InputError

_MEASURE_COLUMNS = ("protocol", "perspective", "task", "split", "metric")
_SCORE_COLUMNS = ("tokenizer", *_MEASURE_COLUMNS, "value", "low", "high")
_DIFFERENCE_COLUMNS = (*_SCORE_COLUMNS, "other", "real", "representation", "other_representation")
_COSINE_COLUMNS = ("tokenizer", "task", "split", "from", "to", "share")
_ENTRY_COLUMNS = ("tokenizer", "tokenizer_id", "protocol", "representation")


class Measure(NamedTuple):
    """Identify what a score measures. Only scores of the same measure are compared."""

    protocol: str
    perspective: str
    task: ScoredTask
    split: str
    metric: str


class StoredScore(NamedTuple):
    """Hold a score with its 95% interval, and the `row` from which it was read."""

    value: float
    low: float
    high: float
    row: ResultRow


class LoadedFigure(NamedTuple):
    """Hold the `data` of a `FigureData` file, with its `task` and its `path`."""

    task: ScoredTask
    path: Path
    data: dict[str, Any]


@dataclass(eq=False)
class LeaderboardEntry:
    """Hold all results of one tokenizer under one protocol and one representation.

    Attributes:
        source: The results directory, or the table if it was read alone.
        name: The unique display name.
        short_name: The display name without the representation and the protocol.
        profile: The row of `tokenizers.csv`.
        cosine_histograms: The center and the fraction of each bin, by task and split.
        figures: The figure data, by figure type and task.
        tests: The paired test of this entry minus another one, by measure and that entry.
    """

    tokenizer: str
    tokenizer_id: str
    protocol: str
    representation: str
    source: Path
    name: str = ""
    short_name: str = ""
    scores: dict[Measure, StoredScore] = field(default_factory=dict)
    profile: ResultRow = field(default_factory=dict)
    cosine_histograms: dict[tuple[ScoredTask, str], dict[float, float]] = field(default_factory=dict)
    figures: dict[str, dict[ScoredTask, LoadedFigure]] = field(default_factory=dict)
    tests: dict[tuple[Measure, LeaderboardEntry], PairedTest] = field(default_factory=dict)

    @property
    def is_control(self) -> bool:
        """Return whether the tokenizer is a control, which has no access to the structure."""
        return self.tokenizer in CONTROLS

    def get_figures(self, figure_type: str) -> list[LoadedFigure]:
        """Return the figure data of `figure_type`, in order of task name."""
        figures = self.figures.get(figure_type, {}).values()
        return sorted(figures, key=lambda figure: figure.task.label)


class EntryLoader:
    """Load results directories into `entries`. A tokenizer with equal scores in several of them gets one entry.

    Args:
        error_collector: Receives the errors of files that are skipped.
    """

    def __init__(self, error_collector: ErrorCollector) -> None:
        self.entries: list[LeaderboardEntry] = []
        self.sources: list[Path] = []
        self.task_registry = TaskRegistry()
        self._error_collector = error_collector

    def load_results(self, table_path: Path) -> bool:
        """Load the `results.csv` at `table_path` and the files beside it, and return whether it has any score.

        A table with another file name is read alone.
        """
        is_directory_table = table_path.name == RESULTS
        source = table_path.parent if is_directory_table else table_path
        scores = self._read_scores(table_path)
        if not scores:
            return False
        self.sources.append(source)
        self.task_registry.infer_missing_ids(source, [score.row for score in scores])
        if is_directory_table:
            scores += self._read_scores(source / SUMMARY)
        scores_by_entry: dict[tuple[str, ...], dict[Measure, StoredScore]] = defaultdict(dict)
        for score in scores:
            scores_by_entry[_get_entry_key(score.row)][self._get_measure(source, score.row)] = score
        entries = [self._merge_entry(key, entry_scores, source) for key, entry_scores in scores_by_entry.items()]
        if is_directory_table:
            self._load_tests(source, entries)
            self._load_tokenizer_data(source, entries, scores)
        return True

    def _read_scores(self, path: Path) -> list[StoredScore]:
        with self._error_collector.collect_errors(path, ValueError):
            return [_parse_score(row) for row in read_result_table(path, _SCORE_COLUMNS)]
        return []

    def _get_measure(self, source: Path, row: ResultRow) -> Measure:
        task = self.task_registry.get_task(source, row)
        return Measure(row["protocol"], row["perspective"], task, row["split"], row["metric"])

    def _merge_entry(self, key: tuple[str, ...], scores: dict[Measure, StoredScore], source: Path) -> LeaderboardEntry:
        for entry in self.entries:
            if (entry.tokenizer, entry.tokenizer_id, entry.protocol, entry.representation) != key:
                continue
            shared_measures = scores.keys() & entry.scores.keys()
            if all(_are_scores_equal(scores[measure], entry.scores[measure]) for measure in shared_measures):
                entry.scores |= scores
                return entry
        tokenizer, tokenizer_id, protocol, representation = key
        entry = LeaderboardEntry(tokenizer, tokenizer_id, protocol, representation, source, scores=scores)
        self.entries.append(entry)
        return entry

    def _load_tests(self, source: Path, entries: Sequence[LeaderboardEntry]) -> None:
        # After a partial rerun, one label can belong to different tokenizers on different tasks.
        entries_by_key = {
            (measure, entry.tokenizer, entry.representation): entry for entry in entries for measure in entry.scores
        }
        with self._error_collector.collect_errors(source / DIFFERENCES, ValueError):
            for row in read_result_table(source / DIFFERENCES, _DIFFERENCE_COLUMNS):
                measure = self._get_measure(source, row)
                first = entries_by_key.get((measure, row["tokenizer"], row["representation"]))
                second = entries_by_key.get((measure, row["other"], row["other_representation"]))
                test = PairedTest(parse_number(row["low"]), parse_number(row["high"]), row["real"].lower() == "true")
                if first and second and math.isfinite(test.high - test.low):
                    first.tests[measure, second] = test
                    second.tests[measure, first] = test.negate()

    def _load_tokenizer_data(
        self, source: Path, entries: Sequence[LeaderboardEntry], scores: Sequence[StoredScore]
    ) -> None:
        """Load the profiles, cosines and figure data, which depend on no representation and record no task id."""
        # Of one tokenizer's entries, the one that has perspectives other than effectiveness gets them.
        entries_by_key: dict[tuple[str, ...], LeaderboardEntry] = {}
        for entry in sorted(entries, key=_has_probe_independent_scores):
            entries_by_key[entry.tokenizer, entry.tokenizer_id, entry.protocol] = entry
        task_ids = {}
        for score in scores:
            if score.row["perspective"] != "effectiveness":
                task_ids[score.row["tokenizer"], score.row["task"]] = score.row.get("task_id", "")

        def get_task(tokenizer: str, name: str) -> ScoredTask:
            return self.task_registry.get_task(source, {"task": name, "task_id": task_ids.get((tokenizer, name), "")})

        with self._error_collector.collect_errors(source / TOKENIZERS):
            for row in read_result_table(source / TOKENIZERS, ["tokenizer"]):
                if profiled_entry := entries_by_key.get(_get_entry_key(row)[:3]):
                    profiled_entry.profile = row
        with self._error_collector.collect_errors(source / COSINES, ValueError):
            for row in read_result_table(source / COSINES, _COSINE_COLUMNS):
                key = _get_entry_key(row)[:3]
                if key in entries_by_key:
                    task = get_task(row["tokenizer"], row["task"])
                    histogram = entries_by_key[key].cosine_histograms.setdefault((task, row["split"]), {})
                    bin_center = (float(row["from"]) + float(row["to"])) / 2
                    histogram[bin_center] = parse_number(row["share"])
        for path in sorted(source.glob(f"{FIGURE_DATA_DIRECTORY}/[!.]*.json")):
            with self._error_collector.collect_errors(path):
                figure = FigureData.read(path)
                key = (figure.tokenizer, figure.tokenizer_id, figure.protocol)
                if key in entries_by_key:
                    task = get_task(figure.tokenizer, figure.task)
                    figures = entries_by_key[key].figures.setdefault(figure.kind, {})
                    figures[task] = LoadedFigure(task, path, figure.data)


def _parse_score(row: ResultRow) -> StoredScore:
    for name in _MEASURE_COLUMNS:
        if not row[name]:
            raise InputError(f"a row of the tokenizer {row['tokenizer']!r} has no {name}")
    return StoredScore(parse_number(row["value"]), parse_number(row["low"]), parse_number(row["high"]), row)


def _get_entry_key(row: ResultRow) -> tuple[str, ...]:
    return tuple(row.get(name, "") for name in _ENTRY_COLUMNS)


def _are_scores_equal(first: StoredScore, second: StoredScore) -> bool:
    return all(first.row.get(name) == second.row.get(name) for name in ("value", "chains", "residues"))


def _has_probe_independent_scores(entry: LeaderboardEntry) -> bool:
    return any(measure.perspective != "effectiveness" for measure in entry.scores)
