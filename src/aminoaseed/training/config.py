"""The keys of `python -m aminoaseed.fit`, and its presets. docs/configuration.md describes each key."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from aminoaseed.data.config import DataConfig
from aminoaseed.models.config import DEFAULT_LOSS_WEIGHTS, ModelConfig, OptimizerConfig
from aminoaseed.utils.config import build_settings, read_yaml, require_at_least
from aminoaseed.utils.errors import InputError, format_suggestion
from aminoaseed.utils.files import get_presets_directory
from aminoaseed.utils.wandb_logging import WandbConfig

PRESETS = {path.stem: path for path in get_presets_directory().glob("*.yaml")}
DEFAULT_PRESET = "paper"


@dataclass
class FinalBenchmarkConfig:
    """Configure the benchmark at the end of a run. `options` holds the keys of `aminoaseed bench`."""

    suite: str | None = None
    only: list[str] | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.suite is None and (self.only or self.options):
            raise InputError("bench.only and bench.options require bench.suite=DIRECTORY")


@dataclass
class FitConfig:
    """Configure a training run. `trainer` holds arguments of Lightning's Trainer."""

    name: str = "run"
    run_dir: str | None = None
    init_from: str | None = None
    seed: int = 1234
    validate_every: int = 1000
    checkpoint_minutes: float = 10.0
    checkpoint_every: int | None = None
    flop_budget: float | None = None
    max_minutes: float | None = None
    compile: bool | None = False
    cuda_graphs: bool = False
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    loss: dict[str, float] = field(default_factory=DEFAULT_LOSS_WEIGHTS.copy)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    bench: FinalBenchmarkConfig = field(default_factory=FinalBenchmarkConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    trainer: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_at_least(1, self, "", "validate_every", "checkpoint_every", "flop_budget")
        require_at_least(0, self, "", "seed", "checkpoint_minutes")
        if self.seed >= 2**32:
            raise InputError(f"seed must be below 2^32, not {self.seed}")
        if self.max_minutes is not None and not 0 < self.max_minutes < float("inf"):
            raise InputError(f"max_minutes must be a positive number, not {self.max_minutes}")


def format_yaml(config: FitConfig) -> str:
    """Format every key of `config` as YAML that `load_config` reads."""
    return str(yaml.safe_dump(asdict(config), sort_keys=False))


def load_config(
    source: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | Sequence[str] = ()
) -> FitConfig:
    """Load and validate a training configuration.

    Args:
        source: The name of a preset or the path of a YAML file. None is the `paper` preset; if `overrides` sets
            `init_from`, it is that tokenizer's preset, or else `paper` with that tokenizer's `model` keys.
        overrides: A mapping with dotted or nested keys, or `key=value` strings.
    """
    if isinstance(overrides, str):
        raise InputError(f"overrides must be a mapping or a list of key=value strings, not the string {overrides!r}")
    layers = _read_layers(DEFAULT_PRESET if source is None else os.fspath(source))
    config = _build_config(layers, overrides)
    if source is not None or config.init_from is None:
        return config
    from aminoaseed.tokenizers.registry import get_shipped_directory
    from aminoaseed.training.initial_weights import load_initial_weights

    if get_shipped_directory(config.init_from) and config.init_from.lower() in PRESETS:
        return load_config(config.init_from, overrides)
    model = asdict(load_initial_weights(config.init_from).network.config)
    return _build_config([*layers, {"model": model}], overrides)


def _build_config(layers: list[dict[str, Any]], overrides: Mapping[str, Any] | Sequence[str]) -> FitConfig:
    if isinstance(overrides, Mapping):
        return build_settings(FitConfig, [*layers, overrides])
    return build_settings(FitConfig, layers, overrides)


def _read_layers(source: str) -> list[dict[str, Any]]:
    """Read `source` and the chain of files that it extends, base first."""
    layers: list[dict[str, Any]] = []
    visited_paths: list[Path] = []
    directory = Path()
    next_source: str | None = source
    while next_source is not None:
        path = PRESETS.get(next_source.lower(), directory / Path(next_source).expanduser())
        if not path.is_file():
            raise InputError(f"{next_source} is neither a preset nor a file. {format_suggestion(next_source, PRESETS)}")
        if path.resolve() in visited_paths:
            raise InputError(f"{path} extends itself")
        visited_paths.append(path.resolve())
        layer = read_yaml(path)
        layers.insert(0, layer)
        base = layer.pop("extends", None) or DEFAULT_PRESET
        next_source = None if path.samefile(PRESETS[DEFAULT_PRESET]) else str(base)
        directory = path.parent
    layers[-1].setdefault("name", visited_paths[0].stem)
    return layers
