"""Atomic writes, overwrite guards, directory locks and content hashes."""

import hashlib
import json
import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path

from aminoaseed.utils.errors import InputError, wrap_errors

_HOST_HASH = f"{zlib.crc32(platform.node().encode()):08x}"
# Names written by release 0.1 have no host and process id.
_TEMPORARY_NAME = re.compile(
    r"\.(?P<target>.+)\.(?:(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{8}\.(?P<suffix>partial|replaced)"
)
_REMOTE_WRITER_TIMEOUT_SECONDS = 24 * 3600
_cleaned_directories: set[Path] = set()


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory that replaces `target` only if the block succeeds.

    Parent directories are created. The first write of a process to a directory also calls
    `remove_stale_partial_files` on it. An `OSError` of the write, such as a full disk, names `target`.
    """
    _reject_special_file(target)
    resolved_target = target.resolve()
    directory = resolved_target.parent
    writer_id = f"{_HOST_HASH}-{os.getpid()}-{secrets.token_hex(4)}"
    temporary_path = directory / f".{resolved_target.name}.{writer_id}.partial"
    backup_path = temporary_path.with_suffix(".replaced")
    (directory if target.is_symlink() else target.parent).mkdir(parents=True, exist_ok=True)
    try:
        if directory not in _cleaned_directories:
            _cleaned_directories.add(directory)
            remove_stale_partial_files(directory)
        yield temporary_path
        if temporary_path.is_dir() and resolved_target.is_dir():
            resolved_target.rename(backup_path)
        temporary_path.replace(resolved_target)
        remove_path(backup_path)
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename).startswith(str(temporary_path))):
            error.filename = str(target)
        raise
    finally:
        remove_path(temporary_path)


def remove_stale_partial_files(directory: Path) -> None:
    """Remove the temporary files of `write_atomically` in `directory` whose writer was killed.

    A directory whose replacement was interrupted between two renames is restored. A temporary file of another host is
    stale after one day without modification.
    """
    for path in directory.glob(".*"):
        match = _TEMPORARY_NAME.fullmatch(path.name)
        # Another process may remove the same file concurrently, or own it.
        with suppress(FileNotFoundError, PermissionError):
            if match is None or _is_writer_running(path, match["host"], match["pid"]):
                continue
            target = directory / match["target"]
            if match["suffix"] == "replaced" and not target.exists():
                path.rename(target)
            else:
                remove_path(path)


def _is_writer_running(path: Path, host_hash: str | None, pid: str) -> bool:
    if host_hash is None:
        return False
    if host_hash != _HOST_HASH or os.name != "posix":
        return time.time() - path.stat().st_mtime < _REMOTE_WRITER_TIMEOUT_SECONDS
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def remove_path(path: Path) -> None:
    """Remove the file or directory tree at `path`, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def check_overwrite(path: Path, is_previous_output: Callable[[Path], bool], description: str) -> None:
    """Raise `InputError` if writing `path` would replace anything but a previous output of the same type.

    Call this before the work starts. A missing path, an empty file and an empty directory pass.

    Args:
        path: The output file or directory.
        is_previous_output: Returns whether an existing path is such an output, such as `JsonFormat.matches`. An
            `InputError`, `UnicodeError` or `OSError` that it raises counts as False.
        description: The type of output, with its article, such as "a token file".
    """
    _reject_special_file(path)
    if not path.exists():
        return
    is_empty = not any(path.iterdir()) if path.is_dir() else path.stat().st_size == 0
    if is_empty:
        return
    with suppress(InputError, UnicodeError, OSError):
        if is_previous_output(path):
            return
    raise InputError(f"Cannot overwrite {path}: it exists and is not {description}. Choose another path, or remove it.")


def _reject_special_file(path: Path) -> None:
    # An atomic write would replace a device or a pipe with a regular file.
    if path.exists() and not path.is_file() and not path.is_dir():
        raise InputError(f"Cannot write to {path}: it is not a regular file or a directory. Choose another path.")


def check_output_is_not_input(output_path: Path, input_paths: Iterable[Path]) -> None:
    """Raise `InputError` if `output_path` is the same file as one of `input_paths`, also through a link."""
    if not output_path.exists():
        return
    for input_path in input_paths:
        if input_path.exists() and output_path.samefile(input_path):
            raise InputError(f"Cannot overwrite {output_path}: it is the input {input_path}. Choose another path.")


def has_prefix(path: Path, prefix: str) -> bool:
    """Return whether the file at `path` starts with `prefix`, such as the first columns of a CSV header."""
    expected = prefix.encode()
    with path.open("rb") as file:
        return file.read(len(expected)) == expected


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold an exclusive lock on it; raise `InputError` if another process holds the lock."""
    from filelock import FileLock, Timeout

    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / ".lock", timeout=1).acquire()
    except Timeout:
        raise InputError(f"{directory} is in use by another process") from None
    with lock:
        yield


def read_text(path: Path) -> str:
    """Return the content of the UTF-8 file at `path`, without a byte order mark and with `\\n` line endings."""
    with wrap_errors(path, "it is not UTF-8 text; save it as UTF-8", UnicodeError):
        return path.read_text(encoding="utf-8-sig")


def sanitize_file_name(text: str) -> str:
    """Replace each run of characters in `text` other than letters, digits, `_` and `-` with one `-`."""
    return re.sub(r"[^\w-]+", "-", text)


def hash_json(value: object) -> str:
    """Return the first 16 hex digits of the SHA-256 of `value`, serialized as JSON with sorted keys."""
    serialized = json.dumps(value, sort_keys=True)
    return hashlib.sha256(serialized.encode()).hexdigest()[:16]


def hash_file(path: Path) -> str:
    """Return the first 16 hex digits of the SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def get_presets_directory() -> Path:
    """Return the directory of the installed presets, studies and chain lists, which is `configs/` in a checkout."""
    return Path(str(resources.files("aminoaseed.presets")))
