"""Typed settings from YAML files, mappings and `key=value` overrides."""

import ast
import inspect
import itertools
import json
import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, cast, get_origin, get_type_hints

from aminoaseed.utils.errors import InputError, format_suggestion, wrap_errors

_NULL_LITERALS = ("null", "None")


def require_at_least(minimum: float, settings: object, prefix: str, *names: str) -> None:
    """Raise `InputError` unless each of the attributes `names` of `settings` is None or at least `minimum`.

    `prefix` is the dotted key of `settings` for the message, or "" at the top level.
    """
    for name in names:
        value = getattr(settings, name)
        if value is not None and not value >= minimum:
            key = f"{prefix}.{name}" if prefix else name
            raise InputError(f"{key} must be at least {minimum}, not {value}")


def require_choice(key: str, value: str, choices: Iterable[str]) -> None:
    """Raise `InputError` unless `value`, the value of the setting `key`, is one of `choices`."""
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{key} cannot be {value!r}. {format_suggestion(str(value), choices)}")


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the mapping in the YAML file at `path`. A syntax error is reported with its line and cause."""
    import yaml
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    # OmegaConf raises OSError for a document that is a scalar.
    with wrap_errors(path, "it is not a YAML mapping", OmegaConfBaseException, OSError, ValueError, RecursionError):
        try:
            with path.open("rb") as file:
                content = OmegaConf.to_container(OmegaConf.load(file))
        except yaml.MarkedYAMLError as error:
            raise InputError(f"{path}, {_describe_yaml_error(error)}") from None
        except yaml.reader.ReaderError as error:
            raise InputError(f"it is not UTF-8 text ({error.reason} at offset {error.position})") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected `key: value` lines, not a list")
    return cast(dict[str, Any], content)


def _describe_yaml_error(error: Any) -> str:
    problem_mark = error.problem_mark or error.context_mark
    cause = error.problem
    if "cannot start any token" in cause:
        cause += "; indent with spaces instead of tabs, and quote a value that starts with @, % or `"
    if error.context_mark is not None and error.context_mark.line != problem_mark.line:
        cause += f", {error.context} that starts on line {error.context_mark.line + 1}"
    return f"line {problem_mark.line + 1}: invalid YAML: {cause}"


def build_settings[Settings](
    schema: type[Settings], layers: Iterable[Mapping[str, Any]] = (), overrides: Sequence[str] = ()
) -> Settings:
    """Build and validate the dataclass `schema`. A field of type `dict[str, ...]` accepts any key below it.

    Args:
        schema: A dataclass whose fields all have defaults.
        layers: Mappings with nested or dotted keys. Each replaces the defaults and the values of those before it.
        overrides: `key=value` strings, which are applied last.

    Raises:
        InputError: A key is unknown, or a value has the wrong type or is out of range.
    """
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    field_types = dict(_iterate_field_types(schema))
    open_prefixes = tuple(f"{key}." for key, field_type in field_types.items() if get_origin(field_type) is dict)
    layers = [*layers, *(_parse_override(override, field_types) for override in overrides)]
    assignments = [assignment for layer in layers for assignment in _iterate_items(layer, field_types)]
    settings = OmegaConf.structured(schema)
    try:
        for key, value in assignments:
            if key not in field_types and not key.startswith(open_prefixes):
                raise InputError(f"unknown key {key}. {format_suggestion(key, field_types)}")
            OmegaConf.update(settings, key, _convert_value(value, field_types.get(key)))
        return cast(Settings, OmegaConf.to_object(settings))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def _convert_value(value: Any, field_type: Any) -> Any:
    if isinstance(value, os.PathLike):
        return _escape_interpolation(os.fspath(value))
    if hasattr(value, "tolist"):
        value = value.tolist()
    if field_type in (int, int | None) and isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _escape_interpolation(text: str) -> str:
    return text.replace("${", r"\${")


def _parse_override(override: str, field_types: Mapping[str, Any]) -> dict[str, Any]:
    import yaml
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    key, separator, text = override.partition("=")
    if not separator:
        raise InputError(f"settings are written key=value, not {override!r}")
    field_type = field_types.get(key)
    if field_type is str or (field_type == str | None and text not in _NULL_LITERALS):
        # A string is not parsed: a directory may be named 1e5, `a: b` or `${x}`.
        return {key: _escape_interpolation(text)}
    # The W&B agent formats values as Python literals.
    if text == "None" or text.startswith(("[", "{")):
        with suppress(ValueError, SyntaxError, TypeError):
            return {key: ast.literal_eval(text)}
    with wrap_errors(override, "the value is not valid YAML", yaml.YAMLError, OmegaConfBaseException, ValueError):
        parsed = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"]))
    return {key: cast(dict[str, Any], parsed)["value"]}


def flatten_config(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the nested mapping `settings` to a dict with dotted keys."""
    return dict(_iterate_items(settings, {}))


def find_config_differences(
    previous: Mapping[str, Any], current: Mapping[str, Any], defaults: Mapping[str, Any]
) -> list[str]:
    """Return `key: previous value -> current value` for each dotted key whose value differs.

    All three mappings may be nested. A key that `previous` lacks, because it is older, takes its value in `defaults`.
    """
    current_values = flatten_config(current)
    default_values = {key: value for key, value in flatten_config(defaults).items() if key in current_values}
    previous_values = default_values | flatten_config(previous)
    return [
        f"{key}: {previous_values.get(key)} -> {current_values.get(key)}"
        for key in previous_values | current_values
        if previous_values.get(key) != current_values.get(key)
    ]


def format_changed_settings(settings: Any, ignore: tuple[str, ...] = ()) -> str:
    """Format the non-default values of the dataclass `settings` as `key=value`, except keys starting with `ignore`."""
    defaults = flatten_config(asdict(type(settings)()))
    overrides = []
    for key, value in flatten_config(asdict(settings)).items():
        if value != defaults.get(key) and not key.startswith(ignore):
            overrides.append(f"{key}={str(value).replace(' ', '')}")
    return " ".join(overrides)


def format_settings_help(schema: type) -> str:
    """List each key of the dataclass `schema` as `key=default`, followed by the docstring below its field."""
    lines = []
    for key, default, description in _describe_fields(schema()):
        value = default if isinstance(default, str) else json.dumps(default, separators=(",", ":"), default=str)
        lines.append(f"  {key}={value}")
        lines += textwrap.wrap(description, width=100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


def _describe_fields(settings: Any, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    source = textwrap.dedent(inspect.getsource(type(settings)))
    class_definition = cast(ast.ClassDef, ast.parse(source).body[0])
    docstrings = {}
    for statements in itertools.pairwise(class_definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                docstrings[name] = " ".join(docstring.split())
    for field in fields(settings):
        value = getattr(settings, field.name)
        if is_dataclass(value):
            yield from _describe_fields(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value, docstrings.get(field.name, "")


def _iterate_field_types(schema: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    type_hints = get_type_hints(schema)
    for field in fields(schema):
        field_type = type_hints[field.name]
        if is_dataclass(field_type):
            yield from _iterate_field_types(field_type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field_type


def _iterate_items(
    mapping: Mapping[str, Any], field_types: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Yield dotted keys and their values. The value of a key in `field_types` is not flattened further."""
    for name, value in mapping.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and key not in field_types:
            yield from _iterate_items(value, field_types, f"{key}.")
        else:
            yield key, value
