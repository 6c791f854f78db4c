"""Training of a probe with Lightning."""

import math
import warnings

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.plugins.environments import LightningEnvironment

from aminoaseed.benchmark.config import BenchConfig
from aminoaseed.benchmark.probe.batches import compute_targets
from aminoaseed.benchmark.probe.fitted import FittedProbe, Standardization
from aminoaseed.benchmark.probe.inputs import ProbeFeatures, ProbeInputs
from aminoaseed.benchmark.probe.module import ProbeModule
from aminoaseed.benchmark.probe.scoring import get_batch_size
from aminoaseed.benchmark.protocols import EvaluationProtocol
from aminoaseed.data.datamodule import ChainDataModule
from aminoaseed.data.store import TRAIN
from aminoaseed.data.tasks.task import Task
from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import DivergenceError
from aminoaseed.utils.lightning_logging import silence_lightning
from aminoaseed.utils.signals import raise_on_stop_signals

_EVALUATION_BATCH_SIZE = 64
_MIN_TARGET_STD = 1e-12


def fit_probe(
    task: Task, features: ProbeFeatures, config: BenchConfig, seed: int, device: torch.device, description: str = ""
) -> tuple[FittedProbe, ProbeInputs]:
    """Train a head for each learning rate, and select one on the validation split.

    Args:
        task: A task with a training and a validation split.
        features: The features of `task.examples`.
        config: The settings.
        seed: The seed of the initialization, the batches, dropout and masking.
        device: The device to train on.
        description: The name of this probe in the progress bar and in errors.

    Returns:
        The selected probe, and the standardized inputs of all examples.
    """
    protocol = config.evaluation_protocol
    inputs = ProbeInputs(task.examples, task.task_type, features, config, seed)
    standardization = _fit_standardization(task, inputs, protocol)
    inputs.standardize(standardization.feature_mean, standardization.feature_std)

    batch_size = get_batch_size(task.task_type)
    steps_per_epoch = max(1, len(task.splits[TRAIN]) // batch_size)
    step_count = config.probe.steps or max(protocol.probe.steps, protocol.min_probe_epochs * steps_per_epoch)
    if protocol.validation_count is None:
        validation_interval = min(steps_per_epoch, step_count)
    else:
        validation_interval = math.ceil(step_count / protocol.validation_count)
    evaluation_batch_size = batch_size if protocol.selects_by_batch_f1 else _EVALUATION_BATCH_SIZE
    datamodule = ChainDataModule(task, batch_size, seed=seed, evaluation_batch_size=evaluation_batch_size)
    # Layer-norm heads each have their own copy of the input. Stacked, those copies exceed a CPU's cache.
    stack_heads = protocol.standardizes_features or device.type != "cpu"
    target_scale = (standardization.target_mean, standardization.target_std)

    silence_lightning()
    with (
        torch.random.fork_rng(devices=[]),
        raise_on_stop_signals(),
        report_progress(f"Probe: {description}", step_count) as advance,
    ):
        torch.manual_seed(seed)
        module = ProbeModule(task, inputs, config, step_count, target_scale, stack_heads)
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            plugins=[LightningEnvironment()],  # A single process, even inside a SLURM job with many tasks.
            callbacks=[LambdaCallback(on_train_batch_end=lambda *_: advance(1))],
            max_steps=step_count,
            val_check_interval=validation_interval,
            check_val_every_n_epoch=None,
            use_distributed_sampler=False,
            barebones=True,
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have overridden `transfer_batch_to_device`")
            trainer.fit(module, datamodule)
    if module.best_state is None:
        raise DivergenceError(f"{description}: the probe diverged at every learning rate; lower probe.learning_rates")
    state = {name: tensor.cpu() for name, tensor in module.best_state.items()}
    return FittedProbe(
        state, standardization, protocol, features.representation, module.selection, module.curve
    ), inputs


def _fit_standardization(task: Task, inputs: ProbeInputs, protocol: EvaluationProtocol) -> Standardization:
    if not protocol.standardizes_features:
        return Standardization(torch.zeros(inputs.width), torch.ones(inputs.width))
    training_indices = task.splits[TRAIN]
    feature_mean, feature_std = inputs.compute_mean_and_std(training_indices)
    if not task.task_type.is_regression:
        return Standardization(feature_mean, feature_std)
    labels = np.concatenate([task.examples[index].labels for index in training_indices])
    targets = compute_targets(labels, inputs.lengths[training_indices], task.task_type, protocol).astype(float)
    return Standardization(feature_mean, feature_std, float(targets.mean()), max(float(targets.std()), _MIN_TARGET_STD))
