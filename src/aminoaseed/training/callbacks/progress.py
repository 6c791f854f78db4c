"""Training progress: a bar on a terminal, and log lines otherwise."""

import logging
import time
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

from lightning import Callback, LightningModule, Trainer

from aminoaseed.training.budget import UNLIMITED_STEPS
from aminoaseed.training.callbacks.throughput import is_logged_step
from aminoaseed.training.callbacks.time_limit import TimeLimit
from aminoaseed.training.vqvae import VQVAE
from aminoaseed.utils.console import PROGRESS_LINE_INTERVAL_SECONDS, create_progress_bar

if TYPE_CHECKING:
    from rich.progress import Progress

_VALIDATION_TEMPLATES = {
    "loss": "validation loss {:.2f}",
    "rmsd": "RMSD {:.2f} Å",
    "lddt": "lDDT {:.3f}",
    "utilization": "utilization {:.1%}",
    "perplexity": "perplexity {:.1f}",
}
logger = logging.getLogger(__name__)


def format_validation(metrics: Mapping[str, float]) -> str:
    """Format the main values of the validation `metrics` as one line."""
    return ", ".join(
        template.format(metrics[name]) for name, template in _VALIDATION_TEMPLATES.items() if name in metrics
    )


class StepProgress(Callback):
    """Show the step, the loss and the remaining time on rank 0, and log the result of each validation.

    Args:
        time_limit: The run's time limit, if it has one. The bar then shows a percentage instead of steps.
    """

    def __init__(self, time_limit: TimeLimit | None = None) -> None:
        self._time_limit = time_limit
        self._bar: Progress | None = None
        self._loss: float | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._step = trainer.global_step
        self._next_line_time = time.monotonic()
        self._total = 100 if self._time_limit else trainer.max_steps
        self._bar = create_progress_bar(enabled=trainer.is_global_zero)
        completed = round(self._get_fraction(trainer) * self._total)
        self._task_id = self._bar.add_task("Training", total=self._total, completed=completed)
        self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if self._bar is None or not trainer.is_global_zero or trainer.global_step == self._step:
            return
        self._step = trainer.global_step
        fraction = self._get_fraction(trainer)
        is_first_step = self._loss is None
        if is_first_step:
            # The first step includes start-up and compilation, so the estimate of the remaining time excludes it.
            self._start_fraction = fraction
            self._start_time = time.monotonic()
        # Reading the loss waits for an accelerator.
        if is_first_step or is_logged_step(trainer) or module.device.type == "cpu":
            self._loss = float(trainer.callback_metrics["train/loss"])
        description = f"Training, loss {self._loss:.2f}"
        self._bar.update(self._task_id, completed=round(fraction * self._total), description=description)
        if self._bar.disable and time.monotonic() >= self._next_line_time:
            self._next_line_time = time.monotonic() + PROGRESS_LINE_INTERVAL_SECONDS
            step_limit = "" if trainer.max_steps == UNLIMITED_STEPS else f"/{trainer.max_steps}"
            remaining_time = timedelta(seconds=round(self._estimate_remaining_seconds(fraction)))
            estimate = "" if is_first_step else f", {remaining_time} left"
            logger.info("Step %d%s: loss %.2f%s", self._step, step_limit, self._loss, estimate)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.sanity_checking:
            logger.info("Step %d: %s", trainer.global_step, format_validation(cast(VQVAE, module).validation))

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._stop_bar()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        self._stop_bar()

    def _stop_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _get_fraction(self, trainer: Trainer) -> float:
        if self._time_limit is None:
            return trainer.global_step / trainer.max_steps
        return self._time_limit.completed_fraction

    def _estimate_remaining_seconds(self, fraction: float) -> float:
        elapsed_seconds = time.monotonic() - self._start_time
        seconds = elapsed_seconds * (1 - fraction) / max(fraction - self._start_fraction, 1 / UNLIMITED_STEPS)
        if self._time_limit is not None:
            seconds = min(seconds, self._time_limit.deadline - time.monotonic())
        return max(0.0, seconds)
