"""`sweep.json`: the trials of a sweep, each with its directory and its swept values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aminoaseed.utils.errors import InputError
from aminoaseed.utils.versioned_json import JsonFormat

SWEEP_INDEX_FILE = "sweep.json"
_SWEEP_INDEX_FORMAT = JsonFormat("a sweep index", required_keys=("name", "trials"))


@dataclass(frozen=True)
class SweepIndex:
    """Describe the sweep in a directory.

    Attributes:
        name: The `name` of the sweep file.
        command: The command of every trial: "fit", "bench" or "probe".
        metric: The `metric` of the sweep file, with `name` and `goal`, or None.
        trials: The swept values of each trial, by the name of its subdirectory.
        uses_legacy_defaults: Whether release 0.1 created the sweep. Its remaining trials then run with that release's
            defaults, so that they are comparable with the finished ones.
    """

    name: str
    command: str
    metric: dict[str, Any] | None
    trials: dict[str, dict[str, Any]]
    uses_legacy_defaults: bool = False


def read_sweep_index(directory: Path) -> SweepIndex:
    """Read the index of the sweep in `directory`. Raise `InputError` if it is missing or corrupt."""
    with _SWEEP_INDEX_FORMAT.parse(directory / SWEEP_INDEX_FILE) as content:
        trials = {str(trial["folder"]): dict(trial["values"]) for trial in content["trials"]}
        for name in trials:
            if name in ("", "..") or Path(name).name != name:
                raise InputError(f"the trial directory {name!r} is not a subdirectory of the sweep")
        return SweepIndex(
            name=str(content["name"]),
            command=str(content.get("command", "")),
            metric=dict(content["metric"]) if content.get("metric") else None,
            trials=trials,
            uses_legacy_defaults=bool(content.get("uses_legacy_defaults", True)),
        )


def write_sweep_index(directory: Path, index: SweepIndex) -> None:
    """Write `index` to the sweep directory `directory`."""
    content = {
        "name": index.name,
        "command": index.command,
        "metric": index.metric,
        "uses_legacy_defaults": index.uses_legacy_defaults,
        "trials": [{"folder": name, "values": values} for name, values in index.trials.items()],
    }
    _SWEEP_INDEX_FORMAT.write(directory / SWEEP_INDEX_FILE, content)
