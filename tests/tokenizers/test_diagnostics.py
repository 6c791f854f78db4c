import numpy as np
import pytest
import torch
from support import read_sample_chains
from tokenizer_support import PLUGIN_NAME, TINY_EXPORT, write_module, write_plugin

from aminoaseed import Encoding, InputError, load_tokenizer
from aminoaseed.models.quantizers.codebook import ReparameterizedQuantizer
from aminoaseed.tokenizers.diagnostics import check_tokenizer, compute_changed_fraction

ZEROS = "Encoding(tokens=np.zeros(len(chain), int))"
CONTINUOUS = "codebook = None"
SEQUENCE_DECODER = """
def decode(self, encodings):
    return [
        Chain("A" * len(e), np.arange(9 * len(e)).reshape(-1, 3, 3) * (2 if e.sequence else 1), check_geometry=False)
        for e in encodings
    ]
"""


@pytest.mark.parametrize(
    ("encoding", "members", "expected_status", "message"),
    [
        (ZEROS, "", 0, "Nothing is wrong"),
        ("np.zeros(len(chain), int)", "", 2, "one aminoaseed.Encoding for each"),
        ("Encoding(tokens=np.zeros(len(chain) + 2, int))", "", 2, "remove BOS and EOS"),
        ("Encoding(tokens=np.full(len(chain), 4))", "", 2, "ids run from 0 to 3"),
        ("Encoding(tokens=np.zeros(len(chain)))", "", 2, "list of integers"),
        (ZEROS, CONTINUOUS, 2, "need a `codebook`"),
        (ZEROS, "codebook = np.zeros(4)", 2, "codebook has shape (4,)"),
        (ZEROS, "codebook = None; codes = 4.5", 2, "must be an integer"),
        (ZEROS, "def __init__(self, path): pass", 2, "without arguments"),
        (ZEROS, "encode = None", 2, "needs a method encode"),
        (ZEROS, "def latents(self, chains): return [np.zeros((2, 3)) for _ in chains]", 2, "the latents of"),
        ("Encoding(np.zeros(len(chain), int), np.ones((len(chain), 7)))", "", 2, "codebook[tokens]"),
        ("Encoding(np.zeros(len(chain), int), residue_numbers=chain.residue_numbers - 1)", "", 2, "author numbers"),
        ("Encoding(vectors=np.full((len(chain), 2), np.nan))", CONTINUOUS, 2, "finite"),
        ("Encoding(vectors=np.eye(len(chain)))", CONTINUOUS, 2, "another chain"),
        ("Encoding(vectors=chain.coords[:, 3] * 0)", CONTINUOUS, 2, "finite"),
        ("Encoding()", "", 1, "is empty"),
        ("Encoding(tokens=np.random.randint(4, size=len(chain)))", "", 1, "one call to the next"),
        ("Encoding(tokens=np.full(len(chain), len(chains) % 4))", "", 1, "one by one"),
        ("Encoding(tokens=np.full(len(chain), chains.index(chain)))", "", 1, "order of the chains"),
        ("Encoding(tokens=chain.coords[:, 1, 0].astype(int) % 4)", "", 1, "moved and rotated"),
        ("Encoding(tokens=chain.b_factors.astype(int) % 4)", "", 1, "depends on B-factors"),
        (ZEROS, SEQUENCE_DECODER, 1, "only the tokens of one chain"),
    ],
)
def test_check_names_the_defect(command, monkeypatch, tmp_path, encoding, members, expected_status, message):
    write_plugin(monkeypatch, tmp_path, encoding, members)
    status, output = command("check", PLUGIN_NAME)
    assert message in output
    assert status == expected_status


def test_check_suggests_a_similar_name(command, monkeypatch, tmp_path):
    write_module(monkeypatch, tmp_path, "class Plugins: pass")
    status, output = command("check", PLUGIN_NAME)
    assert status == 2 and "Did you mean Plugins" in output


@pytest.mark.parametrize("source", [TINY_EXPORT, "compact:geometry"])
def test_built_in_decoders_pass(command, source):
    status, output = command("check", source)
    assert status == 0 and "; decodes;" in output


def test_quantizer_that_trains_on_other_tokens_is_rejected(monkeypatch):
    forward = ReparameterizedQuantizer.forward

    def return_other_tokens(self, latents):
        return forward(self, latents)._replace(tokens=torch.zeros(len(latents), dtype=torch.int64))

    monkeypatch.setattr(ReparameterizedQuantizer, "forward", return_other_tokens, raising=False)
    with pytest.raises(InputError, match="other tokens"):
        check_tokenizer(load_tokenizer(TINY_EXPORT))


def test_changed_fraction_counts_residues():
    first = [Encoding(tokens=[[0, 1], [2, 3], [4, 5]]), Encoding()]
    second = [Encoding(tokens=[[0, 1], [2, 0], [4, 5]]), Encoding(tokens=[[1, 1]])]
    assert compute_changed_fraction(first, second) == 0.5
    vectors = read_sample_chains()[0].coords[:4, 1]
    changed_vectors = vectors * np.array([[1], [1], [1.001], [2]])
    assert compute_changed_fraction([Encoding(vectors=vectors)], [Encoding(vectors=changed_vectors)]) == 0.25
