"""Sweeps, loaded with the state and the metrics of each trial."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from aminoaseed.metrics.definitions import Direction
from aminoaseed.report.loading.errors import ErrorCollector
from aminoaseed.report.loading.names import format_setting, shorten_absolute_paths, shorten_paths
from aminoaseed.report.loading.runs import LoadedRun
from aminoaseed.results.summary import SUMMARY_FILE, read_summary
from aminoaseed.results.sweep_index import read_sweep_index
from aminoaseed.utils.config import flatten_config


class TrialState(StrEnum):
    """Name how far a trial has progressed."""

    FINISHED = "finished"
    UNFINISHED = "unfinished"
    DIVERGED = "diverged"
    NOT_RUN = "not run"


@dataclass
class LoadedTrial:
    """Hold a trial: its directory, its swept `values` with dotted keys, its display name and its outcome."""

    path: Path
    values: dict[str, Any]
    name: str = ""
    state: TrialState = TrialState.NOT_RUN
    metrics: dict[str, float] = field(default_factory=dict)


@dataclass
class LoadedSweep:
    """Hold a sweep.

    Attributes:
        metric: The name of the metric that the sweep optimizes, or "".
        direction: Whether that metric is maximized or minimized.
        key_names: The shortest unambiguous name of each key whose value differs between trials.
    """

    name: str
    metric: str
    direction: Direction
    key_names: dict[str, str]
    trials: list[LoadedTrial]

    def format_values(self, trial: LoadedTrial, keys: Iterable[str]) -> str:
        """Return `name=value` for each of `keys` that differs between trials, separated by commas."""
        keys = set(keys)
        items = [f"{name}={format_setting(trial.values[key])}" for key, name in self.key_names.items() if key in keys]
        return ", ".join(items)

    def find_best_trial(self) -> LoadedTrial | None:
        """Return the finished trial with the best value of `metric`, or None if no finished trial has one."""
        finished_trials = [trial for trial in self.trials if trial.state == TrialState.FINISHED]
        trials = [trial for trial in finished_trials if math.isfinite(trial.metrics.get(self.metric, math.nan))]
        return max(trials, key=lambda trial: self.direction * trial.metrics[self.metric], default=None)


def load_sweep(directory: Path) -> LoadedSweep:
    """Load the index of the sweep in `directory`. Call `load_trial_outcome` for each of its trials afterwards."""
    index = read_sweep_index(directory)
    trials = [
        LoadedTrial((directory / name).resolve(), flatten_config(values)) for name, values in index.trials.items()
    ]
    varying_keys = _normalize_values(trials)
    short_names = shorten_paths(key.replace(".", "/") for key in varying_keys)
    key_names = {key: short_names[key.replace(".", "/")].replace("/", ".") for key in varying_keys}
    metric = index.metric or {}
    direction = Direction.HIGHER if metric.get("goal") == "maximize" else Direction.LOWER
    sweep = LoadedSweep(index.name, str(metric.get("name") or ""), direction, key_names, trials)
    for trial in trials:
        trial.name = sweep.format_values(trial, key_names) or trial.path.name
    return sweep


def load_trial_outcome(trial: LoadedTrial, runs: Mapping[Path, LoadedRun], error_collector: ErrorCollector) -> None:
    """Set the `state` and `metrics` of `trial` from its run in `runs`, or else from its summary."""
    if not trial.path.is_dir():
        return
    summary_path = trial.path / SUMMARY_FILE
    trial.state = TrialState.FINISHED if summary_path.exists() else TrialState.UNFINISHED
    run = runs.get(trial.path)
    if run is None:
        with error_collector.collect_errors(summary_path):
            trial.metrics = read_summary(trial.path) or {}
    elif run.find_divergence_step() is not None:
        trial.state = TrialState.DIVERGED
    else:
        trial.metrics = run.final_metrics


def _normalize_values(trials: Sequence[LoadedTrial]) -> list[str]:
    """Give every trial a displayable value for every key, and return the keys whose values differ."""
    varying_keys = []
    for key in dict.fromkeys(key for trial in trials for key in trial.values):
        values = shorten_absolute_paths(trial.values.get(key) for trial in trials)
        for trial, value in zip(trials, values, strict=True):
            trial.values[key] = _convert_to_scalar(value)
        if len({format_setting(trial.values[key]) for trial in trials}) > 1:
            varying_keys.append(key)
    return varying_keys


def _convert_to_scalar(value: Any) -> Any:
    """Unwrap a list of one element, and parse a number that YAML left as text, such as `1e-4`."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        return value
    try:
        parsed = json.loads(value)
    except ValueError:
        return value
    return parsed if isinstance(parsed, int | float) else value
