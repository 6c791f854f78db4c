"""The typed options of a component."""

from collections.abc import Mapping
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from aminoaseed.utils.errors import InputError, format_suggestion


def parse_options[Options](schema: type[Options], options: Mapping[str, Any], prefix: str) -> Options:
    """Validate a component's `options` against a dataclass.

    Args:
        schema: A dataclass whose fields have defaults. A field is a bool, int, float, str or `Literal`, a
            `list[...]` or `tuple[..., ...]` of those, or a union such as `int | None`. Its `__post_init__` may
            raise `InputError` for a value that is out of range.
        options: The values from the config.
        prefix: The config key of `options`, for error messages.

    Returns:
        An instance of `schema`.
    """
    field_types = get_type_hints(schema)
    values = {}
    for name, value in options.items():
        if name not in field_types:
            raise InputError(f"unknown key {prefix}.{name}. {format_suggestion(name, field_types)}")
        field_type = field_types[name]
        if not _matches_type(value, field_type):
            raise InputError(f"{prefix}.{name} cannot be {value!r}; expected {_describe_type(field_type)}")
        values[name] = tuple(value) if get_origin(field_type) is tuple else value
    return schema(**values)


def _matches_type(value: Any, expected_type: Any) -> bool:
    origin = get_origin(expected_type)
    arguments = get_args(expected_type)
    if origin is Literal:
        return value in arguments
    if origin in (list, tuple):
        return isinstance(value, list | tuple) and all(_matches_type(item, arguments[0]) for item in value)
    if arguments:
        return any(_matches_type(value, member) for member in arguments)
    return type(value) is expected_type or (expected_type is float and type(value) is int)


def _describe_type(expected_type: Any) -> str:
    origin = get_origin(expected_type)
    arguments = get_args(expected_type)
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}"
    if origin in (list, tuple):
        return f"a list in which each item is {_describe_type(arguments[0])}"
    if arguments:
        return " or ".join(map(_describe_type, arguments))
    descriptions = {bool: "true or false", int: "an integer", float: "a number", str: "a string", NoneType: "null"}
    return descriptions[expected_type]
