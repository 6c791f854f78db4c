"""One training run, from its configuration to its export and summary."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from lightning import seed_everything

from aminoaseed.data.config import PrepareConfig
from aminoaseed.data.datamodule import ChainDataModule, SampleSource
from aminoaseed.data.store import Store, is_store
from aminoaseed.models.checkpoints.export import read_description
from aminoaseed.models.checkpoints.run_directory import RunDirectory, get_checkpoint_step
from aminoaseed.models.registry import get_custom_modules, validate_components
from aminoaseed.results.summary import read_summary, write_summary
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.training import resume
from aminoaseed.training.budget import TrainingBudget, compute_budget
from aminoaseed.training.callbacks.checkpoints import publish_export
from aminoaseed.training.config import FitConfig
from aminoaseed.training.fitting import fit_module
from aminoaseed.training.initial_weights import copy_initial_weights, load_initial_weights
from aminoaseed.training.micro_batch import enlarge_micro_batch
from aminoaseed.training.trainer import TrainerSettings, resolve_trainer_settings
from aminoaseed.training.vqvae import MIN_AUTO_COMPILE_MINUTES, VQVAE
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import lock_directory
from aminoaseed.utils.imports import import_user_module
from aminoaseed.utils.lightning_logging import silence_lightning
from aminoaseed.utils.wandb_logging import TRAINING_STEP, WandbTracker, open_wandb_run

RunEvaluator = Callable[[RunDirectory, WandbTracker | None], dict[str, float]]
"""A function that evaluates the export of a finished run, and returns metrics for its summary."""
logger = logging.getLogger(__name__)


def validate_config(config: FitConfig) -> TrainerSettings:
    """Validate `config` without reading the data or building the model, and return its resolved `trainer` keys."""
    silence_lightning()
    if config.data.path is None:
        raise InputError("set data.path to a directory of structure files or to a prepared store")
    data_path = Path(config.data.path).expanduser()
    if not data_path.exists():
        raise InputError(f"data.path: {config.data.path}: no such file or directory")
    if is_store(data_path) and config.data.prepare != PrepareConfig():
        raise InputError(f"{config.data.path} is already a store, so the data.prepare keys would have no effect")
    for module_name in get_custom_modules(config.model):
        import_user_module(module_name)
    validate_components(config.model, config.loss)
    return resolve_trainer_settings(config)


def run_training(config: FitConfig, evaluator: RunEvaluator | None = None) -> Path:
    """Start or resume the run that `config` describes, evaluate it with `evaluator`, and return its directory."""
    settings = validate_config(config)
    if not settings.is_global_zero:
        logging.getLogger("aminoaseed").setLevel(logging.ERROR)
    data_path = Path(str(config.data.path)).expanduser()
    files = None if is_store(data_path) else find_structure_files([data_path])
    data_hash = Store(data_path).digest if files is None else resume.hash_structure_files(files, data_path, config)
    module, initial_fingerprint = _create_module(config)
    resume_config = resume.build_resume_config(config, settings, data_hash, initial_fingerprint)
    run = resume.get_run_directory(config, resume_config)
    run.path.mkdir(parents=True, exist_ok=True)

    with ExitStack() as resources:
        if settings.is_global_zero:
            resources.enter_context(lock_directory(run.path))
        identity = _open_run(run, config, resume_config, files)
        settings = replace(settings, precision=identity.resume_config["trainer"]["precision"])
        store = Store(data_path if files is None else run.store)
        store.subsample_training_split(config.data.fraction)
        pairs = _load_aligned_pairs(config, store)
        budget = compute_budget(config, settings, module.network, store, pairs)
        is_finished = _is_training_finished(run, config, budget)
        tracker = None
        if settings.is_global_zero and config.wandb.is_on:
            wandb_run = open_wandb_run(config.wandb, "fit", run.path.name, identity.run_id, run.path, asdict(config))
            tracker = resources.enter_context(wandb_run)

        if is_finished:
            logger.info("%s has already finished.", run.path)
            previous_metrics = read_summary(run.path) or {}
            speed_metrics = {name: value for name, value in previous_metrics.items() if name.startswith("speed/")}
        else:
            settings = enlarge_micro_batch(settings, config, module.network, store)
            datamodule = _create_datamodule(config, settings, store, pairs)
            speed_metrics = fit_module(module, datamodule, config, settings, budget, run, tracker)
        if settings.world_size > 1 and torch.distributed.is_initialized():
            # Rank 0 continues alone, and its metrics must not wait for the other ranks.
            torch.distributed.destroy_process_group()
        if settings.is_global_zero:
            _finalize_run(run, budget, speed_metrics, evaluator, tracker)
    return run.path


def _create_module(config: FitConfig) -> tuple[VQVAE, str | None]:
    """Return the module with its initial weights, and the id of the `init_from` tokenizer or None."""
    initial_weights = None if config.init_from is None else load_initial_weights(config.init_from)
    seed_everything(config.seed, verbose=False)
    compiles = config.compile
    if compiles is None and config.max_minutes is not None and config.max_minutes < MIN_AUTO_COMPILE_MINUTES:
        compiles = False
    module = VQVAE(config.model, config.loss, config.optimizer, compiles, config.cuda_graphs)
    if initial_weights is None:
        return module, None
    copy_initial_weights(initial_weights.network, module.network)
    return module, initial_weights.fingerprint


def _open_run(
    run: RunDirectory, config: FitConfig, resume_config: dict[str, Any], files: list[Path] | None
) -> resume.RunIdentity:
    """Resume or create the run in `run`, and prepare its store from `files` unless they are None."""
    # Under torchrun or srun all ranks arrive together: the first prepares the store, and the others wait here.
    with FileLock(run.path / ".prepare.lock"):
        identity = resume.find_resumable_run(run, config, resume_config, writes_store=files is not None)
        if files is not None and (identity is None or not is_store(run.store)):
            from aminoaseed.data.prepare import prepare_store

            logger.info("%s", prepare_store(files, run.store, config.data.prepare))
        return identity or resume.create_run(run, resume_config)


def _load_aligned_pairs(config: FitConfig, store: Store) -> SampleSource | None:
    if config.data.alignments is None:
        return None
    from aminoaseed.data.aligned_pairs import AlignedPairs

    return AlignedPairs(store, Path(config.data.alignments).expanduser())


def _create_datamodule(
    config: FitConfig, settings: TrainerSettings, store: Store, pairs: SampleSource | None
) -> ChainDataModule:
    data = config.data
    return ChainDataModule(
        store, settings.batch_size, data.crop, data.validation_crop, config.seed, data.workers, sample_source=pairs
    )


def _is_training_finished(run: RunDirectory, config: FitConfig, budget: TrainingBudget) -> bool:
    checkpoints = run.list_checkpoints()
    has_export = run.export.exists()
    if has_export and config.max_minutes is not None:
        return True
    if not checkpoints and not has_export:
        return False
    step = get_checkpoint_step(checkpoints[-1]) if checkpoints else read_description(run.export)["step"]
    if step > budget.max_steps:
        raise InputError(
            f"Cannot resume {run.path}: it is at step {step}, past this command's limit of {budget.max_steps} steps. "
            "Raise trainer.max_steps, or choose another run_dir."
        )
    if step < budget.max_steps and not checkpoints:
        raise InputError(f"Cannot extend {run.path}: its checkpoints were deleted. Use init_from in another run_dir.")
    return bool(step == budget.max_steps)


def _finalize_run(
    run: RunDirectory,
    budget: TrainingBudget,
    speed_metrics: dict[str, float],
    evaluator: RunEvaluator | None,
    tracker: WandbTracker | None,
) -> None:
    if run.list_checkpoints():
        publish_export(run)
    description = read_description(run.export)
    metrics = {f"validation/{name}": value for name, value in description["validation"].items()}
    metrics |= budget.get_metrics(description["step"]) | speed_metrics
    if speed_metrics:
        logger.info(
            "Speed: %s residues/s, %.3g FLOP/s, %.1f%% of the time waiting for data.",
            f"{speed_metrics['speed/residues_per_second']:,.0f}",
            speed_metrics["speed/flops_per_second"],
            100 * speed_metrics["speed/data_wait_fraction"],
        )
    if evaluator:
        metrics |= evaluator(run, tracker)
    if tracker:
        from aminoaseed.tokenizers.registry import load_tokenizer
        from aminoaseed.training.reconstruction_logging import build_reconstruction_overlays

        tracker.log_structures(build_reconstruction_overlays(load_tokenizer(run.export, device="cpu")))
        tracker.log_tokenizer(run.export)
        tracker.run.log(metrics | {TRAINING_STEP: description["step"]})
    write_summary(run.path, metrics)
