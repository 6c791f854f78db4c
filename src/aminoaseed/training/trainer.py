"""Validation of the `trainer` keys, and construction of Lightning's Trainer from them."""

import inspect
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.strategies import DeepSpeedStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from aminoaseed.training.cluster import check_world_size, create_cluster_plugins
from aminoaseed.training.config import FitConfig
from aminoaseed.utils.devices import has_native_bf16
from aminoaseed.utils.errors import InputError, format_suggestion, wrap_errors

ZERO2 = "deepspeed_stage_2"
AUTO_PRECISION = "auto"
RESERVED_KEYS = {
    "barebones",
    "callbacks",
    "default_root_dir",
    "enable_checkpointing",
    "fast_dev_run",
    "limit_train_batches",
    "logger",
    "overfit_batches",
    "plugins",
    "use_distributed_sampler",
}
_PRECISION_ALIASES = {"fp32": "32-true", "32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}
_PRECISIONS = (AUTO_PRECISION, "32-true", "bf16-mixed", "16-mixed")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainerSettings:
    """Hold the `trainer` keys as resolved for the available hardware.

    Attributes:
        arguments: The validated Trainer arguments, other than the precision and the accumulation.
        device: The device of this process.
        world_size: The number of processes.
        is_global_zero: Whether this process is rank 0.
        precision: `32-true`, `bf16-mixed` or `16-mixed`.
        batch_size: The number of samples in one forward pass of one rank.
        accumulation_count: The number of forward passes in one optimizer step.
    """

    arguments: dict[str, Any]
    device: torch.device
    world_size: int
    is_global_zero: bool
    precision: str
    batch_size: int
    accumulation_count: int

    @property
    def chains_per_step(self) -> int:
        """Return the number of samples in one optimizer step, over all ranks."""
        return self.batch_size * self.world_size * self.accumulation_count

    @property
    def uses_zero2(self) -> bool:
        """Return whether the strategy is DeepSpeed ZeRO-2."""
        return isinstance(self.arguments.get("strategy"), DeepSpeedStrategy)


def resolve_trainer_settings(config: FitConfig) -> TrainerSettings:
    """Validate `config.trainer`, and choose the strategy, precision and accumulation for the available hardware."""
    _check_keys(config.trainer)
    arguments = {key: value for key, value in config.trainer.items() if value is not None}
    for key in ("max_steps", "max_epochs", "accumulate_grad_batches"):
        if key in arguments:
            arguments[key] = _parse_count(key, arguments[key])

    hardware_arguments = {key: arguments[key] for key in ("accelerator", "devices", "num_nodes") if key in arguments}
    hardware = create_trainer(logger=False, enable_checkpointing=False, **hardware_arguments)
    check_world_size(hardware.num_devices, hardware.num_nodes)
    device = hardware.strategy.root_device
    world_size = hardware.num_devices * hardware.num_nodes

    arguments.pop("precision", None)
    precision = _resolve_precision(get_requested_precision(config.trainer), device)
    arguments["strategy"] = _resolve_strategy(str(arguments.get("strategy", "auto")), device, world_size, precision)
    accumulation_count = arguments.pop("accumulate_grad_batches", None) or _count_accumulation(config, world_size)
    return TrainerSettings(
        arguments, device, world_size, hardware.is_global_zero, precision, config.data.batch_size, accumulation_count
    )


def get_requested_precision(trainer_keys: Mapping[str, Any]) -> str:
    """Return the canonical name of `precision` in `trainer_keys`, which is "auto" if it is not set."""
    requested = str(trainer_keys.get("precision") or AUTO_PRECISION)
    precision = _PRECISION_ALIASES.get(requested, requested)
    if precision not in _PRECISIONS:
        raise InputError(f"trainer.precision must be one of {', '.join(_PRECISIONS)}, not {requested}")
    return precision


def create_trainer(**arguments: Any) -> Trainer:
    """Construct a Trainer from `arguments` for this cluster, and raise `InputError` if Lightning rejects them."""
    error_types = (MisconfigurationException, ValueError, TypeError, RuntimeError)
    with wrap_errors("trainer", "Lightning rejected these settings", *error_types):
        plugins = [*arguments.pop("plugins", ()), *create_cluster_plugins()]
        return Trainer(plugins=plugins, **arguments)


def _check_keys(trainer_keys: Mapping[str, Any]) -> None:
    valid_keys = inspect.signature(Trainer.__init__).parameters.keys() - {"self"} - RESERVED_KEYS
    for key in trainer_keys:
        if key in RESERVED_KEYS:
            raise InputError(f"trainer.{key} cannot be set: the run controls its checkpoints, logs and batch order")
        if key not in valid_keys:
            suggestion = format_suggestion(f"trainer.{key}", (f"trainer.{name}" for name in valid_keys))
            raise InputError(f"unknown key trainer.{key}. {suggestion}")


def _parse_count(key: str, value: Any) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    is_unlimited = value == -1 and key != "accumulate_grad_batches"
    if not isinstance(value, int) or (value < 1 and not is_unlimited):
        raise InputError(f"trainer.{key} must be an integer of at least 1, not {value}")
    return value


def _resolve_precision(requested: str, device: torch.device) -> str:
    if requested == AUTO_PRECISION:
        return "bf16-mixed" if device.type == "cuda" and has_native_bf16(device) else "32-true"
    if requested == "bf16-mixed" and device.type == "cpu" and not has_native_bf16(device):
        logger.warning("Warning: this CPU has no bf16 instructions; trainer.precision=32-true is many times faster.")
    return requested


def _resolve_strategy(name: str, device: torch.device, world_size: int, precision: str) -> str | DeepSpeedStrategy:
    if name not in (ZERO2, "deepspeed"):
        if name.startswith(("deepspeed", "fsdp", "ddp_spawn", "ddp_fork", "ddp_notebook")):
            raise InputError(f"trainer.strategy must be auto, ddp or {ZERO2}, not {name}")
        # In a notebook, "auto" would fork, which none of the callbacks support.
        return "ddp" if name == "auto" and world_size > 1 else name
    if world_size == 1:
        return "auto"
    if find_spec("deepspeed") is None:
        raise InputError('ZeRO-2 requires DeepSpeed: run `pip install "deepspeed>=0.20"`, or set trainer.strategy=ddp')
    if precision == "16-mixed":
        raise InputError("ZeRO-2 requires trainer.precision=32-true or bf16-mixed, not 16-mixed")
    from aminoaseed.training.zero2 import CpuZero2Strategy, Zero2Strategy

    return CpuZero2Strategy() if device.type == "cpu" else Zero2Strategy()


def _count_accumulation(config: FitConfig, world_size: int) -> int:
    chains_per_pass = config.data.batch_size * world_size
    requested_count = config.data.global_batch_size or chains_per_pass
    accumulation_count = math.ceil(requested_count / chains_per_pass)
    if requested_count % chains_per_pass:
        logger.warning(
            "Warning: each step takes %d chains: data.global_batch_size=%d is not a multiple of "
            "data.batch_size times the number of devices.",
            accumulation_count * chains_per_pass,
            requested_count,
        )
    return accumulation_count
