"""The `data` keys: which chains are trained on, and how they are batched. docs/configuration.md describes each."""

from dataclasses import dataclass, field
from datetime import date

from aminoaseed.utils.config import require_at_least
from aminoaseed.utils.errors import InputError, wrap_errors

PAPER_RULES = {"deposited_before": "2020-05-01", "max_resolution": 9.0, "max_length": 512}
"""The filters of the paper's appendix F.1 that are off by default."""


@dataclass
class PrepareConfig:
    """Configure the filters and the validation split of a store."""

    min_length: int = 21
    max_composition: float = 0.2
    paper_rules: bool = False
    max_length: int | None = None
    deposited_before: str | None = None
    max_resolution: float | None = None
    chains: str | None = None
    split: str | None = None
    validation_fraction: float = 0.1
    split_seed: int = 42

    def __post_init__(self) -> None:
        require_at_least(0, self, "", "max_composition", "validation_fraction", "split_seed")
        if self.validation_fraction >= 1:
            raise InputError(f"validation_fraction must be a fraction below 1, not {self.validation_fraction}")
        if self.max_composition > 1:
            raise InputError(f"max_composition must be a fraction of at most 1, not {self.max_composition}")
        for name, value in PAPER_RULES.items():
            if self.paper_rules and getattr(self, name) is None:
                setattr(self, name, value)
        if self.deposited_before is not None:
            with wrap_errors("deposited_before", "write the date as 2020-05-01", ValueError):
                self.deposited_before = date.fromisoformat(self.deposited_before).isoformat()


@dataclass
class DataConfig:
    """Configure the training data and its batches."""

    path: str | None = None
    batch_size: int = 4
    global_batch_size: int | None = None
    crop: int = 512
    validation_crop: int = 1024
    workers: int = 0
    fraction: float = 1.0
    alignments: str | None = None
    prepare: PrepareConfig = field(default_factory=PrepareConfig)

    def __post_init__(self) -> None:
        require_at_least(1, self, "data", "batch_size", "global_batch_size", "crop", "validation_crop")
        require_at_least(0, self, "data", "workers")
        if not 0 < self.fraction <= 1:
            raise InputError(f"data.fraction must be above 0 and at most 1, not {self.fraction}")
