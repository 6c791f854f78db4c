"""The logs of a run: `metrics.csv` always, and W&B if it is enabled."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from aminoaseed.training.vqvae import VQVAE
from aminoaseed.utils.errors import DivergenceError, wrap_errors
from aminoaseed.utils.files import write_atomically
from aminoaseed.utils.wandb_logging import WandbTracker

METRICS_FILE = "metrics.csv"


class ResumableCsvLogger(Logger):
    """Append metrics to one CSV file for the whole run. Lightning's CSVLogger would erase it on resuming.

    Args:
        path: The CSV file.
        resumed_step: The step of the checkpoint. Rows of later steps are removed, because those steps are repeated.
    """

    def __init__(self, path: Path, resumed_step: int) -> None:
        super().__init__()
        self._path = path
        self._resumed_step = resumed_step
        self._columns: list[str] = []

    @property
    def name(self) -> str:
        return "metrics"

    @property
    def version(self) -> int:
        return 0

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Do nothing: the run's config.yaml holds the hyperparameters."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Append one row with `step` and `metrics`, and add any new columns to the file."""
        row = {"step": step, **metrics}
        if not row.keys() <= set(self._columns):
            self._rewrite_file(list(row))
        try:
            with self._path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self._columns).writerow(row)
        except OSError as error:
            error.filename = str(self._path)
            raise

    def _rewrite_file(self, new_columns: list[str]) -> None:
        rows = self._read_rows() if self._path.exists() else []
        existing_columns = list(rows[0]) if rows else []
        self._columns = list(dict.fromkeys(existing_columns + new_columns))
        with (
            write_atomically(self._path) as temporary_path,
            temporary_path.open("w", newline="", encoding="utf-8") as file,
        ):
            writer = csv.DictWriter(file, self._columns)
            writer.writeheader()
            writer.writerows(rows)

    def _read_rows(self) -> list[dict[str, str]]:
        with wrap_errors(self._path, "the log is corrupt; delete it to resume", ValueError, KeyError, csv.Error):
            rows = list(csv.DictReader(self._path.read_text(encoding="utf-8-sig").splitlines()))
            if self._columns:
                return rows
            # DictReader marks a row that a kill truncated with None.
            complete_rows = [row for row in rows if None not in row and None not in row.values()]
            return [row for row in complete_rows if int(row["step"]) <= self._resumed_step]


class DivergenceLogger(Callback):
    """Log `train/loss` as NaN when training diverges, so that the logs do not end on a healthy value."""

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        if isinstance(exception, DivergenceError):
            for logger in trainer.loggers:
                logger.log_metrics({"train/loss": float("nan")}, trainer.global_step + 1)


class CodeUsageLogger(Callback):
    """Log the histogram of code usage to `tracker` after each validation."""

    def __init__(self, tracker: WandbTracker) -> None:
        self._tracker = tracker

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        counts = cast(VQVAE, module).code_counts
        if len(counts):
            self._tracker.log_code_usage(counts.numpy())
