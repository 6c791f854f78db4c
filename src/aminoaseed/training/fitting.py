"""One call of `Trainer.fit` in a run directory, from the newest checkpoint to the last step."""

import logging
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger, WandbLogger

from aminoaseed.data.datamodule import ChainDataModule
from aminoaseed.data.store import VALIDATION
from aminoaseed.models.checkpoints.run_directory import RunDirectory, get_checkpoint_step
from aminoaseed.results.summary import SUMMARY_FILE
from aminoaseed.training.budget import UNLIMITED_STEPS, TrainingBudget
from aminoaseed.training.callbacks.accumulation import AccumulationCheck
from aminoaseed.training.callbacks.checkpoints import STATE_FILE, RunCheckpoints, SafeCheckpointIO, StopRequest
from aminoaseed.training.callbacks.progress import StepProgress
from aminoaseed.training.callbacks.throughput import ThroughputMonitor
from aminoaseed.training.callbacks.time_limit import TimeLimit
from aminoaseed.training.cluster import is_launched_by_rank_zero, kill_child_ranks_on_error
from aminoaseed.training.config import FitConfig, format_yaml
from aminoaseed.training.loggers import METRICS_FILE, CodeUsageLogger, DivergenceLogger, ResumableCsvLogger
from aminoaseed.training.trainer import TrainerSettings, create_trainer
from aminoaseed.training.vqvae import VQVAE
from aminoaseed.utils.errors import DivergenceError
from aminoaseed.utils.files import write_atomically
from aminoaseed.utils.signals import raise_on_stop_signals, raise_signal_exception
from aminoaseed.utils.wandb_logging import WandbTracker

logger = logging.getLogger(__name__)


def fit_module(
    module: VQVAE,
    datamodule: ChainDataModule,
    config: FitConfig,
    settings: TrainerSettings,
    budget: TrainingBudget,
    run: RunDirectory,
    tracker: WandbTracker | None,
) -> dict[str, float]:
    """Train `module` from the newest checkpoint of `run`, if any, to the end of `budget`, and save a checkpoint.

    Args:
        module: The model, with its initial weights.
        datamodule: The batches, of `settings.batch_size` samples.
        config: The configuration of the run.
        settings: Its resolved `trainer` keys.
        budget: Its step limit and cost.
        run: Its directory.
        tracker: The W&B run, on rank 0 if W&B is enabled.

    Returns:
        The `speed/` metrics of this call.
    """
    checkpoints = run.list_checkpoints()
    start_step = get_checkpoint_step(checkpoints[-1]) if checkpoints else 0
    arguments = _build_arguments(config, settings, budget, run)
    if not datamodule.sample_source.splits[VALIDATION]:
        logger.warning("Warning: there are no validation chains, so the tokenizer's accuracy is not measured.")
        arguments["limit_val_batches"] = 0
    loggers: list[Logger] = [ResumableCsvLogger(run.path / METRICS_FILE, start_step)]
    if tracker:
        loggers.append(WandbLogger(experiment=tracker.run))
    throughput = ThroughputMonitor(budget.flops_per_step / budget.residues_per_step)
    trainer = create_trainer(logger=loggers, callbacks=_create_callbacks(config, run, throughput, tracker), **arguments)
    module.autocasts_itself = settings.uses_zero2 and settings.precision == "bf16-mixed"

    if settings.is_global_zero:
        (run.path / SUMMARY_FILE).unlink(missing_ok=True)
        with write_atomically(run.config) as temporary_path:
            temporary_path.write_text(format_yaml(config), encoding="utf-8")
    action = f"Resuming {run.path} at step {start_step}" if start_step else f"Starting {run.path}"
    logger.info("%s: %s.", action, _describe_schedule(config, settings, budget))
    _run_trainer(trainer, module, datamodule, str(checkpoints[-1] / STATE_FILE) if checkpoints else None)
    return throughput.get_averages()


def _build_arguments(
    config: FitConfig, settings: TrainerSettings, budget: TrainingBudget, run: RunDirectory
) -> dict[str, Any]:
    arguments: dict[str, Any] = {"enable_model_summary": False, "num_sanity_val_steps": 0}
    if not settings.arguments.keys() & {"val_check_interval", "check_val_every_n_epoch"}:
        arguments["check_val_every_n_epoch"] = None
        arguments["val_check_interval"] = config.validate_every * settings.accumulation_count
    arguments |= settings.arguments
    arguments |= {
        "max_steps": budget.max_steps,
        "max_epochs": -1,
        "accumulate_grad_batches": settings.accumulation_count,
        "default_root_dir": run.path,
        "use_distributed_sampler": False,
        "enable_progress_bar": False,
    }
    if settings.uses_zero2:
        # See `VQVAE.autocasts_itself`.
        return arguments | {"precision": "32-true"}
    return arguments | {"precision": settings.precision, "plugins": [SafeCheckpointIO()]}


def _create_callbacks(
    config: FitConfig, run: RunDirectory, throughput: ThroughputMonitor, tracker: WandbTracker | None
) -> list[Callback]:
    callbacks: list[Callback] = [throughput, AccumulationCheck(), DivergenceLogger()]
    time_limit = None
    if config.max_minutes is not None:
        time_limit = TimeLimit(config.max_minutes, config.optimizer)
        callbacks.append(time_limit)
    if config.trainer.get("enable_progress_bar") is not False:
        callbacks.append(StepProgress(time_limit))
    if tracker:
        callbacks.append(CodeUsageLogger(tracker))
    callbacks.append(RunCheckpoints(run, config.checkpoint_minutes, config.checkpoint_every, throughput))
    return callbacks


def _describe_schedule(config: FitConfig, settings: TrainerSettings, budget: TrainingBudget) -> str:
    limits = []
    if config.max_minutes is not None:
        limits.append(f"{config.max_minutes:g} minutes")
    if budget.max_steps != UNLIMITED_STEPS:
        limits.append(f"{budget.max_steps} steps")
    batches = f"{settings.chains_per_step} chains a step in batches of {settings.batch_size}"
    return f"{' or '.join(limits)}, {batches}, {settings.precision} on {settings.world_size} x {settings.device.type}"


def _run_trainer(trainer: Trainer, module: VQVAE, datamodule: ChainDataModule, checkpoint_path: str | None) -> None:
    try:
        with kill_child_ranks_on_error(trainer), raise_on_stop_signals():
            trainer.fit(module, datamodule, ckpt_path=checkpoint_path, weights_only=True)
    except (StopRequest, DivergenceError) as error:
        if is_launched_by_rank_zero(trainer):
            # Rank 0 has the same exception and reports it. Lightning would kill it for any other exit status.
            raise SystemExit(0) from None
        if isinstance(error, StopRequest):
            raise_signal_exception(error.signal_number)
        raise
