"""`summary.json`: the final metrics of a run or a benchmark, under the names that are logged to W&B."""

import math
from collections.abc import Mapping
from pathlib import Path

from aminoaseed.utils.versioned_json import JsonFormat

SUMMARY_FILE = "summary.json"
SUMMARY_FORMAT = JsonFormat("a summary of a run or a benchmark", required_keys=("metrics",))


def write_summary(directory: Path, metrics: Mapping[str, float]) -> None:
    """Write the finite values of `metrics` to the summary in `directory`, which marks its job as finished."""
    finite_metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
    SUMMARY_FORMAT.write(directory / SUMMARY_FILE, {"metrics": finite_metrics})


def read_summary(directory: Path) -> dict[str, float] | None:
    """Return the metrics in the summary in `directory`, or None if its job has not finished."""
    path = directory / SUMMARY_FILE
    if not path.exists():
        return None
    with SUMMARY_FORMAT.parse(path) as content:
        return {name: float(value) for name, value in content["metrics"].items()}
