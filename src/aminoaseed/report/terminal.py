"""Benchmark results as text tables and sentences on standard output."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aminoaseed.metrics.bootstrap import Score, compute_difference
from aminoaseed.metrics.definitions import METRIC_DEFINITIONS, get_metric_definition
from aminoaseed.report.components.tables import PairedTest
from aminoaseed.report.verdicts import describe_lead
from aminoaseed.results.benchmark_files import CONTROLS

if TYPE_CHECKING:
    from aminoaseed.benchmark.results import BenchmarkResults, ScoreRecord

# These are only in results.csv.
_OMITTED_METRICS = (
    "pearson_rmsd",
    "spearman_rmsd",
    "mean_cosine",
    "near_duplicates",
    "perplexity",
    "muv",
    "rmsd_corrupted",
)
_PROFILE_COLUMNS = ("bits_per_residue", "residues_per_second", "changed_by_noise", "changed_by_cut")
_CELL_WIDTH = 22
_ROW_TITLE_WIDTH = 40
_UNWRAPPED_WIDTH = 1000

type _Cells = dict[str, dict[str, str]]
"""The text of each cell, by row title and tokenizer."""


def print_table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print `rows` below the headings `columns`. No text is parsed as markup."""
    table = Table(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(columns):
        table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else _UNWRAPPED_WIDTH).print(table)


def print_comparison(results: BenchmarkResults, every_split: bool = False) -> None:
    """Print the main scores in `results`, and for each type of task the leader and whether its lead is significant.

    Args:
        results: The results of a benchmark or a probe.
        every_split: Whether to print the score of each test split instead of the mean of each type of task.
    """
    means = results.means
    records = [] if every_split else list(means)
    for record in results.scores:
        if record.perspective == "effectiveness":
            is_printed = every_split
        else:
            is_printed = record.score.metric not in _OMITTED_METRICS
        if is_printed:
            records.append(record)
    cells = _format_scores(records) | _format_profiles(results)

    labels = list(results.tokenizer_ids)
    column_count = len(labels)
    if sys.stdout.isatty():
        column_count = max(1, (Console().width - _ROW_TITLE_WIDTH) // _CELL_WIDTH)
    for page_labels in batched(labels, column_count, strict=False):
        rows = []
        for title, texts in cells.items():
            if texts.keys() & set(page_labels):
                rows.append([title, *(texts.get(label, "") for label in page_labels)])
        print_table(f"Protocol {results.protocol}, with 95% intervals", ["", *page_labels], rows)
    for line in (*_describe_leads(means), *_describe_notes(results.scores)):
        print(line)


def _format_scores(records: Sequence[ScoreRecord]) -> _Cells:
    cells: _Cells = defaultdict(dict)
    for record in records:
        score = record.score
        metric = get_metric_definition(score.metric)
        dataset = score.task if score.split in ("test", "plain", "mean") else f"{score.task}, {score.split}"
        text = metric.format_value(score.value)
        low, high = score.compute_interval()
        if low < high:
            text += f" ({metric.format_value(low)}, {metric.format_value(high)})"
        cells[f"{dataset}: {metric.label}"][record.tokenizer] = text
    return cells


def _format_profiles(results: BenchmarkResults) -> _Cells:
    cells: _Cells = defaultdict(dict)
    for label, profile in results.profiles.items():
        for name in _PROFILE_COLUMNS:
            if profile.get(name) is not None:
                metric = METRIC_DEFINITIONS[name]
                cells[metric.label][label] = metric.format_value(profile[name])
        if profile.get("sees_sequence") is not None:
            cells["Uses the sequence"][label] = "yes" if profile["sees_sequence"] else "no"
    return cells


def _describe_leads(means: Sequence[ScoreRecord]) -> list[str]:
    scores_by_task: dict[str, dict[str, Score]] = defaultdict(dict)
    for record in means:
        scores_by_task[record.score.task][record.tokenizer] = record.score
    return [f"{task}: {_describe_lead(scores)}" for task, scores in scores_by_task.items() if len(scores) > 1]


def _describe_lead(scores: dict[str, Score]) -> str:
    def compute_test(label: str, other_label: str) -> PairedTest | None:
        difference = compute_difference(scores[label], scores[other_label])
        if difference.is_significant is None:
            return None
        return PairedTest(difference.low, difference.high, difference.is_significant)

    metric = get_metric_definition(next(iter(scores.values())).metric)
    values = {label: score.value for label, score in scores.items()}
    return describe_lead(metric, values, compute_test, CONTROLS)


def _describe_notes(records: Sequence[ScoreRecord]) -> list[str]:
    tasks_by_note: dict[str, list[str]] = defaultdict(list)
    for record in records:
        note = record.score.details.get("note")
        if note and record.score.task not in tasks_by_note[note]:
            tasks_by_note[note].append(record.score.task)
    return [f"In {', '.join(tasks)}, {note}." for note, tasks in tasks_by_note.items()]
