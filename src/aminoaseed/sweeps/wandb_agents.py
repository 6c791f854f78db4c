"""A sweep that W&B's service controls, with one agent on each worker."""

import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from aminoaseed.sweeps import agent_trial
from aminoaseed.sweeps.sweep_file import Overrides, SweepFile, read_sweep_file
from aminoaseed.sweeps.trials import TrialConfig, configure_trial
from aminoaseed.sweeps.workers import Environment, create_worker_environments, set_visible_devices, terminate_on_exit
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import WorkerError, wrap_errors
from aminoaseed.utils.wandb_logging import import_wandb

REQUEST_ERROR_MESSAGE = "the request failed; check the network, and run `wandb login`"
_VALIDATED_SAMPLE_COUNT = 20
logger = logging.getLogger(__name__)


def run_wandb_sweep(
    source: str | os.PathLike[str],
    overrides: Overrides = (),
    *,
    worker_count: int | None = None,
    trial_count: int | None = None,
) -> int:
    """Create a sweep on W&B and run its agents until it ends.

    Args:
        source: A W&B sweep file, or the name of a shipped study such as `laptop/codebook`.
        overrides: Settings for every trial, by dotted key or as `key=value` strings.
        worker_count: The number of agents. The default is the number of GPUs, or 1.
        trial_count: The number of trials. The default is the file's `run_cap`.

    Returns:
        The number of trials that failed.

    Raises:
        InputError: The file or a trial's settings are invalid, or W&B rejects the sweep.
        WorkerError: An agent exited with an error.
    """
    sweep = read_sweep_file(os.fspath(source), overrides)
    environments = create_worker_environments(worker_count)
    with set_visible_devices(environments[0]):
        settings = _validate_trials(sweep).settings
    project = sweep.content.get("project") or settings["wandb.project"]
    entity = sweep.content.get("entity") or settings["wandb.entity"]

    # W&B's `${interpreter}` is the `python` on the path, which can belong to another environment.
    command = [sys.executable, "-m", agent_trial.__name__, sweep.command, *sweep.arguments]
    content = sweep.content | {"command": command}
    if trial_count is not None:
        content["run_cap"] = trial_count
    wandb = import_wandb()
    with wrap_errors("W&B", REQUEST_ERROR_MESSAGE, wandb.Error):
        sweep_id = wandb.sweep(content, entity, project)
    wandb.teardown()

    agent_arguments = ["--forward-signals", "--project", str(project)]
    if entity:
        agent_arguments += ["--entity", str(entity)]
    failure_count = _run_agents([*agent_arguments, sweep_id], environments)
    if failure_count:
        logger.error("Failed trials in the sweep %s: %d.", sweep_id, failure_count)
    return failure_count


def _validate_trials(sweep: SweepFile) -> TrialConfig:
    """Validate every trial of a grid, or a sample for any other method, and return the config of the first."""
    if sweep.content["method"] == "grid":
        all_values = sweep.search_space.enumerate_grid()
    else:
        all_values = sweep.search_space.sample_trials(_VALIDATED_SAMPLE_COUNT, seed=0)
    configs = [
        configure_trial(sweep, sweep.build_argv(values)) for values in track_progress(all_values, "Validating trials")
    ]
    return configs[0]


def _run_agents(agent_arguments: Sequence[str], environments: Sequence[Environment]) -> int:
    """Run `wandb agent` in each of `environments`, and return the number of failed trials."""
    with TemporaryDirectory() as failure_directory, terminate_on_exit() as agents:
        for environment in environments:
            # By default, an agent exits after three failures in its first minute.
            agent_environment = {"WANDB_AGENT_DISABLE_FLAPPING": "true", **environment}
            agent_environment[agent_trial.FAILURE_DIRECTORY_VARIABLE] = failure_directory
            command = [sys.executable, "-m", "wandb", "agent", *agent_arguments]
            agents.append(subprocess.Popen(command, env=agent_environment))
        statuses = [agent.wait() for agent in agents]
        if any(statuses):
            raise WorkerError(f"`wandb agent` exited with status {next(filter(None, statuses))}")
        return len(list(Path(failure_directory).iterdir()))
