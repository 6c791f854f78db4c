"""Pin the shipped search tokenizer: existing indices are valid only while its tokens stay the same."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from aminoaseed import InputError, read_chains
from aminoaseed.search.model import find_export_directory, load_search_tokenizer
from aminoaseed.structures.examples import EXAMPLES

GOLDEN = json.loads(Path(__file__).with_name("golden_search.json").read_text())


def test_shipped_tokenizer_gives_the_golden_tokens():
    tokenizer, _ = load_search_tokenizer(None, device="cpu")
    assert tokenizer.info.id == GOLDEN["tokenizer_id"]
    chains = read_chains(EXAMPLES / GOLDEN["structure"])
    # Rounding differs between processors, which can change a token that is nearly tied.
    assert np.mean(tokenizer.encode(chains)[0].tokens == GOLDEN["tokens"]) > 0.98
    np.testing.assert_allclose(tokenizer.latents(chains)[0][:, 0], GOLDEN["first_channel"], atol=1e-3)
    assert 0 < sum(path.stat().st_size for path in find_export_directory("search").iterdir()) <= 5e6


def test_calibration_of_other_weights_is_rejected(tmp_path):
    directory = shutil.copytree(find_export_directory("search"), tmp_path / "export")
    path = directory / "search.json"
    path.write_text(path.read_text().replace(GOLDEN["tokenizer_id"], "other"))
    with pytest.raises(InputError, match="fitted for other weights"):
        load_search_tokenizer(directory, device="cpu")
