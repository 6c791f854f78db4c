"""A learning-rate schedule that ends at a time limit."""

import time
from typing import Any

from lightning import Callback, LightningModule, Trainer

from aminoaseed.models.config import OptimizerConfig
from aminoaseed.models.optimization import compute_lr_factor

_SCHEDULE_RESOLUTION = 1_000_000


class TimeLimit(Callback):
    """End training normally after `minutes`, or at the step limit if that comes first.

    The learning rate follows whichever fraction is larger: that of the time or that of the steps. The first step
    counts toward the limit but does not advance the schedule, so that compilation cannot use up the warm-up.

    Attributes:
        completed_fraction: The position in the schedule, from 0 to 1. Checkpoints include it.
        deadline: The value of `time.monotonic()` at the time limit.
    """

    def __init__(self, minutes: float, optimizer_config: OptimizerConfig) -> None:
        self.completed_fraction = 0.0
        self.deadline = 0.0
        self._seconds = 60 * minutes
        self._optimizer_config = optimizer_config
        self._schedule_start_time: float | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"completed_fraction": self.completed_fraction}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.completed_fraction = state_dict["completed_fraction"]

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._step = trainer.global_step
        self._initial_fraction = self.completed_fraction
        self.deadline = time.monotonic() + (1 - self.completed_fraction) * self._seconds
        self._set_learning_rates(trainer)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.global_step == self._step:
            return
        self._step = trainer.global_step
        fraction = max(self._compute_time_fraction(), self._step / trainer.max_steps)
        self.completed_fraction = trainer.strategy.broadcast(fraction)
        self._set_learning_rates(trainer)
        if self.completed_fraction >= 1:
            # The next step is then logged, validated and saved like the last step of any run.
            trainer.fit_loop.epoch_loop.max_steps = min(trainer.max_steps, self._step + 1)

    def _compute_time_fraction(self) -> float:
        now = time.monotonic()
        if now >= self.deadline:
            return 1.0
        if self._schedule_start_time is None:
            self._schedule_start_time = now
        elapsed_fraction = (now - self._schedule_start_time) / (self.deadline - self._schedule_start_time)
        return self._initial_fraction + (1 - self._initial_fraction) * elapsed_fraction

    def _set_learning_rates(self, trainer: Trainer) -> None:
        config = self._optimizer_config
        position = int(self.completed_fraction * _SCHEDULE_RESOLUTION)
        warmup_length = int(config.warmup_fraction * _SCHEDULE_RESOLUTION)
        factor = compute_lr_factor(
            position, _SCHEDULE_RESOLUTION, warmup_length, config.min_lr_fraction, schedule=config.schedule
        )
        for group in trainer.optimizers[0].param_groups:
            group["lr"] = group["initial_lr"] * factor
