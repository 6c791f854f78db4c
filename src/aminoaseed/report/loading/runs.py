"""Training runs, loaded from their directories at any stage."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from aminoaseed.models.checkpoints.run_directory import RunDirectory
from aminoaseed.report.loading.errors import ErrorCollector
from aminoaseed.results.summary import SUMMARY_FILE, read_summary
from aminoaseed.results.training_log import TRAINING_LOG_FILE, LoggedCurve, read_training_log
from aminoaseed.utils.config import flatten_config
from aminoaseed.utils.errors import InputError, wrap_errors

_LOSS_NAMES = ("train/loss", "validation/loss")


@dataclass
class LoadedRun:
    """Hold a training run.

    Attributes:
        name: The unique display name.
        settings: The run's config, with dotted keys.
        curves: The curve of each logged metric.
        final_metrics: The summary or, until there is one, the last validation.
    """

    path: Path
    name: str = ""
    is_finished: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, LoggedCurve] = field(default_factory=dict)
    final_metrics: dict[str, float] = field(default_factory=dict)

    @property
    def last_step(self) -> int:
        """Return the last logged step, or 0."""
        return int(max((curve.steps[-1] for curve in self.curves.values()), default=0))

    def find_divergence_step(self) -> int | None:
        """Return the step from which the training or validation loss is NaN or infinite, or None."""
        steps = [self.curves[name].find_divergence_step() for name in _LOSS_NAMES if name in self.curves]
        return min((step for step in steps if step is not None), default=None)


def is_run_directory(directory: Path) -> bool:
    """Return whether `directory` has a config and any other file of a training run."""
    run_directory = RunDirectory(directory)
    other_paths = (run_directory.identity, run_directory.export, directory / TRAINING_LOG_FILE)
    return run_directory.config.is_file() and any(path.exists() for path in other_paths)


def load_run(directory: Path, error_collector: ErrorCollector) -> LoadedRun:
    """Load the run in `directory`. A corrupt file is skipped and recorded in `error_collector`."""
    run_directory = RunDirectory(directory)
    run = LoadedRun(directory, is_finished=run_directory.export.is_dir())
    with error_collector.collect_errors(run_directory.config):
        run.settings = _read_settings(run_directory.config)
    log_path = directory / TRAINING_LOG_FILE
    if log_path.exists():
        with error_collector.collect_errors(log_path):
            run.curves = read_training_log(log_path)
    for name, curve in run.curves.items():
        if name.startswith("validation/"):
            run.final_metrics[name] = float(curve.values[-1])
    with error_collector.collect_errors(directory / SUMMARY_FILE):
        run.final_metrics |= read_summary(directory) or {}
    return run


def _read_settings(path: Path) -> dict[str, Any]:
    # OmegaConf would take seconds for a hundred runs.
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    with wrap_errors(path, "it is not valid YAML", yaml.YAMLError):
        content = yaml.load(path.read_bytes(), loader)
    if not isinstance(content, dict):
        raise InputError(f"{path}: it is not a mapping of keys to values")
    return flatten_config(content)
