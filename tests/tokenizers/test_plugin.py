import numpy as np
import pytest
from support import read_sample_chains
from tokenizer_support import PLUGIN_NAME, write_module, write_plugin

from aminoaseed import Encoding, InputError, load_tokenizer

TWO_LEVELS = "Encoding(tokens=np.arange(2 * len(chain)).reshape(-1, 2) % 4)"


def test_plugin_that_modifies_its_input_changes_no_chain(monkeypatch, tmp_path):
    members = """
    def encode(self, chains):
        for chain in chains:
            chain.coords[:] = 0
            chain.residue_numbers[:] = 0
        encodings = [Encoding(tokens=np.zeros(len(chain), int)) for chain in chains]
        chains.clear()
        return encodings
    def latents(self, chains):
        return [np.subtract(chain.coords[:, 1], 1, out=chain.coords[:, 1]) for chain in chains]
    """
    write_plugin(monkeypatch, tmp_path, members=members)
    chain = read_sample_chains()[0]
    expected_coords, expected_numbers = chain.coords.copy(), chain.residue_numbers.copy()
    tokenizer = load_tokenizer(PLUGIN_NAME)
    (encoding,) = tokenizer.encode([chain])
    np.testing.assert_array_equal(tokenizer.latents([chain])[0], expected_coords[:, 1] - 1)
    np.testing.assert_array_equal(chain.coords, expected_coords)
    np.testing.assert_array_equal(encoding.residue_numbers, expected_numbers)


def test_plugin_that_reuses_its_output_buffer_changes_no_earlier_encoding(monkeypatch, tmp_path):
    encoding = "Encoding(tokens=np.add(self.buffer, 1, out=self.buffer)[: len(chain)])"
    write_plugin(monkeypatch, tmp_path, encoding, "buffer = np.zeros(999, int)")
    tokenizer = load_tokenizer(PLUGIN_NAME)
    (first,), (second,) = (tokenizer.encode(read_sample_chains()[:1]) for _ in range(2))
    assert (set(first.tokens), set(second.tokens)) == ({2}, {3})


@pytest.mark.parametrize(
    ("members", "expected_vector"),
    [
        ("codebooks = np.stack([np.eye(4), 10 * np.eye(4)])", [1, 10, 0, 0]),
        ("codebook = np.stack([np.eye(4), 10 * np.eye(4)])", [1, 10, 0, 0]),
        ("", [1, 1, 0, 0]),
        ("codebook = None; codes = 4", None),
    ],
)
def test_plugin_may_have_several_levels(monkeypatch, tmp_path, members, expected_vector):
    write_plugin(monkeypatch, tmp_path, TWO_LEVELS, members)
    tokenizer = load_tokenizer(PLUGIN_NAME)
    (encoding,) = tokenizer.encode(read_sample_chains()[:1])
    assert (tokenizer.info.levels, tokenizer.compute_bits_per_residue(encoding)) == (2, 4)
    assert (None if encoding.vectors is None else encoding.vectors[0].tolist()) == expected_vector


def test_decode_receives_valid_tokens_with_their_vectors(monkeypatch, tmp_path):
    members = """
    def decode(self, encodings):
        return [Chain("A" * len(e), e.vectors[:, :, None].repeat(3, 2), check_geometry=False) for e in encodings]
    """
    write_plugin(monkeypatch, tmp_path, members=members)
    tokenizer = load_tokenizer(PLUGIN_NAME)
    assert tokenizer.decode([Encoding(tokens=[2])])[0].coords[0, :, 0].tolist() == [0, 0, 1, 0]
    with pytest.raises(InputError, match="ids run from 0 to 3"):
        tokenizer.decode([Encoding(tokens=[4])])


@pytest.mark.parametrize("members", ["", "id = 'never updated'"])
def test_id_changes_with_the_weights(monkeypatch, tmp_path, members):
    write_plugin(monkeypatch, tmp_path, "Encoding(tokens=np.full(len(chain), int(open('weights').read())))", members)
    ids = []
    for weights in ("1", "1", "2"):
        (tmp_path / "weights").write_text(weights)
        ids.append(load_tokenizer(PLUGIN_NAME).info.id)
    assert (ids[0] == ids[1], ids[0] == ids[2]) == (bool(members), False)


def test_bug_in_a_constructor_keeps_its_traceback(monkeypatch, tmp_path):
    write_plugin(monkeypatch, tmp_path, members="def __init__(self): len(5)")
    with pytest.raises(TypeError, match="has no len"):
        load_tokenizer(PLUGIN_NAME)


def test_factory_may_return_a_built_in_tokenizer(monkeypatch, tmp_path):
    write_module(monkeypatch, tmp_path, "import aminoaseed\ndef Plugin(): return aminoaseed.load_tokenizer('position')")
    info = load_tokenizer(PLUGIN_NAME).info
    assert (info.codebook_size, info.decodes, info.has_latents) == (700, False, False)
