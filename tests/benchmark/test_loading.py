import shutil

import numpy as np
import pytest
from benchmark.benchmark_support import CPU, create_config

from aminoaseed import InputError, load_tokenizer
from aminoaseed.benchmark.loading import load_candidates

CONTROLS = ["amino-acid", "position", "constant"]


def get_labels(*sources, **options):
    with load_candidates(sources, create_config(), CPU, **options) as candidates:
        return [candidate.label for candidate in candidates]


def test_codec_and_controls_are_added_once():
    labels = get_labels("compact", "compact:levels=2", "position", include_codecs=True, include_controls=True)
    assert labels == ["compact", "compact:levels=2", "position", "compact:geometry", "amino-acid", "constant"]


def test_runs_with_ambiguous_names_are_labeled_by_path(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("constant", "a/model", "b/model"):
        shutil.copytree(run / "export", tmp_path / name / "export")
    assert get_labels("./constant", include_controls=True) == ["./constant", *CONTROLS]
    assert get_labels("a/model") == ["model"]
    assert get_labels("a/model", "b/model") == ["a/model", "b/model"]


@pytest.mark.parametrize(
    ("sources", "message"), [(["constant=3di"], "reserved for a control"), (["a=3di", "a=position"], "two tokenizers")]
)
def test_conflicting_explicit_labels_are_rejected(sources, message):
    with pytest.raises(InputError, match=message):
        get_labels(*sources)


def test_paper_protocol_uses_the_paper_variant_of_a_tokenizer(run):
    tokenizer = load_tokenizer(run, device="cpu")
    with load_candidates([tokenizer], create_config("protocol=paper"), CPU) as (candidate,):
        np.testing.assert_array_equal(candidate.tokenizer.codebook, tokenizer.with_paper_protocol().codebook)
        assert not np.allclose(candidate.tokenizer.codebook, tokenizer.codebook)
