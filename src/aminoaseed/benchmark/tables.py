"""The result tables of an output directory. docs/results.md lists their columns.

`results.csv` accumulates the scores of all runs into the directory. `summary.csv` and `differences.csv` are derived
from all of its rows at every update, so a partial rerun cannot leave them stale.
"""

import math
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from aminoaseed.benchmark.results import (
    EFFECTIVENESS,
    BenchmarkResults,
    Row,
    ScoreRecord,
    compute_means,
    get_provenance,
)
from aminoaseed.metrics.bootstrap import Score, compute_difference
from aminoaseed.results.benchmark_files import (
    COSINE_BIN_COUNT,
    COSINES,
    DIFFERENCES,
    RESULTS,
    SCORE_CACHE_DIRECTORY,
    SUMMARY,
    TABLES,
    TOKENIZERS,
)
from aminoaseed.results.score_tables import parse_number, read_result_table
from aminoaseed.utils.errors import wrap_errors
from aminoaseed.utils.files import check_overwrite, hash_json, read_text, write_atomically
from aminoaseed.utils.tables import write_table

_MEASURE = ("protocol", "perspective", "task", "split", "metric")
_SCORE = ("tokenizer", *_MEASURE, "value", "low", "high", "representation")
_SAMPLE = ("chains", "residues", "coverage", "validation", "learning_rate", "step", "note")
_TASK = ("task_id", "task_type", "probe_input", "leaked_sequences", "leaked_groups")
_PAIR = ("real", "representation", "other_representation", "mean_of", "task_id")
_PROFILE = ("codes", "bits_per_residue", "residues_per_second", "changed_by_noise", "changed_by_cut", "sees_sequence")
_PROVENANCE = ("settings", "tokenizer_id", "aminoaseed_version", "format_version")
_COLUMNS = {
    RESULTS: (*_SCORE, *_SAMPLE, *_TASK, *_PROVENANCE),
    SUMMARY: (*_SCORE, "mean_of", "task_id", *_PROVENANCE),
    DIFFERENCES: ("tokenizer", "other", *_MEASURE, "value", "low", "high", *_PAIR, *_PROVENANCE),
    COSINES: ("tokenizer", "protocol", "task", "split", "from", "to", "share", *_PROVENANCE),
    TOKENIZERS: ("tokenizer", "protocol", *_PROFILE, *_PROVENANCE),
}
_REQUIRED_COLUMNS = ("tokenizer", "protocol", "format_version")
_RESAMPLES_FILE = "resamples.npz"
_TASK_TYPES_BY_METRIC = {"auroc": "binary", "spearman": "regression", "macro_f1": "classes"}
"""For rows without a `task_type` column."""


def check_tables(directory: Path) -> None:
    """Raise `InputError` if a table in `directory` is corrupt, of a newer version or not a benchmark's."""
    for name in TABLES:
        _read_rows(directory / name)
    _parse_records(directory, _read_rows(directory / RESULTS), {})


def update_tables(results: BenchmarkResults) -> list[ScoreRecord]:
    """Merge `results` into the tables of `results.directory`. Concurrent processes may share that directory.

    Returns:
        All records of the directory: those of `results`, and earlier ones that it did not measure again.
    """
    directory = results.directory
    cache_directory = directory / SCORE_CACHE_DIRECTORY
    cache_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_directory / "tables.lock"):
        new_rows = results.to_rows()
        retained_rows = _read_retained_rows(directory / RESULTS, new_rows)
        resamples = _read_resamples(cache_directory / _RESAMPLES_FILE)
        records = [*_parse_records(directory, retained_rows, resamples), *results.scores]
        means = compute_means(records, include_partial=True)
        _write_resamples(cache_directory / _RESAMPLES_FILE, records)
        _write_rows(directory / RESULTS, [*retained_rows, *new_rows])
        _write_derived_rows(directory / SUMMARY, [mean.to_row() for mean in means])
        _write_derived_rows(directory / DIFFERENCES, list(_build_difference_rows([*means, *records])))
        for name, rows in ((COSINES, _build_cosine_rows(results)), (TOKENIZERS, _build_profile_rows(results))):
            _write_rows(directory / name, [*_read_retained_rows(directory / name, rows), *rows])
        for figure in results.figures:
            figure.write(directory)
    return records


def _read_rows(path: Path) -> list[Row]:
    if path.exists() and path.stat().st_size == 0:
        return []
    check_overwrite(path, _has_benchmark_header, "a benchmark's table")
    return read_result_table(path, _REQUIRED_COLUMNS)


def _has_benchmark_header(path: Path) -> bool:
    header = read_text(path).partition("\n")[0]
    return set(_REQUIRED_COLUMNS) <= set(header.split(","))


def _write_rows(path: Path, rows: Sequence[Row]) -> None:
    if rows:
        write_table(path, _COLUMNS[path.name], rows)
    else:
        path.unlink(missing_ok=True)


def _get_replacement_key(row: Row) -> tuple[str, ...]:
    """Return the cells in which an earlier row must agree with a new one to be replaced by it."""
    columns = ["tokenizer", "protocol", "perspective", "task"]
    if row.get("perspective") == EFFECTIVENESS:
        columns.append("representation")
    return tuple(row.get(column, "") for column in columns)


def _read_retained_rows(path: Path, new_rows: Sequence[Row]) -> list[Row]:
    replaced_keys = set(map(_get_replacement_key, new_rows))
    return [row for row in _read_rows(path) if _get_replacement_key(row) not in replaced_keys]


def _write_derived_rows(path: Path, rows: Sequence[Row]) -> None:
    """Write `rows`. One that has no interval, for lack of resamples, keeps an earlier row with the same value."""
    key_columns = ("tokenizer", "other", *_MEASURE, "representation", "other_representation", "mean_of", "tokenizer_id")

    def get_key(row: Row) -> tuple[str, ...]:
        return tuple(row.get(column, "") for column in key_columns)

    previous_rows = {get_key(row): row for row in _read_rows(path)}
    merged_rows = []
    for row in rows:
        previous_row = previous_rows.get(get_key(row))
        if previous_row is not None and math.isnan(row["low"]):
            with wrap_errors(path, "the file is corrupt", ValueError, KeyError):
                previous_value = parse_number(previous_row["value"])
            # Both values were derived from cells of six significant digits.
            if math.isclose(previous_value, row["value"], rel_tol=1e-4, abs_tol=1e-4):
                row = previous_row
        merged_rows.append(row)
    _write_rows(path, merged_rows)


def _get_resamples_key(row: Mapping[str, Any], value: float) -> str:
    return hash_json([[row[column] for column in ("tokenizer", *_MEASURE, "representation")], f"{value:.6g}"])


def _read_resamples(path: Path) -> dict[str, NDArray[np.float64]]:
    """Return each score's exact value followed by its resamples; nothing if the file is missing or corrupt."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path, allow_pickle=False) as archive:
        return dict(archive)
    return {}


def _write_resamples(path: Path, records: Sequence[ScoreRecord]) -> None:
    arrays: dict[str, Any] = {}
    for record in records:
        score = record.score
        arrays[_get_resamples_key(vars(record) | vars(score), score.value)] = np.append(score.value, score.resampled)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **arrays)


def _parse_records(directory: Path, rows: Sequence[Row], resamples: Mapping[str, NDArray[Any]]) -> list[ScoreRecord]:
    records = []
    with wrap_errors(directory / RESULTS, "the file is corrupt", ValueError, KeyError):
        for row in rows:
            value = parse_number(row["value"])
            values = resamples.get(_get_resamples_key(row, value), np.array([value]))
            details: Row = {"task_id": row.get("task_id", "")}
            if row["chains"]:
                details["chains"] = int(row["chains"])
            if row["perspective"] == EFFECTIVENESS:
                details["task_type"] = row.get("task_type") or _TASK_TYPES_BY_METRIC[row["metric"]]
            if row["step"]:
                details["validation"] = parse_number(row["validation"])
            score = Score(row["task"], row["split"], row["metric"], float(values[0]), values[1:], details)
            columns = ("tokenizer", "tokenizer_id", "representation", "protocol", "settings", "perspective")
            records.append(ScoreRecord(**{column: row[column] for column in columns}, score=score))
    return records


def _build_difference_rows(records: Sequence[ScoreRecord]) -> Iterator[Row]:
    """Yield a row for each pair of records that have the same measure on a task with the same content."""
    groups = defaultdict(list)
    for record in records:
        row = record.to_row()
        key = tuple(row.get(column, "") for column in (*_MEASURE, "mean_of", "task_id"))
        groups[key].append((record, row))
    for group in groups.values():
        for (first, first_row), (second, _) in combinations(group, 2):
            difference = compute_difference(first.score, second.score)
            yield first_row | {
                "other": second.tokenizer,
                "other_representation": second.representation,
                "value": difference.value,
                "low": difference.low,
                "high": difference.high,
                "real": difference.is_significant,
            }


def _build_cosine_rows(results: BenchmarkResults) -> list[Row]:
    bins = list(pairwise(np.linspace(-1, 1, COSINE_BIN_COUNT + 1).round(2).tolist()))
    rows = []
    for record in results.scores:
        if "histogram" in record.score.details:
            record_row = record.to_row()
            shared_cells = {column: record_row[column] for column in _COLUMNS[COSINES] if column in record_row}
            for (start, stop), fraction in zip(bins, record.score.details["histogram"], strict=True):
                rows.append(shared_cells | {"from": start, "to": stop, "share": fraction})
    return rows


def _build_profile_rows(results: BenchmarkResults) -> list[Row]:
    rows = []
    for label, profile in results.profiles.items():
        provenance = get_provenance(results.settings, results.tokenizer_ids[label])
        rows.append({"tokenizer": label, "protocol": results.protocol, **profile, **provenance})
    return rows
