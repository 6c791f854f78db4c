"""The identity of scored tasks, so that different tasks of one name are never ranked together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from aminoaseed.results.score_tables import ResultRow

_MAX_LISTED_TASK_COUNT = 2
_SAMPLE_COLUMNS = ("protocol", "perspective", "split")
_MEASUREMENT_COLUMNS = (*_SAMPLE_COLUMNS, "metric", "tokenizer", "tokenizer_id", "representation", "settings")

type _Observations = dict[tuple[str, ...], tuple[str, ...]]


@dataclass(eq=False)
class ScoredTask:
    """Identify a task, a pair table, a set or a mean over tasks. `TaskRegistry` creates one instance for each.

    Attributes:
        name: The `task` column.
        task_id: The hash of the task's content.
        mean_of: For a mean, the names of its tasks, separated by spaces.
        source: The first results directory that has the task.
        qualifier: The suffix that distinguishes the task from others of the same name, if any.
    """

    name: str
    task_id: str
    mean_of: str
    source: Path
    qualifier: str = ""

    @property
    def label(self) -> str:
        """Return the name with its qualifier."""
        return self.name + self.qualifier

    @property
    def members(self) -> str:
        """Return the tasks of a mean, or their number if there are many, and "" for any other task."""
        names = self.mean_of.split()
        return ", ".join(names) if len(names) <= _MAX_LISTED_TASK_COUNT else f"mean of {len(names)} tasks"


class TaskRegistry:
    """Resolve the rows of results tables to `ScoredTask` instances by their `task_id` column.

    Release 0.1 wrote no `task_id`. Its tasks of one name count as the same task unless the tables contradict that:
    the sample sizes differ, or one tokenizer has different scores under the same settings.
    """

    def __init__(self) -> None:
        self._tasks: dict[tuple[str, str, str], ScoredTask] = {}
        self._observed_variants: dict[str, list[_Observations]] = defaultdict(list)
        self._inferred_ids: dict[tuple[Path, str], str] = {}

    def infer_missing_ids(self, source: Path, rows: Sequence[ResultRow]) -> None:
        """Assign an id to each task without one in `rows`, which are the `results.csv` of `source`."""
        observations_by_task: dict[str, _Observations] = defaultdict(dict)
        for row in rows:
            if not row.get("task_id"):
                observations_by_task[row["task"]].update(_extract_observations(row))
        for name, observations in observations_by_task.items():
            self._inferred_ids[source, name] = f"v{self._merge_variant(name, observations) + 1}"

    def get_task(self, source: Path, row: ResultRow) -> ScoredTask:
        """Return the task of `row`, a row of any table of `source`."""
        mean_of = row.get("mean_of", "")
        task_id = row.get("task_id")
        if not task_id:
            names = mean_of.split() or [row["task"]]
            task_id = "".join(self._inferred_ids.get((source, name), "") for name in names)
        key = (row["task"], task_id, mean_of)
        if key not in self._tasks:
            self._tasks[key] = ScoredTask(*key, source)
        return self._tasks[key]

    def assign_qualifiers(self, source_names: Mapping[Path, str]) -> None:
        """Qualify tasks whose labels would be equal with the name of their source, or else with their id."""
        homonyms: dict[tuple[str, str], list[ScoredTask]] = defaultdict(list)
        for task in self._tasks.values():
            # A task without an id has figure data but no score.
            if task.task_id:
                homonyms[task.name, task.members].append(task)
        for tasks in homonyms.values():
            if len(tasks) == 1:
                continue
            has_distinct_sources = len({source_names[task.source] for task in tasks}) == len(tasks)
            for task in tasks:
                task.qualifier = f" · {source_names[task.source] if has_distinct_sources else task.task_id[:6]}"

    def _merge_variant(self, name: str, observations: _Observations) -> int:
        """Add `observations` to the first variant of the task `name` that they agree with, and return its index."""
        variants = self._observed_variants[name]
        for index, variant in enumerate(variants):
            if all(variant.get(key, value) == value for key, value in observations.items()):
                variant.update(observations)
                return index
        variants.append(observations)
        return len(variants) - 1


def _extract_observations(row: ResultRow) -> _Observations:
    measurement = tuple(row.get(name, "") for name in _MEASUREMENT_COLUMNS)
    observations: _Observations = {measurement: (row["value"],)}
    if row.get("coverage") == "1":
        sample = tuple(row[name] for name in _SAMPLE_COLUMNS)
        observations[sample] = (row.get("chains", ""), row.get("residues", ""))
    return observations
