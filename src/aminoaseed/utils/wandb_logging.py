"""Logging to Weights & Biases (W&B), which is off by default. docs/sweeps.md lists the logged names."""

import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from aminoaseed.utils.errors import wrap_errors

TRAINING_STEP = "trainer/global_step"
PROBE_STEP = "probe/step"
_MAX_HISTOGRAM_BIN_COUNT = 64


@dataclass
class WandbConfig:
    """Configure logging to W&B."""

    enabled: bool = False
    """Log to Weights & Biases."""
    project: str = "aminoaseed"
    """The W&B project."""
    entity: str | None = None
    """The W&B user or team; null is the account's default."""
    offline: bool = False
    """Write local files for `wandb sync` instead of connecting to W&B."""

    @property
    def is_on(self) -> bool:
        """Return whether logging is enabled, explicitly or by a W&B sweep."""
        return self.enabled or is_in_wandb_sweep()


def is_in_wandb_sweep() -> bool:
    """Return whether `wandb agent` started this process, and therefore sets the project and the run id."""
    return bool(os.environ.get("WANDB_SWEEP_ID"))


def import_wandb() -> Any:
    """Import and return `wandb`, with its error telemetry off unless the environment enables it."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb


class WandbTracker:
    """Log tables, histograms, structures and artifacts to the open W&B run `run`."""

    def __init__(self, run: Any) -> None:
        self.run = run
        self._wandb = import_wandb()
        run.define_metric(PROBE_STEP, hidden=True)
        run.define_metric("probe/*", step_metric=PROBE_STEP)
        run.define_metric(TRAINING_STEP, hidden=True)
        for name in ("train/*", "validation/*", "speed/*", "lr"):
            run.define_metric(name, step_metric=TRAINING_STEP)

    def log_table(self, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Log `rows`, which have one value for each of `columns`, as the table `name`."""
        table = self._wandb.Table(columns=list(columns), data=[list(row) for row in rows])
        self.run.log({name: table})

    def log_code_usage(self, counts: Any) -> None:
        """Log the fraction of residues by the frequency rank of their code, from `[codebook_size]` `counts`."""
        import numpy as np

        bin_count = min(_MAX_HISTOGRAM_BIN_COUNT, len(counts))
        edges = np.linspace(0, len(counts), bin_count + 1).round().astype(int)
        descending_counts = np.sort(counts)[::-1]
        fractions = np.add.reduceat(descending_counts, edges[:-1]) / max(1, counts.sum())
        self.run.log({"code_use": self._wandb.Histogram(np_histogram=(fractions, edges))})

    def log_structures(self, pdb_texts: Mapping[str, str]) -> None:
        """Log a 3D view of each value of `pdb_texts`, with its key as the caption."""
        molecules = [
            self._wandb.Molecule(StringIO(text), caption, file_type="pdb") for caption, text in pdb_texts.items()
        ]
        if molecules:
            self.run.log({"reconstructions": molecules})

    def log_tokenizer(self, export_directory: Path) -> None:
        """Log `export_directory` as a model artifact."""
        self.run.log_artifact(export_directory, name=f"tokenizer-{self.run.id}", type="model")


@contextmanager
def open_wandb_run(
    config: WandbConfig, job_type: str, name: str, run_id: str, directory: Path, settings: Mapping[str, Any]
) -> Iterator[WandbTracker]:
    """Start a W&B run, yield its tracker, and finish it with the outcome of the block.

    Args:
        config: The `wandb` keys.
        job_type: The command, such as "fit".
        name: The display name of the run.
        run_id: Online, the same id resumes the same W&B run. Offline, each call starts a run in the group `run_id`.
        directory: The directory for W&B's local files.
        settings: The configuration to record.
    """
    wandb = import_wandb()
    is_offline = config.offline or wandb.setup().settings.mode in ("offline", "dryrun")
    identity = {"id": run_id, "name": name, "project": config.project, "entity": config.entity}
    if is_offline:
        # An offline run cannot resume: with the same id, `wandb sync` would overwrite the previous history.
        identity |= {"id": f"{run_id}-{secrets.token_hex(4)}", "group": run_id}
    with wrap_errors("W&B", "the run could not be started; try `wandb login`, or wandb.offline=true", wandb.Error):
        run = wandb.init(
            **({} if is_in_wandb_sweep() else identity),
            job_type=job_type,
            dir=directory,
            config=dict(settings),
            mode="offline" if is_offline else None,
            resume=None if is_offline else "allow",
        )
    # `with run:` would print a traceback for each InputError and KeyboardInterrupt.
    exit_code = 1
    try:
        yield WandbTracker(run)
        exit_code = 0
    finally:
        run.finish(exit_code)
