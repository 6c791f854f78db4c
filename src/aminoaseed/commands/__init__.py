"""The `aminoaseed` command.

Each module of this package other than `options` is a subcommand of the same name. It imports heavy libraries only
inside functions, and defines:

- a docstring, which is its summary in `--help`;
- `add_arguments(parser)` and `run(arguments)`, which returns the exit status;
- `EXAMPLE`, the command lines that end its help;
- optionally `SETTINGS`, the dataclass of its `key=value` settings as "module:Class", which its help lists.
"""

import argparse
import logging
import pkgutil
import sys
import textwrap
import warnings
from collections.abc import Sequence
from importlib import import_module

import aminoaseed
from aminoaseed.utils.console import log_to_stderr
from aminoaseed.utils.errors import ExecutionError, InputError
from aminoaseed.utils.signals import raise_on_stop_signals

EXIT_ERROR = 2
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141
EXIT_TERMINATED = 143
_EXIT_STATUS_HELP = """\
Run `aminoaseed COMMAND --help` for the options of a command and an example.

exit status:
  0         success
  1         completed, but some inputs failed
  2         stopped with an error message
  130, 143  interrupted (Ctrl-C), terminated (SIGTERM)"""
logger = logging.getLogger(__name__)


class _CommandParser(argparse.ArgumentParser):
    """List the command's settings in its help. Their dataclass is imported only when the help is printed."""

    settings_class_name: str | None = None

    def format_help(self) -> str:
        if self.settings_class_name is not None:
            from aminoaseed.utils.config import format_settings_help

            settings_help = format_settings_help(pkgutil.resolve_name(self.settings_class_name))
            self.epilog = f"settings, as key=value, with their defaults:\n{settings_help}\n\n{self.epilog or ''}"
            self.settings_class_name = None
        return super().format_help()


def get_command_names() -> list[str]:
    """Return the names of all subcommands, in alphabetical order."""
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name != "options"]


def _create_command_parser(name: str) -> argparse.ArgumentParser:
    module = import_module(f"{__name__}.{name}")
    parser = _CommandParser(
        prog=f"aminoaseed {name}", description=module.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.settings_class_name = getattr(module, "SETTINGS", None)
    example = textwrap.dedent(getattr(module, "EXAMPLE", "")).strip()
    parser.epilog = "example:\n" + textwrap.indent(example, "  ")
    module.add_arguments(parser)
    parser.set_defaults(run=module.run, configure=getattr(module, "configure", None))
    return parser


def _create_main_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aminoaseed",
        description=(aminoaseed.__doc__ or "").partition("\n")[0],
        epilog=_EXIT_STATUS_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=aminoaseed.__version__)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in get_command_names():
        docstring = import_module(f"{__name__}.{name}").__doc__ or ""
        subparsers.add_parser(name, help=docstring.partition("\n")[0])
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Parse `argv`, which starts with a command name. The result's `run` attribute is that command's function."""
    if argv and argv[0] in get_command_names():
        # Intermixed parsing accepts key=value arguments before, between and after options, but no subparsers.
        return _create_command_parser(argv[0]).parse_intermixed_args(argv[1:])
    parser = _create_main_parser()
    parser.parse_args(argv)
    parser.error("the first argument must be a command")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` (default: `sys.argv[1:]`) and return its exit status."""
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    with log_to_stderr(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: logger.warning("Warning: %s", message)
        try:
            with raise_on_stop_signals():
                return int(arguments.run(arguments))
        except (InputError, ExecutionError) as error:
            logger.error("Error: %s", error)
        except BrokenPipeError:
            return EXIT_BROKEN_PIPE
        except OSError as error:
            logger.error("Error: %s", f"{error.filename}: {error.strerror}" if error.filename else error)
        except KeyboardInterrupt:
            return EXIT_INTERRUPTED
        except SystemExit as error:
            if error.code != EXIT_TERMINATED:
                raise
            return EXIT_TERMINATED
    return EXIT_ERROR
