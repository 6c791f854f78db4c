"""Consistency of gradient accumulation across ranks and across restarts."""

from typing import Any

from lightning import Callback, LightningModule, Trainer

from aminoaseed.utils.errors import InputError


class AccumulationCheck(Callback):
    """Keep optimizer steps aligned when the number of accumulated batches depends on the hardware."""

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        is_equal = trainer.strategy.broadcast(trainer.accumulate_grad_batches) == trainer.accumulate_grad_batches
        if not trainer.strategy.reduce_boolean_decision(is_equal):
            raise InputError("the ranks have GPUs of different sizes; set trainer.accumulate_grad_batches")

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        # Lightning finds the end of a step, and the next validation, from these counts of batches.
        progress = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
        previous_accumulation_count = progress["total"]["ready"] // checkpoint["global_step"]
        for counts in (progress["total"], progress["current"]):
            step_count = counts["ready"] // previous_accumulation_count
            offset = step_count * (trainer.accumulate_grad_batches - previous_accumulation_count)
            for name in counts:
                counts[name] += offset
