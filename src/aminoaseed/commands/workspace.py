"""Create a saved W&B workspace for comparing runs."""

from argparse import ArgumentParser, Namespace

from aminoaseed.utils.wandb_logging import WandbConfig

EXAMPLE = "aminoaseed workspace --project tokenizers --entity my-team"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `aminoaseed workspace` to `parser`."""
    parser.add_argument("--project", default=WandbConfig.project, help="default: %(default)s")
    parser.add_argument("--entity", help="your user or team (default: that of `wandb login`)")


def run(arguments: Namespace) -> int:
    """Create the workspace and print its URL."""
    from aminoaseed.sweeps.workspace import create_workspace

    print(create_workspace(arguments.project, arguments.entity))
    return 0
