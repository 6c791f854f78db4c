"""The outputs of a finished benchmark: its tables, `summary.json`, and W&B runs."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

import numpy as np

from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.config import BenchConfig
from aminoaseed.benchmark.results import BenchmarkResults, ScoreRecord, compute_means
from aminoaseed.benchmark.tables import check_tables, update_tables
from aminoaseed.models.checkpoints.run_directory import RunDirectory
from aminoaseed.results.summary import SUMMARY_FILE, read_summary, write_summary
from aminoaseed.training.reconstruction_logging import build_reconstruction_overlays
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import check_overwrite, hash_json
from aminoaseed.utils.wandb_logging import PROBE_STEP, WandbTracker, is_in_wandb_sweep, open_wandb_run

_METRIC_PREFIX = "bench/"
_WANDB_COLUMNS = ("tokenizer", "representation", "perspective", "task", "split", "metric", "value", "low", "high")


def check_output_directory(directory: Path) -> None:
    """Raise `InputError` if publishing results in `directory` would replace a file that a benchmark did not write."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; the output must be a directory")
    if RunDirectory(directory).identity.exists():
        raise InputError(f"{directory} is a training run; choose another output directory, such as {directory}/bench")
    check_overwrite(directory / SUMMARY_FILE, _is_benchmark_summary, "a benchmark's summary")
    check_tables(directory)


def publish_results(
    results: BenchmarkResults, candidates: Sequence[BenchmarkCandidate], config: BenchConfig, job_type: str
) -> None:
    """Write the tables and `summary.json`, and if `config.wandb` asks for it, one W&B run for each tokenizer.

    `summary.json`, which a sweep optimizes, describes the first of `candidates`. It includes that tokenizer's scores
    from earlier runs into the directory with the same settings.
    """
    all_records = update_tables(results)
    requested_candidates = [candidate for candidate in candidates if not candidate.is_control]
    if config.wandb.is_on:
        logged_candidates = requested_candidates[:1] if is_in_wandb_sweep() else requested_candidates
        for candidate in logged_candidates:
            _log_wandb_run(results, candidate, config, job_type)
    label = requested_candidates[0].label
    comparable_records = []
    for record in all_records:
        is_current = results.tokenizer_ids.get(record.tokenizer) == record.tokenizer_id
        if is_current and (record.protocol, record.settings) == (results.protocol, results.settings):
            comparable_records.append(record)
    write_summary(results.directory, compute_summary_metrics(comparable_records, label))


def compute_summary_metrics(records: Sequence[ScoreRecord], label: str) -> dict[str, float]:
    """Return the scores of the tokenizer `label` in `records` under the names that sweeps and W&B use."""
    metrics = {mean.score.task: mean.score.value for mean in compute_means(records) if mean.tokenizer == label}
    scores = [record.score for record in records if record.tokenizer == label]
    # A degenerate task has no probe. A probe's undefined score is not skipped: that would favor a collapsed tokenizer.
    validation_scores = {score.task: score.details["validation"] for score in scores if "validation" in score.details}
    if validation_scores:
        metrics["validation"] = fmean(validation_scores.values())
    metrics |= {f"{task}/validation": value for task, value in validation_scores.items()}
    metrics |= {f"{score.task}/{score.split}/{score.metric}": score.value for score in scores}
    return {_METRIC_PREFIX + name: float(value) for name, value in metrics.items()}


def log_results(tracker: WandbTracker, results: BenchmarkResults, label: str) -> None:
    """Log the table of all tokenizers' scores, and the probes' validation curves of the tokenizer `label`."""
    scores = [record.score for record in results.scores if record.tokenizer == label]
    curves = {score.task: score.details["curve"] for score in scores if "curve" in score.details}
    for task, curve in curves.items():
        for step, value in curve:
            tracker.run.log({PROBE_STEP: step, f"probe/{task}": value})
    rows = [record.to_row() for record in (*results.means, *results.scores)]
    tracker.log_table("results", _WANDB_COLUMNS, [[row[column] for column in _WANDB_COLUMNS] for row in rows])


def _log_wandb_run(
    results: BenchmarkResults, candidate: BenchmarkCandidate, config: BenchConfig, job_type: str
) -> None:
    label = candidate.label
    directory_id = _read_or_create_directory_id(results.directory)
    run_id = hash_json([directory_id, candidate.cache_key, results.protocol, results.settings])
    settings = asdict(config) | {"tokenizer": label, "tokenizer_id": candidate.tokenizer.info.id}
    figures = [figure for figure in results.figures if figure.tokenizer == label]
    code_counts = [figure.data["counts"] for figure in figures if figure.kind == "code_use"]
    with open_wandb_run(config.wandb, job_type, label, run_id, results.directory, settings) as tracker:
        log_results(tracker, results, label)
        if code_counts:
            tracker.log_code_usage(np.sum(code_counts, axis=0))
        tracker.log_structures(build_reconstruction_overlays(candidate.tokenizer))
        tracker.run.log(compute_summary_metrics(results.scores, label))


def _is_benchmark_summary(path: Path) -> bool:
    return all(name.startswith(_METRIC_PREFIX) for name in read_summary(path.parent) or ())


def _read_or_create_directory_id(directory: Path) -> str:
    path = directory / ".wandb-id"
    if not path.exists():
        path.write_text(secrets.token_hex(8))
    return path.read_text()
