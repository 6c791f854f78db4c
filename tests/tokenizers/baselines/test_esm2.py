import sys

import numpy as np
import pytest
import torch
from support import read_sample_chains

from aminoaseed import InputError, load_tokenizer
from aminoaseed.tokenizers.baselines import esm2

VOCABULARY = ["<cls>", "<pad>", "<eos>", "<unk>", *"LAGVSERTIDPKQNFYMHWCXBUZO.-", "<null_1>", "<mask>"]


@pytest.mark.slow
def test_vectors_match_transformers(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 33, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    options = {"position_embedding_type": "rotary", "token_dropout": True, "pad_token_id": 1, "mask_token_id": 32}
    reference = transformers.EsmForMaskedLM(transformers.EsmConfig(intermediate_size=32, **sizes, **options)).eval()
    reference.save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("\n".join(VOCABULARY))
    vocabulary = transformers.EsmTokenizer(tmp_path / "vocab.txt")

    def embed_sequence(sequence):
        return reference.esm(**vocabulary(sequence, return_tensors="pt")).last_hidden_state[0, 1:-1].detach()

    repositories = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: repositories.append(name) or tmp_path)
    chain = read_sample_chains()[0][:30]
    for source in ("esm2", "esm2:facebook/esm2_t12_35M_UR50D", f"esm2:{tmp_path}"):
        tokenizer = load_tokenizer(source, device="cpu")
        np.testing.assert_allclose(tokenizer.encode([chain])[0].vectors, embed_sequence(chain.sequence), atol=1e-5)
    assert repositories == ["facebook/esm2_t6_8M_UR50D", "facebook/esm2_t12_35M_UR50D"]

    monkeypatch.setattr(esm2, "MAX_WINDOW_LENGTH", 20)
    expected = torch.cat([embed_sequence(chain.sequence[:15]), embed_sequence(chain.sequence[15:])])
    np.testing.assert_allclose(tokenizer.encode([chain])[0].vectors, expected, atol=1e-5)


def test_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"aminoaseed\[esm2\]"):
        load_tokenizer(f"esm2:{tmp_path}")
