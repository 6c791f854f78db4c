"""Expansion of a command's inputs (files, directories and lists) to structure files and archives."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from aminoaseed.structures.io.file_types import (
    classify_file,
    find_redundant_files,
    get_format_suffix,
    is_structure_file,
)
from aminoaseed.structures.io.omissions import Omission, OmissionKind, OmissionSummary
from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import read_text

_LIST_SUFFIXES = (".txt", ".list", ".lst")


def find_structure_files(inputs: Iterable[str | os.PathLike[str]], skip: Path | None = None) -> list[Path]:
    """Find the files to read, and log one line for each kind of structure file that is skipped.

    Args:
        inputs: Files, directories to search recursively, and text files with one path on each line.
        skip: A directory that is not searched, such as the output directory.

    Returns:
        Each structure file, trajectory or archive once, in input order and sorted within a directory.
    """
    summary = OmissionSummary()
    files: dict[str, Path] = {}
    resolved_directories: dict[Path, Path] = {}
    try:
        with report_progress("Finding structure files") as advance:
            for file in _expand_inputs(inputs, skip, summary):
                directory = file.parent
                if directory not in resolved_directories:
                    resolved_directories[directory] = directory.resolve()
                files.setdefault(f"{resolved_directories[directory]}/{file.name}", file)
                advance(1)
        redundant_files = find_redundant_files(files)
        if len(redundant_files) < len(files):
            summary.add(Omission(kind, str(files.pop(key))) for key, kind in redundant_files.items())
    finally:
        summary.log()
    return list(files.values())


def _expand_inputs(
    inputs: Iterable[str | os.PathLike[str]], skip: Path | None, summary: OmissionSummary
) -> Iterator[Path]:
    for input_path in (Path(name).expanduser() for name in inputs):
        if not input_path.exists():
            raise InputError(f"{input_path}: no such file or directory")
        for path in _read_path_list(input_path) if is_path_list(input_path) else [input_path]:
            if not path.is_dir():
                yield path
                continue
            files = _walk_directory(path, {skip.resolve()} if skip else set(), summary)
            first_file = next(files, None)
            if first_file is None:
                raise InputError(f"{path}: the directory holds no PDB, mmCIF or BinaryCIF files")
            yield first_file
            yield from files


def is_path_list(path: Path) -> bool:
    """Return whether `path` is a text file that lists the paths of other inputs."""
    return path.suffix.lower() in _LIST_SUFFIXES and path.is_file() and not is_structure_file(path)


def _read_path_list(list_path: Path) -> list[Path]:
    """Read one path from each line, relative to the list or else to the working directory, as `find` writes them."""
    paths = []
    for line in read_text(list_path).splitlines():
        name = line.strip().strip('"')
        if name and not name.startswith("#"):
            path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user.)
            sibling_path = list_path.parent / path
            paths.append(sibling_path if os.path.lexists(sibling_path) else path)
    if not any(map(os.path.lexists, paths)):
        raise InputError(f"{list_path}: it is neither a structure file nor a list of paths that exist")
    return paths


def _walk_directory(directory: Path, visited: set[Path], summary: OmissionSummary) -> Iterator[Path]:
    visited.add(directory.resolve())
    with wrap_errors(directory):
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    for entry in entries:
        path = directory / entry.name
        if entry.is_dir():
            if entry.name.startswith("."):
                summary.add(_list_hidden_files(path))
            elif path.resolve() not in visited:
                yield from _walk_directory(path, visited, summary)
        elif entry.is_file() or not path.exists():  # A broken link is reported when it is read.
            decision = classify_file(entry.name, partial(Path, path))
            if isinstance(decision, OmissionKind):
                summary.add([Omission(decision, str(path))])
            elif decision:
                yield path


def _list_hidden_files(directory: Path) -> list[Omission]:
    """Return the structure files at the top level of a hidden `directory`. A tree such as `.git` is slow to search."""
    paths = sorted(path for path in directory.glob("[!.]*") if get_format_suffix(path.name))
    return [Omission(OmissionKind.HIDDEN_FILES, str(path)) for path in paths]
