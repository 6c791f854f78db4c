"""Hashes of the data and of the plug-in source code that a trial's result depends on."""

import ast
import re
import site
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from aminoaseed.data.tasks.structure_cache import StructureCache
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import hash_file, hash_json
from aminoaseed.utils.imports import import_user_module
from aminoaseed.utils.tables import TABLE_SUFFIXES, read_table

_STRUCTURE_COLUMNS = (("structure",), ("first", "second"))
_PLUGIN_PATTERN = re.compile(r"(?:[^=]*=)?(?P<module>[\w.]+):(?P<object>\w+)(?::geometry|:levels=\d+)?")


def hash_input(source: str, output_directory: Path) -> str:
    """Return `source` with the path in it, if any, replaced by a hash of that path's content.

    Args:
        source: A path, or a tokenizer such as `label=proteinmpnn:FILE` or `RUN:levels=2`.
        output_directory: The sweep's directory, whose files are excluded.
    """
    path_text = _find_path(source)
    if path_text is None:
        return source
    path = Path(path_text).expanduser()
    files = [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())
    resolved_output = output_directory.resolve()
    files = [file for file in files if not file.resolve().is_relative_to(resolved_output)]
    referenced_files = {structure.resolve() for file in files for structure in _list_table_structures(file)}
    referenced_files -= {file.resolve() for file in files}
    files += sorted(file for file in referenced_files if file.is_file())
    hashes = [(file.name, hash_file(file)) for file in track_progress(files, f"Hashing {path.name}")]
    return source.replace(path_text, hash_json(hashes))


def find_plugin_module(tokenizer: str) -> str | None:
    """Return the module of the plug-in `[label=]module:object`, or None if `tokenizer` is of another type."""
    from aminoaseed.tokenizers.registry import list_tokenizer_names

    match = _PLUGIN_PATTERN.fullmatch(tokenizer)
    if match is None or match["module"].lower() in list_tokenizer_names():
        return None
    is_directory_variant = match["object"] == "geometry" and Path(match["module"]).exists()
    return None if is_directory_variant or Path(tokenizer).exists() else match["module"]


def hash_module_source(module_name: str) -> str:
    """Import `module_name` and hash the source of its top-level package and of the adjacent modules that it imports.

    The imports of an installed package are not followed.
    """
    module = import_user_module(module_name)
    if module.__file__ is None:
        return ""
    module_path = Path(module.__file__)
    depth = module_name.count(".") + (module_path.stem == "__init__")
    root = module_path.parents[depth]
    is_installed = str(root) in (*site.getsitepackages(), site.getusersitepackages())

    hashes = {module_path.relative_to(root).as_posix(): hash_file(module_path)}
    pending_names = [module_name.partition(".")[0]]
    visited_names = {"aminoaseed"}
    while pending_names:
        name = pending_names.pop()
        if name in visited_names:
            continue
        visited_names.add(name)
        for path in (*root.glob(f"{name}.py"), *root.glob(f"{name}/**/*.py")):
            hashes[path.relative_to(root).as_posix()] = hash_file(path)
            if not is_installed:
                pending_names += _find_imported_names(path)
    return hash_json(hashes)


def _find_path(source: str) -> str | None:
    unlabeled_source = source.partition("=")[2]
    for candidate in (source, unlabeled_source, *source.split(":"), *unlabeled_source.split(":")):
        if candidate and Path(candidate).expanduser().exists():
            return candidate
    return None


def _list_table_structures(path: Path) -> set[Path]:
    """Return the structure files that a task or pair table names. They can be outside the table's directory."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return set()
    for column_names in _STRUCTURE_COLUMNS:
        with suppress(InputError):
            columns = read_table(path, column_names).columns
            references = {cell for name in column_names for cell in columns[name] if cell}
            # The ids of a chain list do not refer to files below the list.
            if columns.keys().isdisjoint(("label", "first")):
                return {path.parent / reference for reference in references}
            return set(_find_referenced_files(path.parent, references))
    return set()


def _find_referenced_files(directory: Path, references: Iterable[str]) -> Iterator[Path]:
    """Yield the file of each path or name in `references`. The trial itself reports those that are invalid."""
    structure_cache = StructureCache()
    for reference in references:
        with suppress(InputError):
            yield structure_cache.find_file(directory, reference)


def _find_imported_names(path: Path) -> Iterator[str]:
    """Yield the top-level name of each absolute import in the file `path`."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0 and node.module:
            yield node.module.partition(".")[0]
