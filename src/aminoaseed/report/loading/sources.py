"""Discovery of the runs, benchmark results and sweeps below the input paths."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from aminoaseed.report.loading.entries import EntryLoader, LeaderboardEntry
from aminoaseed.report.loading.entry_names import assign_entry_names
from aminoaseed.report.loading.errors import ErrorCollector
from aminoaseed.report.loading.names import shorten_paths
from aminoaseed.report.loading.runs import LoadedRun, is_run_directory, load_run
from aminoaseed.report.loading.sweeps import LoadedSweep, LoadedTrial, load_sweep, load_trial_outcome
from aminoaseed.results.benchmark_files import FIGURE_DATA_DIRECTORY, RESULTS, SCORE_CACHE_DIRECTORY
from aminoaseed.results.sweep_index import SWEEP_INDEX_FILE
from aminoaseed.results.training_log import TRAINING_LOG_FILE
from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import InputError

_MAX_DEPTH = 4
_SKIPPED_DIRECTORY_NAMES = ("checkpoints", "export", "wandb", FIGURE_DATA_DIRECTORY, SCORE_CACHE_DIRECTORY)


@dataclass(frozen=True)
class ReportSources:
    """Hold everything that a report shows, and in `error_collector` the files that were skipped."""

    entries: list[LeaderboardEntry]
    runs: list[LoadedRun]
    sweeps: list[LoadedSweep]
    error_collector: ErrorCollector

    def describe_contents(self) -> str:
        """Return a phrase such as "2 scored tokenizers, 1 training run"."""
        tokenizers = {(entry.tokenizer, entry.tokenizer_id) for entry in self.entries if not entry.is_control}
        counts = {"scored tokenizer": len(tokenizers), "training run": len(self.runs), "sweep": len(self.sweeps)}
        phrases = [f"{count} {noun}" if count == 1 else f"{count} {noun}s" for noun, count in counts.items() if count]
        return ", ".join(phrases) or "controls"


def load_sources(paths: Sequence[Path]) -> ReportSources:
    """Load the runs, results and sweeps at or below `paths`.

    Raises:
        InputError: One of `paths` is missing or contains nothing that can be read.
    """
    with report_progress("Loading runs and results") as advance:
        loader = _SourceLoader(advance)
        for path in paths:
            loader.load_input(path)
    runs_by_path = {run.path: run for run in loader.runs}
    trials = [trial for sweep in loader.sweeps for trial in sweep.trials]
    for trial in trials:
        load_trial_outcome(trial, runs_by_path, loader.error_collector)

    entries = loader.entry_loader.entries
    names = _create_display_names([*runs_by_path, *loader.entry_loader.sources], trials)
    for run in loader.runs:
        run.name = names[run.path]
    assign_entry_names(entries, names, {run.path: run.name for run in loader.runs})
    loader.entry_loader.task_registry.assign_qualifiers(names)
    return ReportSources(entries, loader.runs, loader.sweeps, loader.error_collector)


def _create_display_names(paths: Sequence[Path], trials: Sequence[LoadedTrial]) -> dict[Path, str]:
    """Name each of `paths` by the swept values of the trial that it belongs to, or else by its last components."""
    trial_name_counts = Counter(trial.name for trial in trials)
    trial_names = {}
    for trial in trials:
        is_unique = trial_name_counts[trial.name] == 1
        trial_names[trial.path] = trial.name if is_unique else f"{trial.path.parent.name}: {trial.name}"
    short_names = shorten_paths(map(str, paths))
    return {path: trial_names.get(path) or trial_names.get(path.parent) or short_names[str(path)] for path in paths}


class _SourceLoader:
    """Traverse input paths. Each `_load` method returns whether it found anything to show."""

    def __init__(self, advance_progress: Callable[[int], None]) -> None:
        self.error_collector = ErrorCollector()
        self.entry_loader = EntryLoader(self.error_collector)
        self.runs: list[LoadedRun] = []
        self.sweeps: list[LoadedSweep] = []
        self._has_content: dict[Path, bool] = {}
        self._advance_progress = advance_progress

    def load_input(self, input_path: Path) -> None:
        if not input_path.exists():
            raise InputError(f"{input_path}: no such file or directory")
        path = input_path.resolve()
        if path.name in (TRAINING_LOG_FILE, SWEEP_INDEX_FILE):
            path = path.parent
        previous_error_count = len(self.error_collector.errors)
        if self._load_path(path, depth=0):
            return
        if len(self.error_collector.errors) > previous_error_count:
            _, message = self.error_collector.errors[previous_error_count]
            raise InputError(message)
        raise InputError(f"{input_path} contains no training run, benchmark results or sweep")

    def _load_path(self, path: Path, depth: int) -> bool:
        if path not in self._has_content:
            # This entry ends the recursion if a symbolic link leads back to `path`.
            self._has_content[path] = False
            if path.is_dir():
                self._has_content[path] = self._load_directory(path, depth)
            else:
                self._has_content[path] = self.entry_loader.load_results(path)
                self._advance_progress(1)
        return self._has_content[path]

    def _load_directory(self, directory: Path, depth: int) -> bool:
        has_content = False
        with self.error_collector.collect_errors(directory):
            if (directory / SWEEP_INDEX_FILE).is_file():
                has_content |= self._load_sweep(directory, depth)
            if is_run_directory(directory):
                self.runs.append(load_run(directory, self.error_collector))
                self._advance_progress(1)
                has_content = True
            if (directory / RESULTS).is_file():
                has_content |= self._load_path(directory / RESULTS, depth)
            children = sorted(directory.iterdir()) if depth < _MAX_DEPTH else []
            for child in children:
                if not child.name.startswith(".") and child.name not in _SKIPPED_DIRECTORY_NAMES and child.is_dir():
                    has_content |= self._load_path(child.resolve(), depth + 1)
        return has_content

    def _load_sweep(self, directory: Path, depth: int) -> bool:
        with self.error_collector.collect_errors(directory / SWEEP_INDEX_FILE):
            sweep = load_sweep(directory)
            self.sweeps.append(sweep)
            for trial in sweep.trials:
                if trial.path.is_dir():
                    self._load_path(trial.path, depth)
            return True
        return False
