"""Exception types that the command line reports as a one-line message instead of a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Report an invalid file, setting or argument. The message names it and the cause."""


class ExecutionError(RuntimeError):
    """Report a job that failed at run time although its inputs were valid."""


class DivergenceError(ExecutionError):
    """Report a loss or a parameter that became NaN or infinite during training."""


class WorkerError(ExecutionError):
    """Report a worker process or a rank that exited unexpectedly."""


@contextmanager
def wrap_errors(source: object, message: str = "", *error_types: type[Exception]) -> Iterator[None]:
    """Convert the errors that invalid input raises in the block to an `InputError` that names `source`.

    An `InputError` gets `source` as a prefix. A missing or unreadable path is always converted. All other exceptions
    propagate with their traceback unless they are listed.

    Args:
        source: The path, key or name of the input.
        message: The explanation for errors of `error_types`. The first line of the error is appended to it.
        *error_types: The exception types that invalid input raises in the block. Do not pass `Exception`.
    """
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{source}: ", f"{source}, line ")):
            raise
        raise InputError(f"{source}: {error}") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{error.filename or source}: {error.strerror or 'no such file'}") from error
    except ExecutionError:
        raise
    except error_types as error:
        detail = str(error).strip().partition("\n")[0] or type(error).__name__
        if isinstance(error, KeyError):
            detail = f"missing key {detail}"
        raise InputError(f"{source}: {message} ({detail})") from error


def format_suggestion(value: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the element of `choices` closest to `value`, or all of them if none is close."""
    sorted_choices = sorted(choices)
    matches = difflib.get_close_matches(value, sorted_choices, n=1)
    if matches:
        return f"Did you mean {matches[0]}?"
    return f"Choose from: {', '.join(sorted_choices)}."


def check_format_version(version: object, max_version: int) -> None:
    """Raise `InputError` unless `version`, as read from a file, is an integer from 1 to `max_version`."""
    if version is None:
        raise InputError("the format version is missing")
    if not isinstance(version, int) or isinstance(version, bool) or version < 1:
        raise InputError(f"the format version must be a positive integer, not {version!r}")
    if version > max_version:
        raise InputError(
            f"format version {version} is newer than this release reads ({max_version}); upgrade aminoaseed"
        )
