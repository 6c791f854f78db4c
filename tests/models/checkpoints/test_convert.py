"""Compare converted checkpoints with the authors' own results and with the `esm` package."""

import json
import runpy

import numpy as np
import pytest
import torch
from support import REFERENCE_DIRECTORY, MaliciousPickle, needs_reference, read_sample_chains

from aminoaseed import InputError, load_tokenizer, read_chains
from aminoaseed.models.batch import pack_chains
from aminoaseed.models.checkpoints.convert import convert_checkpoint


@needs_reference
@pytest.mark.slow
def test_authors_checkpoint_gives_the_authors_results(tmp_path, real_data):
    path = tmp_path / "released.ckpt/checkpoint/mp_rank_00_model_states.pt"
    path.parent.mkdir(parents=True)
    weights = runpy.run_path(REFERENCE_DIRECTORY / "parity/checkpoint.py")["weights"]()
    torch.save(
        {"module": weights, "ds_config": MaliciousPickle(tmp_path / "marker"), "param_shapes": [torch.Size([3])]}, path
    )
    tokenizer, network = load_tokenizer(path.parents[1], device="cpu"), convert_checkpoint(path).network
    path.unlink()
    assert not (tmp_path / "marker").exists()

    expected = json.loads((REFERENCE_DIRECTORY / "parity/expected.json").read_text())
    chains = [read_chains(real_data / f"suite/sets/casp14/{name}.pdb")[0] for name in expected]
    encodings = tokenizer.encode(chains)
    results = zip(expected.values(), chains, encodings, tokenizer.latents(chains), strict=True)
    for reference, chain, encoding, latents in results:
        output = network(pack_chains([chain]))
        assert encoding.tokens.tolist() == reference["tokens"]
        np.testing.assert_allclose(latents[:, :8], reference["z_first_8"], atol=1e-4)
        np.testing.assert_allclose(output.backbone, reference["decoded"], atol=2e-3)
        losses = {name: float(loss.mean) for name, loss in output.losses.items()}
        losses["vq"] = 0.25 * losses["commitment"] + losses["quantization"]
        for name, value in reference["losses"].items():
            # On the diagonal, right angles lie exactly on a bin edge, so the processor's rounding picks the bin.
            assert losses[name] == pytest.approx(value, rel=2e-3 if name == "binned_direction" else 1e-5), name


def build_esm_encoder(block_count):
    vqvae = pytest.importorskip("esm.models.vqvae")
    torch.manual_seed(block_count)
    encoder = vqvae.StructureTokenEncoder(128, 1, 8, block_count, 24, 64).eval().requires_grad_(False)
    for parameter in encoder.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    encoder.codebook._need_init = False
    return encoder


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("block_count", [1, 2, 3])
def test_encoder_matches_esm(tmp_path, block_count):
    reference = build_esm_encoder(block_count)
    latents = []
    reference.pre_vq_proj.register_forward_hook(lambda _module, _input, output: latents.append(output[0]))

    def compute_reference_tokens(chain):
        numbers = torch.from_numpy(chain.residue_numbers)[None]
        return reference.encode(torch.from_numpy(chain.coords)[None], residue_index=numbers)[1][0].tolist()

    compute_reference_tokens(read_sample_chains()[5])
    reference.codebook.embeddings.copy_(latents.pop()[:64])
    torch.save(reference.state_dict(), tmp_path / "encoder weights")
    tokenizer = load_tokenizer(tmp_path / "encoder weights", device="cpu").with_paper_protocol()

    full_chain = read_sample_chains()[-1]
    chains = [full_chain, full_chain[np.r_[:30, 70:110]], full_chain[:7], full_chain[:1]]
    for chain, encoding, actual in zip(chains, tokenizer.encode(chains), tokenizer.latents(chains), strict=True):
        assert encoding.tokens.tolist() == compute_reference_tokens(chain)
        np.testing.assert_allclose(actual, latents[-1], atol=2e-4 * float(latents[-1].abs().max()))
    assert len(set(tokenizer.encode([full_chain])[0].tokens)) > 15
    with pytest.raises(InputError, match="has no decoder"):
        tokenizer.decode(tokenizer.encode(chains))
