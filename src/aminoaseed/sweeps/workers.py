"""Concurrent subprocesses, among which the GPUs and the CPU cores are divided."""

import os
import subprocess
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from aminoaseed.utils.signals import raise_on_stop_signals

_POLL_INTERVAL_SECONDS = 0.1
_TERMINATION_TIMEOUT_SECONDS = 30
_VISIBLE_DEVICES_VARIABLE = "CUDA_VISIBLE_DEVICES"

type Environment = dict[str, str]
type Process = subprocess.Popen[bytes]


def create_worker_environments(worker_count: int | None = None) -> list[Environment]:
    """Return the environment variables of `worker_count` workers. The default is one for each GPU, or one."""
    import torch

    gpu_count = torch.cuda.device_count()
    visible_devices = os.environ.get(_VISIBLE_DEVICES_VARIABLE)
    gpu_ids = visible_devices.split(",")[:gpu_count] if visible_devices else [str(index) for index in range(gpu_count)]
    worker_count = worker_count or len(gpu_ids) or 1
    threads_per_worker = max(1, torch.get_num_threads() // worker_count)
    gpus_per_worker = max(1, len(gpu_ids) // worker_count)
    environments = []
    for worker_index in range(worker_count):
        environment = {**os.environ, "OMP_NUM_THREADS": str(threads_per_worker)}
        if gpu_ids:
            start = worker_index * gpus_per_worker % len(gpu_ids)
            environment[_VISIBLE_DEVICES_VARIABLE] = ",".join(gpu_ids[start : start + gpus_per_worker])
        environments.append(environment)
    return environments


@contextmanager
def set_visible_devices(environment: Environment) -> Iterator[None]:
    """Restrict this process to a worker's GPUs in the block, to validate settings for the hardware that runs them."""
    previous_value = os.environ.get(_VISIBLE_DEVICES_VARIABLE)
    if _VISIBLE_DEVICES_VARIABLE in environment:
        os.environ[_VISIBLE_DEVICES_VARIABLE] = environment[_VISIBLE_DEVICES_VARIABLE]
    try:
        yield
    finally:
        os.environ.pop(_VISIBLE_DEVICES_VARIABLE, None)
        if previous_value is not None:
            os.environ[_VISIBLE_DEVICES_VARIABLE] = previous_value


def run_commands(
    commands: Mapping[Path, Sequence[str]], environments: Sequence[Environment]
) -> Generator[tuple[Path, int]]:
    """Run `commands`, at most one in each of `environments` at a time.

    Args:
        commands: Each command line, by the log file that receives its output.
        environments: The environment variables of each worker.

    Yields:
        The log file and the exit status of each command, when it exits.
    """
    pending_log_paths = list(commands)
    idle_environments = list(environments)
    running: dict[Path, tuple[Process, Environment]] = {}
    with terminate_on_exit() as processes:
        while pending_log_paths or running:
            while pending_log_paths and idle_environments:
                log_path = pending_log_paths.pop(0)
                environment = idle_environments.pop(0)
                with log_path.open("wb") as log_file:
                    process = subprocess.Popen(commands[log_path], env=environment, stdout=log_file, stderr=log_file)
                processes.append(process)
                running[log_path] = process, environment
            time.sleep(_POLL_INTERVAL_SECONDS)
            for log_path, (process, environment) in list(running.items()):
                if process.poll() is not None:
                    del running[log_path]
                    idle_environments.append(environment)
                    yield log_path, process.returncode


@contextmanager
def terminate_on_exit() -> Iterator[list[Process]]:
    """Yield a list whose processes are terminated when the block exits, also on SIGINT or SIGTERM."""
    processes: list[Process] = []
    try:
        with raise_on_stop_signals():
            yield processes
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            try:
                process.wait(_TERMINATION_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
