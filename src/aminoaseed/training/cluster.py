"""The processes of a run on several devices: who launches them, and how they stop."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from lightning import Trainer
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from aminoaseed.utils.errors import InputError, WorkerError
from aminoaseed.utils.ranks import get_rank_info


def create_cluster_plugins() -> list[ClusterEnvironment]:
    """Return the Trainer's cluster environment in a SLURM job, and an empty list otherwise.

    Lightning assumes that every SLURM job has one task for each device. With a single task, it has to launch the
    other ranks itself.
    """
    if "SLURM_NTASKS" not in os.environ or TorchElasticEnvironment.detect():
        return []
    if get_rank_info().world_size == 1:
        return [LightningEnvironment()]
    # A requeue would write Lightning's own checkpoint, which takes precedence over the run's on every later start.
    return [SLURMEnvironment(auto_requeue=False)]


def check_world_size(device_count: int, node_count: int) -> None:
    """Raise `InputError` if a launcher started another number of processes than `device_count * node_count`."""
    launched_count = get_rank_info().world_size
    is_single_slurm_task = "SLURM_NTASKS" in os.environ and launched_count == 1
    is_fixed = launched_count > 1 or TorchElasticEnvironment.detect() or (is_single_slurm_task and node_count > 1)
    if is_fixed and launched_count != device_count * node_count:
        raise InputError(
            f"the job has {launched_count} processes, but trainer.devices={device_count} and "
            f"trainer.num_nodes={node_count} require {device_count * node_count}. Start one process for each device."
        )


def is_launched_by_rank_zero(trainer: Trainer) -> bool:
    """Return whether this process is a child that Lightning launched, not a task of `srun` or `torchrun`."""
    environment = getattr(trainer.strategy, "cluster_environment", None)
    return isinstance(environment, LightningEnvironment) and trainer.local_rank > 0


@contextmanager
def kill_child_ranks_on_error(trainer: Trainer) -> Iterator[None]:
    """Kill the ranks that `trainer` launched if the block raises, so that none waits in a collective operation.

    Raises:
        WorkerError: The block raised a `RuntimeError` because one of those ranks had died.
    """
    try:
        yield
    except BaseException as error:
        watched_processes = getattr(trainer.strategy.launcher, "procs", [])
        processes = list(watched_processes)
        # Lightning watches this list, and sends SIGKILL to this process once a child has a nonzero exit status.
        watched_processes.clear()
        failures = [(rank, process.returncode) for rank, process in enumerate(processes, 1) if process.poll()]
        for process in processes:
            process.kill()
            process.wait()
        if failures and type(error) is RuntimeError:
            rank, status = failures[0]
            raise WorkerError(f"rank {rank} exited with status {status}; repeat the command to resume") from error
        raise
