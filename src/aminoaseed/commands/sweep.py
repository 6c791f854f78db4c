"""Run a W&B sweep file, on this machine or through W&B."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.commands.options import SOME_INPUT_FAILED, parse_positive_integer
from aminoaseed.utils.errors import InputError

EXAMPLE = """
aminoaseed sweep laptop/quantizers data.path=store/
aminoaseed sweep my-sweep.yaml --wandb --count 20
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `aminoaseed sweep` to `parser`."""
    parser.add_argument("sweep", metavar="SWEEP.yaml", help="a file, or a shipped study such as laptop/codebook")
    parser.add_argument("settings", nargs="*", metavar="key=value", help="for every trial, such as data.path=DIRECTORY")
    parser.add_argument("-o", "--output", type=Path, metavar="DIRECTORY", help="default: lightning_logs/sweep-NAME")
    parser.add_argument("--wandb", action="store_true", help="create the sweep on W&B, and run its agents")
    parser.add_argument(
        "--workers", type=parse_positive_integer, help="number of concurrent trials (default: one for each GPU, or 1)"
    )
    parser.add_argument(
        "--count", type=parse_positive_integer, help="number of trials (default: the file's run_cap, or all)"
    )
    parser.add_argument("--seed", type=int, default=0, help="seed of a random sweep without --wandb (default: 0)")


def run(arguments: Namespace) -> int:
    """Run the sweep and return the exit status."""
    has_failures = _run_through_wandb(arguments) if arguments.wandb else _run_locally(arguments)
    return SOME_INPUT_FAILED if has_failures else 0


def _run_through_wandb(arguments: Namespace) -> bool:
    from aminoaseed.sweeps.wandb_agents import run_wandb_sweep

    if arguments.output:
        raise InputError("-o cannot be used with --wandb: each trial gets a directory in lightning_logs")
    failure_count = run_wandb_sweep(
        arguments.sweep, arguments.settings, worker_count=arguments.workers, trial_count=arguments.count
    )
    return failure_count > 0


def _run_locally(arguments: Namespace) -> bool:
    from aminoaseed.report.terminal import print_table
    from aminoaseed.sweeps.local import run_sweep

    result = run_sweep(
        arguments.sweep,
        arguments.settings,
        arguments.output,
        worker_count=arguments.workers,
        trial_count=arguments.count,
        seed=arguments.seed,
    )
    rows = [[trial.name, trial.description, result.format_outcome(trial)] for trial in result.trials]
    print_table(result.name, ["Trial", "Values", result.metric_name or ""], rows)
    print(f"Compare the trials with: aminoaseed report {result.directory} -o report.html")
    return bool(result.failed_trials)
