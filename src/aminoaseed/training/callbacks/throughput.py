"""Measurement of the training speed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import torch
from lightning import Callback, LightningModule, Trainer

from aminoaseed.data.datamodule import TimedDataLoader
from aminoaseed.models.batch import Batch


class _Counters(NamedTuple):
    seconds: float
    wait_seconds: float
    residue_count: int


class ThroughputMonitor(Callback):
    """Log residues per second, FLOPs per second and the fraction of the time spent waiting for batches.

    Each logged value covers the steps since the previous one. The first step, which includes compilation, is not
    counted, nor are validation and checkpoints. The residue count is this rank's, times the number of ranks.

    Args:
        flops_per_residue: The FLOPs of the forward and backward pass, divided by the number of residues.
    """

    def __init__(self, flops_per_residue: float) -> None:
        self._flops_per_residue = flops_per_residue
        self._residue_count = 0
        self._excluded_seconds = 0.0
        self._pause_time = 0.0
        self._step = 0
        self._first: _Counters | None = None
        self._previous = self._latest = _Counters(0.0, 0.0, 0)

    def get_averages(self) -> dict[str, float]:
        """Return the metrics of all steps of this process, or an empty dict if it took fewer than two steps."""
        if self._first is None or self._latest is self._first:
            return {}
        return self._compute_metrics(self._first, self._latest)

    @contextmanager
    def exclude_time(self, module: LightningModule) -> Iterator[None]:
        """Exclude the duration of the block from the metrics."""
        self._pause(module)
        yield
        self._resume()

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._step = trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, _: Any, batch: Batch, __: int) -> None:
        self._residue_count += batch.residue_count * trainer.world_size
        if trainer.global_step == self._step:
            return
        self._step = trainer.global_step
        if self._first is not None and not is_logged_step(trainer):
            return
        _synchronize_device(module)
        seconds = time.perf_counter() - self._excluded_seconds
        loader = cast(TimedDataLoader, trainer.train_dataloader)
        self._latest = _Counters(seconds, loader.wait_seconds, self._residue_count)
        if self._first is None:
            self._first = self._latest
        else:
            module.log_dict(self._compute_metrics(self._previous, self._latest), batch_size=1)
        self._previous = self._latest

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._pause(module)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._resume()

    def _pause(self, module: LightningModule) -> None:
        _synchronize_device(module)
        self._pause_time = time.perf_counter()

    def _resume(self) -> None:
        self._excluded_seconds += time.perf_counter() - self._pause_time

    def _compute_metrics(self, start: _Counters, end: _Counters) -> dict[str, float]:
        seconds = end.seconds - start.seconds
        residues_per_second = (end.residue_count - start.residue_count) / seconds
        return {
            "speed/residues_per_second": residues_per_second,
            "speed/flops_per_second": residues_per_second * self._flops_per_residue,
            "speed/data_wait_fraction": (end.wait_seconds - start.wait_seconds) / seconds,
        }


def is_logged_step(trainer: Trainer) -> bool:
    """Return whether the optimizer step that `trainer` has just completed is written to the logs."""
    interval = trainer.log_every_n_steps or 50  # type: ignore[attr-defined]
    return trainer.global_step % interval == 0 or trainer.global_step == trainer.max_steps


def _synchronize_device(module: LightningModule) -> None:
    if module.device.type != "cpu":
        torch.accelerator.synchronize(module.device)
