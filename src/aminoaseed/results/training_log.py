"""The reader of `metrics.csv`, the log of a training run."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from aminoaseed.utils.errors import InputError, wrap_errors

TRAINING_LOG_FILE = "metrics.csv"


class LoggedCurve(NamedTuple):
    """Hold the `steps` at which a metric was logged and its `values`, both `[count]`. A value may be NaN."""

    steps: NDArray[np.float64]
    values: NDArray[np.float64]

    def find_divergence_step(self) -> int | None:
        """Return the step from which all values are NaN or infinite, or None if the last value is finite."""
        finite_indices = np.flatnonzero(np.isfinite(self.values))
        start = finite_indices[-1] + 1 if len(finite_indices) else 0
        return int(self.steps[start]) if start < len(self.steps) else None


def read_training_log(path: Path) -> dict[str, LoggedCurve]:
    """Return the curve of each metric that has a value in the log at `path`.

    An incomplete line, which a running or killed job can leave, is skipped.
    """
    complete_lines = path.read_bytes().rpartition(b"\n")[0]
    if b"\n" not in complete_lines:
        return {}
    with wrap_errors(path, "the file is corrupt", pa.ArrowException, ValueError):
        table = csv.read_csv(
            io.BytesIO(complete_lines),
            parse_options=csv.ParseOptions(invalid_row_handler=lambda _: "skip"),
            # By default "nan" is read as a missing value, which would hide a divergence.
            convert_options=csv.ConvertOptions(null_values=[""]),
        )
        float_schema = pa.schema(dict.fromkeys(table.column_names, pa.float64()))
        table = table.cast(float_schema)
    if "step" not in table.column_names:
        raise InputError(f"{path}: the column 'step' is missing")
    curves = {}
    for name in table.column_names:
        if name == "step":
            continue
        logged_rows = table.select(["step", name]).drop_null().combine_chunks()
        if logged_rows.num_rows:
            # `to_numpy` of a column would import pandas.
            steps, values = logged_rows.to_batches()[0].to_tensor().to_numpy().T
            curves[name] = LoggedCurve(steps, values)
    return curves
