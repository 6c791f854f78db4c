"""The layout of a run directory, which both training and the tokenizer registry read."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunDirectory:
    """Name the files of the training run in `path`."""

    path: Path

    @property
    def config(self) -> Path:
        """Return the path of the run's complete configuration."""
        return self.path / "config.yaml"

    @property
    def identity(self) -> Path:
        """Return the path of the run's id and of the settings that must match to resume it."""
        return self.path / "run.json"

    @property
    def store(self) -> Path:
        """Return the path of the store that the run prepared from structure files."""
        return self.path / "store"

    @property
    def export(self) -> Path:
        """Return the path of the finished tokenizer."""
        return self.path / "export"

    def get_checkpoint_path(self, step: int) -> Path:
        """Return the directory that holds the trainer's `state.ckpt` and an `export` at `step`."""
        return self.path / "checkpoints" / f"step-{step:09d}"

    def list_checkpoints(self) -> list[Path]:
        """Return the directories of the complete checkpoints, oldest first."""
        return sorted(self.path.glob("checkpoints/step-*[0-9]"))


def get_checkpoint_step(checkpoint: Path) -> int:
    """Return the training step of the `checkpoint` directory."""
    return int(checkpoint.name.removeprefix("step-"))
