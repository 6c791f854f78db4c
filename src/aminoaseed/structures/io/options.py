"""The options that select what is read from a structure file."""

from dataclasses import dataclass
from pathlib import Path

from aminoaseed.utils.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """Select chains and models.

    Attributes:
        chain_ids: The author chain ids to read, or None for all. A file with none of them is an error.
        models: "first" or "all". The frames of a trajectory are its models.
        topology: The structure file that names the atoms of XTC, TRR and DCD trajectories.
    """

    chain_ids: tuple[str, ...] | None = None
    models: str = "first"
    topology: Path | None = None

    def __post_init__(self) -> None:
        if self.models not in ("first", "all"):
            raise InputError(f'models must be "first" or "all", not {self.models!r}')


DEFAULT_READ_OPTIONS = ReadOptions()
