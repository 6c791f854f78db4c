"""The identity of a run, which decides whether a command resumes a previous run or starts a new one.

The resume config holds the settings that must not change within a run. `run.json` stores it under `recipe`.
"""

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from aminoaseed.models.checkpoints.run_directory import RunDirectory
from aminoaseed.results.summary import SUMMARY_FILE
from aminoaseed.training.config import FitConfig
from aminoaseed.training.loggers import METRICS_FILE
from aminoaseed.training.trainer import AUTO_PRECISION, TrainerSettings, get_requested_precision
from aminoaseed.utils.config import find_config_differences, read_yaml
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import hash_file, hash_json, sanitize_file_name
from aminoaseed.utils.versioned_json import JsonFormat
from aminoaseed.utils.wandb_logging import is_in_wandb_sweep

# Version 2 adds `recipe.trainer`. For version 1, `_read_identity` takes it from the run's config.yaml.
RUN_FORMAT = JsonFormat("the identity of a training run", version=2, required_keys=("id", "recipe"))
# The trainer keys, besides the precision, that change the weights or the reported validation metrics.
_FIXED_TRAINER_KEYS = ("gradient_clip_val", "gradient_clip_algorithm", "sync_batchnorm", "limit_val_batches")
# Of these sections, any other key is hashed only if its value is not the default, so that a new key renames no run.
_ALWAYS_HASHED_KEYS = {
    "model": ("encoder", "quantizer", "decoder", "pair_width", "geometry_codes"),
    "optimizer": ("lr", "betas", "weight_decay", "warmup_fraction", "min_lr_fraction"),
}
_MAX_LISTED_DIFFERENCE_COUNT = 5


class RunIdentity(NamedTuple):
    """Hold the random id of a run and its resume config."""

    run_id: str
    resume_config: dict[str, Any]


def hash_structure_files(files: Sequence[Path], root: Path, config: FitConfig) -> str:
    """Hash the content of `files`, their paths relative to `root`, and the lists that `data.prepare` names."""
    listing = []
    for file in track_progress(files, "Hashing files"):
        content_hash = os.access(file, os.R_OK) and hash_file(file)
        listing.append((os.path.relpath(file, root), content_hash))
    list_paths = [Path(path).expanduser() for path in (config.data.prepare.chains, config.data.prepare.split) if path]
    with wrap_errors("data.prepare", "a list cannot be read", OSError):
        return hash_json([listing, [hash_file(path) for path in list_paths]])


def build_resume_config(
    config: FitConfig, settings: TrainerSettings, data_hash: str, initial_fingerprint: str | None
) -> dict[str, Any]:
    """Collect the settings that must be equal for a checkpoint to be resumed. Inputs are identified by content.

    Args:
        config: The configuration of the run.
        settings: Its resolved `trainer` keys.
        data_hash: The hash of the store or of the structure files.
        initial_fingerprint: The id of the `init_from` tokenizer, if any.
    """
    values = asdict(config)
    resume_config = {key: values[key] for key in ("seed", "model", "loss", "optimizer")}
    resume_config["chains_per_step"] = settings.chains_per_step
    # ZeRO's shards can be loaded only by as many ranks as wrote them.
    resume_config["zero2_ranks"] = settings.world_size if settings.uses_zero2 else None
    data = {key: value for key, value in values["data"].items() if key not in ("path", "workers", "alignments")}
    resume_config["data"] = data | {"files": data_hash}
    resume_config["trainer"] = _select_fixed_trainer_keys(config.trainer, settings.precision)
    if config.data.alignments is not None:
        with wrap_errors("data.alignments"):
            resume_config["data"]["alignments"] = hash_file(Path(config.data.alignments).expanduser())
    if initial_fingerprint is not None:
        resume_config["init_from"] = initial_fingerprint
    if config.max_minutes is not None:
        # A run with a time limit cannot be extended, so its other limits are fixed too.
        resume_config |= {"max_minutes": config.max_minutes, "flop_budget": config.flop_budget}
        resume_config["trainer"] |= {key: config.trainer.get(key) for key in ("max_steps", "max_epochs")}
    return resume_config


def get_run_directory(config: FitConfig, resume_config: Mapping[str, Any]) -> RunDirectory:
    """Return `run_dir`, or else a directory in `lightning_logs` whose name is a hash of the settings."""
    if config.run_dir is not None:
        return RunDirectory(Path(config.run_dir).expanduser())
    if get_requested_precision(config.trainer) == AUTO_PRECISION:
        # The presets of release 0.1 set this precision, so it is part of the names of its runs.
        run = _get_default_directory(config, resume_config, config.trainer | {"precision": "32-true"})
        if run.identity.exists() and "trainer" not in RUN_FORMAT.read(run.identity)["recipe"]:
            return run
    return _get_default_directory(config, resume_config, config.trainer)


def find_resumable_run(
    run: RunDirectory, config: FitConfig, resume_config: dict[str, Any], writes_store: bool
) -> RunIdentity | None:
    """Return the identity of the run in `run` if this command resumes it, or None if a new run may start there.

    With `trainer.precision=auto`, a run resumes in the precision that it started with.

    Args:
        run: The run directory.
        config: The configuration of this command.
        resume_config: The result of `build_resume_config`.
        writes_store: Whether a new run would prepare a store in `run`.

    Raises:
        InputError: A new run would replace a foreign file, or the checkpoint or export of another run.
    """
    if not run.identity.exists():
        _check_no_foreign_files(run, writes_store)
        return None
    identity = _read_identity(run)
    if get_requested_precision(config.trainer) == AUTO_PRECISION:
        precision = identity.resume_config["trainer"]["precision"]
        resume_config = resume_config | {"trainer": resume_config["trainer"] | {"precision": precision}}
    differences = find_config_differences(identity.resume_config, resume_config, asdict(FitConfig()))
    if not differences:
        return identity
    if run.list_checkpoints() or run.export.exists():
        listed_differences = "; ".join(differences[:_MAX_LISTED_DIFFERENCE_COUNT])
        raise InputError(
            f"Cannot resume {run.path}: it has other settings or data ({listed_differences}). Repeat its original "
            f"command, or choose another run_dir; init_from={run.path} then starts from its weights."
        )
    return None


def create_run(run: RunDirectory, resume_config: dict[str, Any]) -> RunIdentity:
    """Write the identity of a new run with `resume_config` to `run`, and return it."""
    identity = RunIdentity(secrets.token_hex(8), resume_config)
    RUN_FORMAT.write(run.identity, {"id": identity.run_id, "recipe": resume_config})
    return identity


def _select_fixed_trainer_keys(trainer_keys: Mapping[str, Any], precision: str) -> dict[str, Any]:
    return {"precision": precision} | {key: trainer_keys.get(key) for key in _FIXED_TRAINER_KEYS}


def _get_default_directory(
    config: FitConfig, resume_config: Mapping[str, Any], trainer_keys: Mapping[str, Any]
) -> RunDirectory:
    hashed_config = {key: value for key, value in resume_config.items() if key != "trainer"}
    defaults = asdict(FitConfig())
    for section, always_hashed_keys in _ALWAYS_HASHED_KEYS.items():
        hashed_config[section] = {
            key: value
            for key, value in resume_config[section].items()
            if key in always_hashed_keys or value != defaults[section][key]
        }
    # Two trials of a W&B sweep may have equal settings, and each needs its own history.
    trial_id = is_in_wandb_sweep() and os.getenv("WANDB_RUN_ID")
    settings_hash = hash_json([hashed_config, trainer_keys, config.flop_budget, trial_id])
    return RunDirectory(Path("lightning_logs", f"{sanitize_file_name(config.name)}-{settings_hash[:8]}"))


def _check_no_foreign_files(run: RunDirectory, writes_store: bool) -> None:
    checkpoint_directory = run.get_checkpoint_path(0).parent
    output_paths = [run.config, run.export, checkpoint_directory, run.path / METRICS_FILE, run.path / SUMMARY_FILE]
    if writes_store:
        output_paths.append(run.store)
    for path in output_paths:
        if path.exists():
            raise InputError(f"Cannot overwrite {path}: it is not part of a training run. Choose another run_dir.")


def _read_identity(run: RunDirectory) -> RunIdentity:
    with RUN_FORMAT.parse(run.identity) as content:
        identity = RunIdentity(str(content["id"]), dict(content["recipe"]))
    if "trainer" not in identity.resume_config:
        trainer_keys = read_yaml(run.config).get("trainer", {}) if run.config.exists() else {}
        precision = get_requested_precision(trainer_keys).replace(AUTO_PRECISION, "32-true")
        identity.resume_config["trainer"] = _select_fixed_trainer_keys(trainer_keys, precision)
    return identity
