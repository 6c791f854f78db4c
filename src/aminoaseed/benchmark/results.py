"""The results of a benchmark in memory, and their means over tasks."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import aminoaseed
from aminoaseed.metrics.bootstrap import Score, average_over_splits
from aminoaseed.results.benchmark_files import FORMAT_VERSION, FigureData
from aminoaseed.utils.files import hash_json

Row = dict[str, Any]
EFFECTIVENESS = "effectiveness"
_MEAN_NAMES = {"binary": "sites"}
"""The `task` column of a mean is the task type, with this exception."""


@dataclass(frozen=True)
class ScoreRecord:
    """Hold a score with the tokenizer and the settings that produced it: one row of a result table."""

    tokenizer: str
    tokenizer_id: str
    representation: str
    protocol: str
    settings: str
    perspective: str
    score: Score

    def to_row(self) -> Row:
        """Return the record by column name."""
        score = self.score
        low, high = score.compute_interval()
        notes = ["undefined" if math.isnan(score.value) else "", score.details.get("note")]
        return {
            "tokenizer": self.tokenizer,
            "protocol": self.protocol,
            "perspective": self.perspective,
            "task": score.task,
            "split": score.split,
            "metric": score.metric,
            "value": score.value,
            "low": low,
            "high": high,
            "representation": self.representation,
            **score.details,
            "note": "; ".join(filter(None, notes)),
            **get_provenance(self.settings, self.tokenizer_id),
        }


@dataclass
class BenchmarkResults:
    """Hold what one call of `run_benchmark` or `train_probe` measured.

    Attributes:
        directory: The output directory.
        protocol: The name of the protocol.
        settings: The non-default scoring settings, as `key=value`.
        tokenizer_ids: The id of each candidate by label, in the order of the arguments.
        scores: One record for each row of `results.csv`.
        profiles: Each tokenizer's columns of `tokenizers.csv`, by label.
        figures: The data of the report's figures.
        failures: The error message of each structure file that was skipped.
    """

    directory: Path
    protocol: str
    settings: str
    tokenizer_ids: dict[str, str]
    scores: list[ScoreRecord] = field(default_factory=list)
    profiles: dict[str, Row] = field(default_factory=dict)
    figures: list[FigureData] = field(default_factory=list)
    failures: dict[Path, str] = field(default_factory=dict)

    @property
    def means(self) -> list[ScoreRecord]:
        """Each tokenizer's mean over the test splits of each task type."""
        return compute_means(self.scores)

    def add_scores(self, label: str, perspective: str, representation: str, scores: Iterable[Score]) -> None:
        """Append a record for each of `scores` of the candidate `label`."""
        tokenizer = (label, self.tokenizer_ids[label], representation)
        self.scores += [ScoreRecord(*tokenizer, self.protocol, self.settings, perspective, score) for score in scores]

    def to_rows(self) -> list[Row]:
        """Return `scores` as dicts with the columns of `results.csv`, such as `pandas.DataFrame` takes."""
        return [record.to_row() for record in self.scores]


def get_provenance(settings: str, tokenizer_id: str) -> Row:
    """Return the last columns of every result table."""
    return {
        "settings": settings,
        "tokenizer_id": tokenizer_id,
        "aminoaseed_version": aminoaseed.__version__,
        "format_version": FORMAT_VERSION,
    }


def compute_means(records: Sequence[ScoreRecord], include_partial: bool = False) -> list[ScoreRecord]:
    """Average the effectiveness scores in `records` over the test splits of each task type.

    A mean never mixes tokenizer ids, representations, protocols or settings. A split on which every tokenizer is
    undefined is excluded.

    Args:
        records: Scores of any perspectives.
        include_partial: Also average a tokenizer that lacks a task which another one has. Its mean is not comparable
            with theirs, and has another `mean_of` and `task_id`.
    """
    groups: dict[tuple[str, ...], list[ScoreRecord]] = defaultdict(list)
    for record in records:
        if record.perspective == EFFECTIVENESS:
            groups[record.protocol, record.settings, record.score.details["task_type"]].append(record)
    means = []
    for (_, _, task_type), group in groups.items():
        defined_splits = {_get_split_key(record) for record in group if not math.isnan(record.score.value)}
        included = [record for record in group if _get_split_key(record) in defined_splits] or group
        split_count = len({(record.score.task, record.score.split) for record in included})
        records_by_tokenizer = defaultdict(list)
        for record in included:
            records_by_tokenizer[record.tokenizer, record.tokenizer_id, record.representation].append(record)
        for tokenizer_records in records_by_tokenizer.values():
            if include_partial or len(tokenizer_records) == split_count:
                means.append(_average_records(tokenizer_records, _MEAN_NAMES.get(task_type, task_type)))
    return means


def _get_split_key(record: ScoreRecord) -> tuple[str, ...]:
    return record.score.task, record.score.details.get("task_id", ""), record.score.split


def _average_records(records: Sequence[ScoreRecord], name: str) -> ScoreRecord:
    records = sorted(records, key=_get_split_key)
    scores = [record.score for record in records]
    split_ids = sorted((score.details.get("task_id", ""), score.split) for score in scores)
    mean = average_over_splits(
        scores,
        name,
        mean_of=" ".join(sorted({score.task for score in scores})),
        task_id=hash_json(split_ids) if all(task_id for task_id, _ in split_ids) else "",
        chains=sum(score.details["chains"] for score in scores),
    )
    return replace(records[0], score=mean)
