"""A sweep on this machine, without an account or a network."""

import logging
import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from aminoaseed.results.summary import read_summary
from aminoaseed.results.sweep_index import SWEEP_INDEX_FILE, SweepIndex, read_sweep_index, write_sweep_index
from aminoaseed.sweeps.sweep_file import Overrides, SweepFile, read_sweep_file
from aminoaseed.sweeps.trials import Trial, plan_trials
from aminoaseed.sweeps.workers import Environment, create_worker_environments, run_commands, set_visible_devices
from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import lock_directory, sanitize_file_name

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepResult:
    """Hold the outcome of `run_sweep`.

    Attributes:
        name: The sweep's name.
        directory: The sweep's directory, which contains a subdirectory and a log file for each trial.
        metric_name: The metric that the sweep optimizes, if any.
        trials: All trials.
        metrics: The final metrics of each finished trial, by trial name.
        failed_trials: The trials that exited with a nonzero status in this call.
    """

    name: str
    directory: Path
    metric_name: str | None
    trials: list[Trial]
    metrics: dict[str, dict[str, float]]
    failed_trials: list[Trial]

    def format_outcome(self, trial: Trial) -> str:
        """Return the value of the sweep's metric in `trial`, or the reason that it has none."""
        if trial.name not in self.metrics:
            return "failed"
        if self.metric_name is None:
            return "finished"
        value = self.metrics[trial.name].get(self.metric_name)
        return "not measured" if value is None else f"{value:.4g}"


def run_sweep(
    source: str | os.PathLike[str],
    overrides: Overrides = (),
    output_directory: str | os.PathLike[str] | None = None,
    *,
    worker_count: int | None = None,
    trial_count: int | None = None,
    seed: int = 0,
) -> SweepResult:
    """Run the unfinished trials of a grid or random sweep, each in a subprocess. A failed trial stops no other.

    Args:
        source: A W&B sweep file, or the name of a shipped study such as `laptop/codebook`.
        overrides: Settings for every trial, by dotted key or as `key=value` strings.
        output_directory: The sweep's directory. The default is `lightning_logs/sweep-NAME`.
        worker_count: The number of concurrent trials. The default is the number of GPUs, or 1.
        trial_count: The number of trials. The default is the file's `run_cap`, or the complete grid.
        seed: The seed of a random sweep.

    Raises:
        InputError: The file or the settings of any trial are invalid. No trial has run then.
    """
    sweep = read_sweep_file(os.fspath(source), overrides)
    directory = Path(output_directory or Path("lightning_logs", sanitize_file_name(f"sweep-{sweep.name}")))
    all_values = sweep.generate_values(trial_count, seed)
    previous_index = _read_previous_index(directory, sweep.name)
    uses_legacy_defaults = previous_index is not None and previous_index.uses_legacy_defaults
    environments = create_worker_environments(worker_count)
    with set_visible_devices(environments[0]):
        trials = plan_trials(sweep, all_values, directory, uses_legacy_defaults)

    trial_values = {trial.name: trial.values for trial in trials}
    index = SweepIndex(sweep.name, sweep.command, sweep.content.get("metric"), trial_values, uses_legacy_defaults)
    with lock_directory(directory):
        write_sweep_index(directory, index)
        pending_trials = [trial for trial in trials if read_summary(directory / trial.name) is None]
        logger.info("%s: %d of %d trials are still to run.", directory, len(pending_trials), len(trials))
        failed_trials = _run_trials(sweep, pending_trials, directory, environments)
    summaries = {trial.name: read_summary(directory / trial.name) for trial in trials}
    metrics = {name: summary for name, summary in summaries.items() if summary is not None}
    return SweepResult(sweep.name, directory, sweep.metric_name, trials, metrics, failed_trials)


def _read_previous_index(directory: Path, sweep_name: str) -> SweepIndex | None:
    if not (directory / SWEEP_INDEX_FILE).exists():
        return None
    index = read_sweep_index(directory)
    if index.name != sweep_name:
        raise InputError(f"{directory} contains the sweep {index.name!r}, not {sweep_name!r}; choose another directory")
    return index


def _run_trials(
    sweep: SweepFile, trials: Sequence[Trial], directory: Path, environments: Sequence[Environment]
) -> list[Trial]:
    """Run `trials` and return those that failed."""
    trials_by_log_path = {directory / f"{trial.name}.log": trial for trial in trials}
    output_option = "run_dir" if sweep.command == "fit" else "--output"
    commands = {
        log_path: [sys.executable, "-m", "aminoaseed", *trial.argv, f"{output_option}={directory / trial.name}"]
        for log_path, trial in trials_by_log_path.items()
    }
    failed_trials = []
    with (
        report_progress("Running trials", len(trials)) as advance,
        closing(run_commands(commands, environments)) as exits,
    ):
        for exited_count, (log_path, status) in enumerate(exits, start=1):
            trial = trials_by_log_path[log_path]
            outcome = "finished"
            if status != 0:
                failed_trials.append(trial)
                last_line = log_path.read_text(errors="replace").strip().rpartition("\n")[2]
                outcome = f"failed with status {status}; see {log_path}\n  {last_line}"
            logger.info("[%d/%d] %s: %s", exited_count, len(trials), trial.description, outcome)
            advance(1)
    return failed_trials
