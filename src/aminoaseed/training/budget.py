"""The number of steps of a run, and its size in parameters, residues and FLOPs."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from aminoaseed.data.datamodule import SampleSource
from aminoaseed.data.store import TRAIN, Store
from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.flops import count_batch_flops
from aminoaseed.training.config import FitConfig
from aminoaseed.training.trainer import TrainerSettings
from aminoaseed.utils.errors import InputError

UNLIMITED_STEPS = 10**9
"""The step limit of a run that only `max_minutes` ends."""


@dataclass(frozen=True)
class TrainingBudget:
    """Hold the step limit of a run, the expected cost of a step, and the sizes of the model and the data."""

    max_steps: int
    flops_per_step: float
    residues_per_step: float
    parameter_count: int
    encoder_parameter_count: int
    chain_count: int

    def get_metrics(self, step_count: int) -> dict[str, float]:
        """Return the `size/` metrics of the run after `step_count` steps."""
        return {
            "size/parameters": self.parameter_count,
            "size/encoder_parameters": self.encoder_parameter_count,
            "size/training_chains": self.chain_count,
            "size/flops": self.flops_per_step * step_count,
            "size/training_residues": self.residues_per_step * step_count,
            "size/steps": step_count,
        }


def compute_budget(
    config: FitConfig, settings: TrainerSettings, network: Autoencoder, store: Store, pairs: SampleSource | None = None
) -> TrainingBudget:
    """Compute the budget of training `network` on `store`, or on its aligned `pairs` if there are any."""
    lengths = np.minimum(store.get_lengths(TRAIN), config.data.crop)
    chains_per_sample = 1 if pairs is None else 2
    chains_per_batch = config.data.batch_size * chains_per_sample
    batches_per_step = settings.chains_per_step / config.data.batch_size
    flops_per_step = count_batch_flops(network, lengths, chains_per_batch) * batches_per_step
    if config.flop_budget is None:
        sample_count = len(lengths if pairs is None else pairs.splits[TRAIN])
        steps_per_epoch = max(1, sample_count // settings.chains_per_step)
        max_steps = _get_step_limit(config, settings, steps_per_epoch)
    else:
        max_steps = round(config.flop_budget / flops_per_step)
        if max_steps < 1:
            raise InputError(f"flop_budget={config.flop_budget:g} is less than one step, of {flops_per_step:.2g} FLOPs")
    return TrainingBudget(
        max_steps=max_steps,
        flops_per_step=flops_per_step,
        residues_per_step=float(lengths.mean()) * settings.chains_per_step * chains_per_sample,
        parameter_count=_count_parameters(network),
        encoder_parameter_count=_count_parameters(network.encoder),
        chain_count=len(lengths),
    )


def _get_step_limit(config: FitConfig, settings: TrainerSettings, steps_per_epoch: int) -> int:
    max_steps = settings.arguments.get("max_steps", -1)
    max_epochs = settings.arguments.get("max_epochs", -1)
    limits = [limit for limit in (max_steps, max_epochs * steps_per_epoch) if limit > 0]
    if not limits and config.max_minutes is None:
        raise InputError("set trainer.max_steps, trainer.max_epochs, flop_budget or max_minutes to end the schedule")
    return int(min(limits, default=UNLIMITED_STEPS))


def _count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
