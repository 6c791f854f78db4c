"""Train a tokenizer, or resume its training. The same as `python -m aminoaseed.fit`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aminoaseed.training.config import FitConfig

EXAMPLE = """
aminoaseed fit --config fast data.path=structures/ run_dir=my-run
aminoaseed fit init_from=compact data.path=structures/ optimizer.lr=3e-4 max_minutes=10
aminoaseed fit --config small --print-config
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `fit` to `parser`."""
    parser.add_argument(
        "settings", nargs="*", metavar="key=value", help="such as data.path=DIRECTORY; see docs/configuration.md"
    )
    parser.add_argument(
        "--config",
        metavar="PRESET_OR_FILE",
        help="paper (the default), vanilla, small, fast, the name of a shipped tokenizer, or a YAML file",
    )
    parser.add_argument("--print-config", action="store_true", help="print every key with its value, and exit")


def configure(arguments: Namespace) -> tuple[FitConfig, list[str]]:
    """Validate `arguments` for a sweep, and return the configuration and its input paths and tokenizers."""
    from aminoaseed.fit import create_run_evaluator
    from aminoaseed.training.config import load_config
    from aminoaseed.training.run import validate_config

    config = load_config(arguments.config, arguments.settings)
    validate_config(config)
    create_run_evaluator(config)
    data = config.data
    inputs = (data.path, data.prepare.chains, data.prepare.split, config.bench.suite, data.alignments, config.init_from)
    return config, [source for source in inputs if source]


def run(arguments: Namespace) -> int:
    """Train, and print the run directory."""
    if arguments.print_config:
        from aminoaseed.training.config import format_yaml, load_config

        print(format_yaml(load_config(arguments.config, arguments.settings)), end="")
        return 0

    from lightning.pytorch.utilities import rank_zero_only

    from aminoaseed.fit import train_tokenizer

    run_directory = train_tokenizer(arguments.config, arguments.settings)
    rank_zero_only(print)(run_directory)
    return 0
