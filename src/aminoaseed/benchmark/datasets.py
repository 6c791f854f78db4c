"""Selection of the datasets that a benchmark evaluates."""

import pkgutil
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from aminoaseed.benchmark.evaluators import EVALUATORS
from aminoaseed.benchmark.evaluators.base import BenchmarkContext, Evaluator
from aminoaseed.data.tasks.structtokenbench import find_release_root, read_release_suite
from aminoaseed.data.tasks.suite import read_directory_suite
from aminoaseed.utils.config import require_choice
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError


class DatasetEntry(NamedTuple):
    """Identify one dataset of one perspective."""

    perspective: str
    name: str
    read: Callable[[], Any]
    is_first: bool

    def create_evaluator(self, context: BenchmarkContext) -> Evaluator[Any]:
        """Read the dataset, and return its evaluator after validating it."""
        evaluator = get_evaluator_class(self.perspective)(self.name, self.read(), context, self.is_first)
        evaluator.validate_dataset()
        return evaluator


def get_evaluator_class(perspective: str) -> type[Evaluator[Any]]:
    """Import the class that `EVALUATORS` names for `perspective`."""
    evaluator_class: type[Evaluator[Any]] = pkgutil.resolve_name(EVALUATORS[perspective])
    return evaluator_class


def select_datasets(
    suite_directory: Path, perspectives: Collection[str], context: BenchmarkContext
) -> tuple[list[DatasetEntry], dict[Path, str]]:
    """List the datasets of `perspectives` that the `tasks` setting selects.

    A user's suite is read and validated completely, so that an error surfaces before any scoring. The authors'
    release does not fit in memory, so each of its datasets is read when it is evaluated.

    Returns:
        The datasets in the order of evaluation, and a dict that receives the error of each skipped structure file.
    """
    config = context.config
    if config.task_type is not None:
        raise InputError(f"task_type applies to `probe`; for a suite, use task_types.NAME={config.task_type}")
    release_root = find_release_root(suite_directory)
    if release_root:
        suite = read_release_suite(release_root, Path(config.structures).expanduser() if config.structures else None)
    else:
        suite = read_directory_suite(suite_directory, config.task_types)
    readers = {}
    for perspective in track_progress(EVALUATORS, "Loading evaluators"):
        readers[perspective] = get_evaluator_class(perspective).find_datasets(suite, suite_directory)
    dataset_names = {name for named_readers in readers.values() for name in named_readers}
    for name in config.tasks or ():
        require_choice("tasks", name, dataset_names)

    cached_readers: dict[Callable[[], Any], Callable[[], Any]] = {}
    entries: list[DatasetEntry] = []
    builtin_entries: list[DatasetEntry] = []
    for perspective in (name for name in EVALUATORS if name in perspectives):
        names = [name for name in readers[perspective] if not config.tasks or name in config.tasks]
        for index, name in enumerate(names):
            read = readers[perspective][name]
            if not release_root:
                # Perspectives that have the same reader share its result.
                read = cached_readers.setdefault(read, cache(read))
            entries.append(DatasetEntry(perspective, name, read, is_first=index == 0))
        for name, read in get_evaluator_class(perspective).builtin_datasets.items():
            builtin_entries.append(DatasetEntry(perspective, name, read, is_first=False))
    if not entries:
        raise InputError(
            f"{suite_directory} has no dataset to evaluate: expected tasks/*.csv, pairs/*.csv, sets/*/, "
            "retrieval/*.csv or the authors' release"
        )
    if not release_root:
        for entry in track_progress(entries, "Reading the suite"):
            entry.create_evaluator(context)
    return [*entries, *builtin_entries], suite.failures
