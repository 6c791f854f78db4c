import numpy as np
import pytest
import torch
from support import read_sample_chains

from aminoaseed import load_tokenizer

WEIGHTS_FILE = "data/weights/esm3_structure_encoder_v0.pth"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_tokens_match_the_esm_package_under_both_numberings(tmp_path, monkeypatch):
    vqvae = pytest.importorskip("esm.models.vqvae")
    torch.manual_seed(0)
    reference = vqvae.StructureTokenEncoder(d_model=64, n_heads=1, v_heads=4, n_layers=2, d_out=8, n_codes=64).eval()
    reference.relative_positional_embedding.embedding.weight.data.normal_()
    reference.codebook.embeddings.normal_(std=0.3)
    (tmp_path / WEIGHTS_FILE).parent.mkdir(parents=True)
    torch.save(reference.state_dict(), tmp_path / WEIGHTS_FILE)
    requests = []

    def download_snapshot(repository, allow_patterns, **options):
        requests.append((repository, allow_patterns))
        return str(tmp_path)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download_snapshot)
    tokenizer = load_tokenizer("esm3", device="cpu")
    assert requests == [("biohub/esm3-sm-open-v1", [WEIGHTS_FILE])]

    chain = read_sample_chains()[0][:60].replace(residue_numbers=np.arange(60) * 3 // 2)
    chains = [read_sample_chains()[1][:20], chain]
    expected_tokens = []
    for numbers in (np.arange(1, 61), chain.residue_numbers):
        with torch.no_grad():
            _, tokens = reference.encode(
                torch.tensor(chain.coords[None, :, :3]), residue_index=torch.tensor(numbers[None])
            )
        expected_tokens.append(tokens[0].tolist())
    assert expected_tokens[0] != expected_tokens[1]
    assert tokenizer.with_paper_protocol().encode(chains)[1].tokens.tolist() == expected_tokens[1]
    assert tokenizer.encode(chains)[1].tokens.tolist() == expected_tokens[0]
    assert load_tokenizer(tmp_path / WEIGHTS_FILE, device="cpu").encode(chains)[1].tokens.tolist() == expected_tokens[0]
