"""Arguments and exit statuses that several commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from aminoaseed.utils.imports import import_user_module

SOME_INPUT_FAILED = 1
"""The exit status of a command that completed although some of its inputs failed."""
STRUCTURE_INPUTS = "structure files, directories, tar or zip archives, and .txt lists of those"
_MAX_DEFAULT_WORKER_COUNT = 8


def add_model_options(parser: ArgumentParser) -> None:
    """Add `--device`, `--precision` and `--import` to `parser`."""
    parser.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: a GPU if one is available)")
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32", help="default: fp32")
    add_import_option(parser)


def add_import_option(parser: ArgumentParser) -> None:
    """Add `--import` to `parser`. Pass the parsed arguments to `import_trusted_modules`."""
    parser.add_argument(
        "--import",
        dest="modules",
        metavar="MODULE",
        action="append",
        default=[],
        help="a trusted Python module that defines the tokenizer's custom encoder, quantizer or decoder",
    )


def add_workers_option(parser: ArgumentParser) -> None:
    """Add `--workers` to `parser`, with half of the available CPU cores, at most 8, as its default."""
    core_count = os.process_cpu_count() or 1
    parser.add_argument(
        "--workers",
        type=parse_non_negative_integer,
        default=min(core_count // 2, _MAX_DEFAULT_WORKER_COUNT),
        metavar="N",
        help="number of processes that read files (default on this machine: %(default)s)",
    )


def parse_positive_integer(text: str) -> int:
    """Convert the argument `text` to an integer of at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not an integer of at least 1")
    return int(text)


def parse_non_negative_integer(text: str) -> int:
    """Convert the argument `text` to an integer of at least 0."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not an integer of at least 0")
    return int(text)


def extract_setting(overrides: Sequence[str], key: str) -> tuple[list[str], list[str]]:
    """Return the values of `key` in the `key=value` strings `overrides`, and the remaining strings.

    Some options are also accepted in this form, because a W&B sweep passes no other.
    """
    prefix = f"{key}="
    values = [override.removeprefix(prefix) for override in overrides if override.startswith(prefix)]
    remaining = [override for override in overrides if not override.startswith(prefix)]
    return values, remaining


def import_trusted_modules(arguments: Namespace) -> None:
    """Import the modules that `--import` names in `arguments`."""
    for name in arguments.modules:
        import_user_module(name)
