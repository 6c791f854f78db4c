import json

import numpy as np
import pytest

from aminoaseed import InputError
from aminoaseed.utils.versioned_json import JsonFormat

MIGRATIONS = {1: lambda content: content | {"values": [content["values"]]}}
FORMAT = JsonFormat("a list", version=3, name="list", required_keys=("values",), migrations=MIGRATIONS)


def test_content_round_trips_with_its_header(tmp_path):
    path = tmp_path / "list.json"
    FORMAT.write(path, {"values": np.arange(2)})
    assert json.loads(path.read_text()) == {"format": "list", "format_version": 3, "values": [0, 1]}
    assert FORMAT.read(path) == {"values": [0, 1]}
    FORMAT.check_overwrite(path)


def test_older_version_is_migrated(tmp_path):
    path = tmp_path / "list.json"
    path.write_text('{"format": "list", "format_version": 1, "values": 7}')
    assert FORMAT.read(path) == {"values": [7]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "list", "form', "corrupt"),
        ("[]", "not a list"),
        ('{"format": "other", "format_version": 1}', "not a list"),
        ('{"format": "list", "values": []}', "version is missing"),
        ('{"format": "list", "format_version": "1", "values": []}', "positive integer"),
        ('{"format": "list", "format_version": 4}', "upgrade aminoaseed"),
        ('{"format": "list", "format_version": 3}', "'values' is missing"),
    ],
)
def test_invalid_file_is_neither_read_nor_overwritten(tmp_path, text, message):
    path = tmp_path / "list.json"
    path.write_text(text)
    with pytest.raises(InputError, match=rf"list\.json: .*{message}"):
        FORMAT.read(path)
    with pytest.raises(InputError, match="Cannot overwrite"):
        FORMAT.check_overwrite(path)


def test_parse_reports_invalid_content_but_not_a_bug(tmp_path):
    path = tmp_path / "list.json"
    FORMAT.write(path, {"values": []})
    with pytest.raises(InputError, match="missing key 'size'"), FORMAT.parse(path) as content:
        content["size"]
    with pytest.raises(ImportError), FORMAT.parse(path):
        raise ImportError
