"""Collection of per-file errors, so that one corrupt file does not prevent the report."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from aminoaseed.utils.errors import InputError, wrap_errors


@dataclass
class ErrorCollector:
    """Record the files that were skipped. `errors` holds the path and the message of each."""

    errors: list[tuple[Path, str]] = field(default_factory=list)

    @contextmanager
    def collect_errors(self, path: Path, *error_types: type[Exception]) -> Iterator[None]:
        """Record and suppress an `InputError`, an `OSError` or one of `error_types` that reading `path` raises."""
        try:
            with wrap_errors(path, "the file is corrupt", OSError, *error_types):
                yield
        except InputError as error:
            self.errors.append((path, str(error)))

    def format_messages(self) -> list[str]:
        """Return the messages with each path shortened to its last two components."""
        return [message.replace(str(path.parent), path.parent.name) for path, message in self.errors]
