"""Checkpoints that remain usable if the process is killed at any moment."""

import logging
import pickle
import shutil
import signal
import time
import zipfile
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, cast

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from aminoaseed.models.checkpoints.export import read_description, write_export
from aminoaseed.models.checkpoints.run_directory import RunDirectory
from aminoaseed.training.callbacks.throughput import ThroughputMonitor
from aminoaseed.training.vqvae import VQVAE
from aminoaseed.utils.errors import ExecutionError, wrap_errors
from aminoaseed.utils.files import write_atomically
from aminoaseed.utils.safe_pickle import verify_checksums
from aminoaseed.utils.signals import handle_stop_signals

STATE_FILE = "state.ckpt"
logger = logging.getLogger(__name__)


class StopRequest(BaseException):
    """Leave `Trainer.fit` on all ranks after the signal `signal_number`, once a checkpoint has been saved."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def wrap_checkpoint_errors(path: object) -> AbstractContextManager[None]:
    """Convert the errors that loading the corrupt or unsafe checkpoint `path` raises to `InputError`."""
    error_types = (pickle.UnpicklingError, zipfile.BadZipFile, EOFError, OSError, RuntimeError, ValueError)
    return wrap_errors(path, "the checkpoint is corrupt, or holds more than training state", *error_types)


class SafeCheckpointIO(TorchCheckpointIO):
    """Save checkpoints without a copy in memory, and load them with verified checksums and without running code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        torch.save(checkpoint, path)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        with wrap_checkpoint_errors(path):
            verify_checksums(path)
            return dict(torch.load(path, map_location="cpu", weights_only=True))


class RunCheckpoints(Checkpoint):
    """Save a checkpoint periodically, at the end of training, and on SIGINT or SIGTERM. Only the newest is kept.

    A checkpoint is renamed into place once all ranks have written it. Lightning's ModelCheckpoint overwrites
    DeepSpeed's shards in place, where a kill corrupts the only copy.

    Args:
        run: The run directory.
        interval_minutes: The time between checkpoints.
        interval_steps: If not None, a checkpoint is also saved at each multiple of this step count.
        throughput: The monitor from which the time of saving is excluded.
    """

    def __init__(
        self, run: RunDirectory, interval_minutes: float, interval_steps: int | None, throughput: ThroughputMonitor
    ) -> None:
        self._run = run
        self._interval_seconds = 60 * interval_minutes
        self._interval_steps = interval_steps
        self._throughput = throughput
        self._saved_time = 0.0
        self._saved_step = 0
        self._step = 0
        self._signal_handlers = ExitStack()
        self._received_signal = 0
        self._shared_signal = 0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._saved_time = time.monotonic()
        self._saved_step = self._step = trainer.global_step
        # This replaces Lightning's handler, which starts a collective operation in the middle of another.
        self._signal_handlers.enter_context(handle_stop_signals(self._record_signal))

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        # Raised here, not after saving, so that the saved step is also logged.
        if self._shared_signal:
            raise StopRequest(self._shared_signal)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.global_step == self._step:
            return  # Gradients are still being accumulated.
        self._step = trainer.global_step
        if self._step == trainer.max_steps or trainer.should_stop:
            trainer.should_stop = True  # Lightning then validates the final weights.
            return
        is_due = time.monotonic() - self._saved_time >= self._interval_seconds
        if self._interval_steps is not None and self._step % self._interval_steps == 0:
            is_due = True
        self._shared_signal, is_due_on_any_rank = _reduce_max(trainer, [self._received_signal, is_due])
        if self._shared_signal or is_due_on_any_rank:
            self._save(trainer, cast(VQVAE, module))

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.global_step != self._saved_step:
            self._save(trainer, cast(VQVAE, module))
        (self._shared_signal,) = _reduce_max(trainer, [self._received_signal])
        if self._shared_signal:
            raise StopRequest(self._shared_signal)
        self._signal_handlers.close()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        self._signal_handlers.close()
        if isinstance(exception, StopRequest):
            logger.info("Saved step %d in %s. Repeat the command to resume.", self._saved_step, self._run.path)

    def _record_signal(self, signal_number: int) -> None:
        # A second Ctrl-C stops at once. SIGTERM often arrives twice: for the process and for its group.
        if signal_number == signal.SIGINT and self._received_signal:
            raise StopRequest(signal_number)
        self._received_signal = signal_number

    def _save(self, trainer: Trainer, module: VQVAE) -> None:
        step = trainer.global_step
        checkpoint_path = self._run.get_checkpoint_path(step)
        temporary_path = checkpoint_path.with_name("partial")
        with self._throughput.exclude_time(module):
            if trainer.is_global_zero:
                shutil.rmtree(temporary_path, ignore_errors=True)
            trainer.strategy.barrier()
            self._write_files(trainer, module, temporary_path)
            if trainer.is_global_zero:
                previous_checkpoints = self._run.list_checkpoints()
                temporary_path.rename(checkpoint_path)
                for previous_checkpoint in previous_checkpoints:
                    shutil.rmtree(previous_checkpoint)
            # A launcher kills rank 0 as soon as another rank exits.
            trainer.strategy.barrier()
        self._saved_time = time.monotonic()
        self._saved_step = step

    def _write_files(self, trainer: Trainer, module: VQVAE, directory: Path) -> None:
        step = trainer.global_step
        try:
            trainer.save_checkpoint(directory / STATE_FILE)
            if trainer.is_global_zero:
                validation = module.validation if module.validated_step == step else {}
                write_export(RunDirectory(directory).export, module.network, step, validation)
        except ExecutionError:
            raise
        except (OSError, RuntimeError) as error:  # `torch.save` reports a failed write as a RuntimeError.
            free_megabytes = shutil.disk_usage(self._run.path).free / 1e6
            shutil.rmtree(directory, ignore_errors=True)
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise ExecutionError(
                f"Cannot write the checkpoint of step {step} in {self._run.path}, which has {free_megabytes:,.0f} MB "
                f"free ({cause}). If the disk or quota is full, free space and repeat the command to resume."
            ) from error


def _reduce_max(trainer: Trainer, values: list[int]) -> list[int]:
    """Return the maximum of each of `values` over all ranks. On a single rank this does not wait for the device."""
    if trainer.world_size == 1:
        return values
    tensor = torch.tensor(values, dtype=torch.int64, device=trainer.strategy.root_device)
    torch.distributed.all_reduce(tensor, torch.distributed.ReduceOp.MAX)
    return tensor.tolist()


def publish_export(run: RunDirectory) -> None:
    """Copy the export of the newest checkpoint of `run` to `run.export`."""
    newest_export = RunDirectory(run.list_checkpoints()[-1]).export
    if run.export.exists():
        previous_fingerprint = read_description(run.export)["fingerprint"]
        if previous_fingerprint == read_description(newest_export)["fingerprint"]:
            return
        # The run was extended. Only the previous export can decode the token files that it wrote.
        run.export.rename(run.export.with_name(f"export-{previous_fingerprint}"))
    with write_atomically(run.export) as temporary_directory:
        temporary_directory.mkdir()
        for path in newest_export.iterdir():
            shutil.copyfile(path, temporary_directory / path.name)
