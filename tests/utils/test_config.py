from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from aminoaseed import InputError
from aminoaseed.utils.config import build_settings, format_settings_help, read_yaml


@dataclass
class Section:
    count: int = 1
    """The number of items."""
    rates: list[float] = field(default_factory=lambda: [0.5])


@dataclass
class Settings:
    path: str | None = None
    section: Section = field(default_factory=Section)
    weights: dict[str, float] = field(default_factory=lambda: {"a": 1.0})


def test_later_values_take_precedence():
    layers = [{"section": {"count": 2}, "path": Path("${x}")}, {"section.count": np.int64(3)}]
    settings = build_settings(Settings, layers, ["weights.b=2", "section.rates=[1e-3, 1]"])
    assert settings == Settings("${x}", Section(3, [0.001, 1.0]), {"a": 1.0, "b": 2.0})
    assert build_settings(Settings, layers, ["section={count: 1e2}"]).section.count == 100


@pytest.mark.parametrize("text", ["1e5", "a: b", "${x}", "007", "[a"])
def test_string_override_is_not_parsed(text):
    assert build_settings(Settings, overrides=[f"path={text}"]).path == text


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("section.cuont=1", "Did you mean section.count"),
        ("section.count=1.5", "section.count"),
        ("section.rates=[1,", "not valid YAML"),
        ("weights.b=high", "weights.b"),
        ("path", "key=value"),
    ],
)
def test_invalid_override_is_named(override, message):
    with pytest.raises(InputError, match=message):
        build_settings(Settings, overrides=[override])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_is_read_in_each_unicode_encoding(tmp_path, encoding):
    path = tmp_path / "config.yaml"
    path.write_bytes("path: Å\r\nrate: 1e-3\r\n".encode(encoding))
    assert read_yaml(path) == {"path": "Å", "rate": 0.001}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb:\n\tc: 2\n", "line 3: .*tabs"),
        (b"a: 1\nb: c: 2\n", "line 2: .*mapping values are not allowed"),
        (b"a: 1\nb: 2\na: 3\n", "line 3: .*duplicate key a"),
        (b"a: [1\nb: 2\n", "line 2: .*starts on line 1"),
        (b"a: !!python/object/apply:os.getpid []\n", "line 1: .*constructor"),
        (b"a: \xc5 1\n", "not UTF-8"),
        (b"- 1\n", "key: value"),
        (b"5\n", "not a YAML mapping"),
    ],
)
def test_yaml_error_names_the_line_and_the_cause(tmp_path, content, message):
    path = tmp_path / "config.yaml"
    path.write_bytes(content)
    with pytest.raises(InputError, match=rf"config\.yaml.*{message}"):
        read_yaml(path)


def test_help_lists_defaults_and_descriptions():
    lines = [line.strip() for line in format_settings_help(Settings).splitlines()]
    assert lines == ["path=null", "section.count=1", "The number of items.", "section.rates=[0.5]", 'weights={"a":1.0}']
