"""The reader and writer of every JSON file format of this package."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aminoaseed.utils.errors import InputError, check_format_version, wrap_errors
from aminoaseed.utils.files import check_overwrite, write_atomically

JsonObject = dict[str, Any]
_PARSE_ERRORS = (ValueError, KeyError, IndexError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class JsonFormat:
    """Define a file format: a JSON object with a `format_version` key and, optionally, a `format` key.

    Args:
        description: The type of file for error messages, with its article, such as "a run summary".
        version: The version that `write` writes, and the newest that `read` accepts.
        name: The value of the `format` key, or None for a format without that key.
        required_keys: The keys that every version has. They identify a format that has no `name`.
        migrations: For an older version N, the function that converts its content to version N + 1. A version
            without an entry is read unchanged.

    Example:
        >>> SUMMARY = JsonFormat("a run summary", version=1, required_keys=("metrics",))
        >>> SUMMARY.write(path, {"metrics": {"rmsd": 1.5}})
        >>> with SUMMARY.parse(path) as content:
        ...     rmsd = float(content["metrics"]["rmsd"])
    """

    description: str
    version: int = 1
    name: str | None = None
    required_keys: tuple[str, ...] = ()
    migrations: Mapping[int, Callable[[JsonObject], JsonObject]] = field(default_factory=dict)

    def write(self, path: Path, content: Mapping[str, Any], indent: int | None = 2) -> None:
        """Write `content` to `path` atomically. NumPy values become lists; `indent=None` omits all whitespace."""
        header: JsonObject = {} if self.name is None else {"format": self.name}
        header["format_version"] = self.version
        separators = (",", ":") if indent is None else None
        text = json.dumps({**header, **content}, indent=indent, separators=separators, default=_convert_array)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(text + "\n", encoding="utf-8")

    def read(self, path: Path) -> JsonObject:
        """Return the content of `path`, migrated to `version`, without the `format` and `format_version` keys.

        Raises:
            InputError: The file is missing, corrupt, of another format or of a newer version.
        """
        with self.parse(path) as content:
            return content

    @contextmanager
    def parse(self, path: Path) -> Iterator[JsonObject]:
        """Yield what `read` returns, and report a missing key or an invalid value in the block as a corrupt file.

        Keep the block to the statements that convert the content, so that it hides no programming error.
        """
        with wrap_errors(path, "the file is corrupt", *_PARSE_ERRORS):
            content = json.loads(path.read_bytes())
            if not isinstance(content, dict) or content.pop("format", None) != self.name:
                raise InputError(f"it is not {self.description}")
            file_version = content.pop("format_version", None)
            check_format_version(file_version, self.version)
            for key in self.required_keys:
                if key not in content:
                    raise InputError(f"it is corrupt or is not {self.description}: the key {key!r} is missing")
            for version in range(file_version, self.version):
                if version in self.migrations:
                    content = self.migrations[version](content)
            yield content

    def matches(self, path: Path) -> bool:
        """Return whether `read` accepts the file at `path`."""
        try:
            self.read(path)
        except InputError:
            return False
        return True

    def check_overwrite(self, path: Path) -> None:
        """Raise `InputError` if `path` exists and is not a file of this format."""
        check_overwrite(path, self.matches, self.description)


def _convert_array(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__} is not JSON serializable")
    return value.tolist()
