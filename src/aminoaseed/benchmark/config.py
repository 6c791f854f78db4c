"""The settings of `aminoaseed bench` and `aminoaseed probe`."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from aminoaseed.benchmark.evaluators import EVALUATORS
from aminoaseed.benchmark.protocols import PROTOCOLS, EvaluationProtocol, ProbeHyperparameters
from aminoaseed.utils.config import build_settings, format_changed_settings, require_at_least, require_choice
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.wandb_logging import WandbConfig

PERSPECTIVES = tuple(EVALUATORS)
AUTO, CODES, CONTINUOUS, IDS = "auto", "codes", "continuous", "ids"
HASH_EXCLUDED_KEYS = ("cache", "structures", "tasks", "task_type", "task_types", "controls", "wandb")
"""The settings that do not change the score of a task that has been read."""


@dataclass
class ProbeConfig:
    """Override the protocol's probe hyperparameters. None keeps the protocol's value."""

    steps: int | None = None
    """The number of training steps. By protocol: 600 or 3 epochs, whichever is more; `paper`: 10,000."""
    learning_rates: list[float] | None = None
    """One head is trained for each. By protocol: [3e-4,1e-3,4e-3]; `paper`: eight from 0.1 to 1e-6."""
    hidden: int | None = None
    """The width of the hidden layer. By protocol: 256; `paper`: 512."""
    dropout: float | None = None
    """The dropout rate. By protocol: 0.3; `paper`: 0.1."""
    weight_decay: float | None = None
    """AdamW's weight decay. By protocol: 0.1; `paper`: 0.01."""
    precision: str | None = None
    """fp32, bf16, or auto for bf16 where the hardware has it. By protocol: fp32; `paper`: auto."""

    def __post_init__(self) -> None:
        require_at_least(1, self, "probe", "steps", "hidden")
        require_at_least(0, self, "probe", "dropout", "weight_decay")
        require_choice("probe.precision", self.precision or "auto", ("auto", "fp32", "bf16"))
        if self.dropout is not None and self.dropout >= 1:
            raise InputError(f"probe.dropout must be less than 1, not {self.dropout}")
        if self.learning_rates is not None and min(self.learning_rates, default=0) <= 0:
            raise InputError(f"probe.learning_rates must be a list of positive numbers, not {self.learning_rates}")


@dataclass
class BenchConfig:
    """Hold the settings of a benchmark or a probe. docs/benchmark.md describes each key."""

    protocol: str = "default"
    """`default`, or `paper` to follow the authors' code."""
    representation: str = AUTO
    """The probe's input: codes, ids or continuous; or auto, the better of codes and ids on validation."""
    amino_acids: bool = False
    """Also give the probe a learned embedding of the amino acid."""
    mask: float = 0.0
    """The fraction of residues whose token is hidden from the probe."""
    seed: int = 1234
    """The seed of the first probe, of masking and of token corruption."""
    seeds: int = 1
    """The number of probes to average. More than one adds the probe's variance to the intervals."""
    resamples: int = 1000
    """The number of bootstrap resamples."""
    controls: bool = True
    """With `bench`, also score amino acids alone, position alone and a constant token."""
    tasks: list[str] | None = None
    """With `bench`, the tasks, pair tables and sets to evaluate, such as [epitope,casp14]; by default all."""
    task_type: str | None = None
    """With `probe`, the type of the labels: binary, regression or classes; by default it is inferred."""
    task_types: dict[str, str] = field(default_factory=dict)
    """With `bench`, the same by task name, as in task_types.melting_point=regression."""
    structures: str | None = None
    """The directory of structure files for the label-only files of the authors' release."""
    cache: str | None = None
    """The directory of cached features; by default the user's cache directory."""
    probe: ProbeConfig = field(default_factory=ProbeConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)

    def __post_init__(self) -> None:
        require_choice("protocol", self.protocol, PROTOCOLS)
        require_choice("representation", self.representation, (AUTO, CODES, CONTINUOUS, IDS))
        require_at_least(1, self, "", "seeds", "resamples")
        require_at_least(0, self, "", "seed", "mask")
        if self.mask > 1:
            raise InputError(f"mask must be a fraction from 0 to 1, not {self.mask}")

    @property
    def evaluation_protocol(self) -> EvaluationProtocol:
        """The protocol that `protocol` names."""
        return PROTOCOLS[self.protocol]

    @property
    def probe_hyperparameters(self) -> ProbeHyperparameters:
        """The protocol's probe hyperparameters with the `probe.*` settings applied."""
        overrides = {key: value for key, value in asdict(self.probe).items() if value is not None}
        return replace(self.evaluation_protocol.probe, **overrides)

    @property
    def cache_directory(self) -> Path:
        """The directory of cached features."""
        from platformdirs import user_cache_path

        return Path(self.cache).expanduser() if self.cache else user_cache_path("aminoaseed")

    def get_scoring_settings(self) -> dict[str, Any]:
        """Return the settings that a score depends on, as nested dicts."""
        return {key: value for key, value in asdict(self).items() if key not in HASH_EXCLUDED_KEYS}

    def format_overrides(self) -> str:
        """Return the `settings` column of the result tables: each non-default scoring setting as `key=value`."""
        return format_changed_settings(replace(self, task_types={}), ignore=(*HASH_EXCLUDED_KEYS, "protocol"))


def resolve_config(config: BenchConfig | None, settings: Mapping[str, Any]) -> BenchConfig:
    """Return `config`, or build one from the keyword arguments `settings` of a public function."""
    if config is None:
        values = {key: os.fspath(value) if isinstance(value, Path) else value for key, value in settings.items()}
        return build_settings(BenchConfig, [values])
    if settings:
        raise TypeError(f"pass either config or settings as keywords, not both: got {', '.join(settings)}")
    return config
