"""Display names for paths and settings, which reveal no absolute path of the writer's machine."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any


def shorten_paths(paths: Iterable[str]) -> dict[str, str]:
    """Map each of `paths` to the fewest trailing components in which no other path ends."""
    components = {path: [part for part in path.replace("\\", "/").split("/") if part] for path in paths}
    short_names: dict[str, str] = {}
    max_depth = max(map(len, components.values()), default=0)
    for depth in range(1, max_depth + 1):
        suffixes = {path: "/".join(parts[-depth:]) for path, parts in components.items()}
        suffix_counts = Counter(suffixes.values())
        for path, suffix in suffixes.items():
            if suffix_counts[suffix] == 1:
                short_names.setdefault(path, suffix)
    return {path: short_names.get(path, "".join(parts[-1:])) for path, parts in components.items()}


def shorten_absolute_paths(values: Iterable[Any]) -> list[Any]:
    """Return `values` with `shorten_paths` applied to the absolute paths among them, also to those in lists."""
    values = list(values)
    items = []
    for value in values:
        items += value if isinstance(value, list) else [value]
    short_names = shorten_paths(item for item in items if isinstance(item, str) and _is_absolute_path(item))

    def shorten_value(value: Any) -> Any:
        if isinstance(value, list):
            return [shorten_value(item) for item in value]
        return short_names.get(value, value) if isinstance(value, str) else value

    return [shorten_value(value) for value in values]


def format_setting(value: Any) -> str:
    """Format the value of a setting as it would be typed on the command line."""
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, str):
        return value
    return json.dumps(value, default=str, ensure_ascii=False)


def _is_absolute_path(text: str) -> bool:
    # A tokenizer can be written as LABEL=PATH or NAME:PATH.
    candidates = (text, text.partition("=")[2], text.partition(":")[2])
    return any(PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute() for path in candidates)
