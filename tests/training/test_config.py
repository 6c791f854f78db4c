import re
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from aminoaseed import InputError
from aminoaseed.training.config import PRESETS, format_yaml, load_config
from aminoaseed.utils.config import flatten_config

CONFIGURATION_PAGE = Path(__file__).parents[2] / "docs" / "configuration.md"


def test_documentation_lists_every_key_with_its_default():
    rows = re.findall(r"^\| `([\w.]+)` \| `([^`]*)` \|", CONFIGURATION_PAGE.read_text(), re.MULTILINE)
    documented = {key: yaml.safe_load(default) for key, default in rows}
    expected = flatten_config(asdict(load_config()))
    assert {key: documented.get(key, "undocumented") for key in expected} == expected
    # Open sections have no fixed keys.
    open_prefixes = ("trainer.", "loss.", "bench.options")
    extra_keys = {key for key in documented.keys() - expected.keys() if not key.startswith(open_prefixes)}
    assert extra_keys == {f"model.{component}.options" for component in ("encoder", "quantizer", "decoder")}


@pytest.mark.parametrize("preset", sorted(PRESETS))
def test_printed_config_loads_unchanged(tmp_path, preset):
    config = load_config(preset)
    (tmp_path / "printed.yaml").write_text(format_yaml(config))
    assert load_config(tmp_path / "printed.yaml") == config


def test_extends_is_relative_to_the_file_and_rejects_cycles(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: small\nseed: 1\ndata: {crop: 7}\n")
    (tmp_path / "derived.yaml").write_text("extends: base.yaml\nseed: 2\n")
    config = load_config(tmp_path / "derived.yaml")
    assert (config.name, config.seed, config.data.crop) == ("derived", 2, 7)
    assert config.model == load_config("small").model
    (tmp_path / "base.yaml").write_text("extends:\n")
    assert load_config(tmp_path / "derived.yaml").trainer == load_config("paper").trainer
    (tmp_path / "base.yaml").write_text("extends: derived.yaml\n")
    with pytest.raises(InputError, match="extends itself"):
        load_config(tmp_path / "derived.yaml")
