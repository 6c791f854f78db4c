import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from aminoaseed import InputError
from aminoaseed.models.config import QuantizerConfig
from aminoaseed.models.parts import Quantizer
from aminoaseed.models.registry import get_component_class


def build_quantizer(target, codebook_size=32, code_width=6, **options):
    torch.manual_seed(0)
    return get_component_class(target, Quantizer)(QuantizerConfig(target, codebook_size, code_width, options))


@pytest.mark.parametrize("target", ["reparameterized", "vanilla", "residual", "fsq", "ema"])
def test_training_output_equals_the_inference_lookup(target):
    quantizer = build_quantizer(target).eval()
    latents = 2 * torch.randn(200, 6)
    codebooks = quantizer.codebooks()[:1]
    indices = quantizer.assign_levels(latents, codebooks)
    quantized = quantizer(latents)
    assert len(indices.unique()) > 10
    torch.testing.assert_close(quantized.vectors, quantizer.look_up_codes(indices, codebooks))
    assert torch.equal(quantized.tokens, indices[:, 0])
    assert torch.equal(quantizer.train()(latents).tokens, indices[:, 0])


def test_reparameterization_gives_unselected_codes_a_gradient_and_keeps_c_frozen():
    moved_counts = {}
    for target in ("reparameterized", "vanilla"):
        quantizer = build_quantizer(target)
        codebook, raw_codebook = quantizer.codebook().clone(), quantizer.get_raw_codebook().clone()
        quantizer(torch.randn(1, 6)).losses["quantization"].backward()
        torch.optim.SGD(quantizer.parameters(), 0.1).step()
        moved_counts[target] = int((quantizer.codebook() != codebook).any(1).sum())
        assert torch.equal(quantizer.get_raw_codebook(), raw_codebook) == (target == "reparameterized")
    assert moved_counts == {"reparameterized": 32, "vanilla": 1}


@pytest.mark.parametrize(("bins", "code_width"), [([8, 5, 3], 6), ([8, 8, 4, 4], 4)])
def test_fsq_matches_vector_quantize_pytorch(bins, code_width):
    reference = pytest.importorskip("vector_quantize_pytorch").FSQ(bins, dim=code_width)
    quantizer = build_quantizer("fsq", int(np.prod(bins)), code_width, bins=bins)
    quantizer.to_grid.load_state_dict(reference.project_in.state_dict())
    quantizer.from_grid.load_state_dict(reference.project_out.state_dict())
    latents = (2 * torch.randn(300, code_width)).requires_grad_()
    expected_vectors, expected_tokens = reference(latents[None])
    actual = quantizer(latents)
    assert actual.tokens.tolist() == expected_tokens[0].tolist()
    torch.testing.assert_close(actual.vectors, expected_vectors[0])
    torch.testing.assert_close(quantizer.codebook(), reference.indices_to_codes(torch.arange(reference.codebook_size)))
    gradients = [torch.autograd.grad(vectors.square().sum(), latents) for vectors in (actual.vectors, expected_vectors)]
    torch.testing.assert_close(*gradients)


def test_fsq_derives_bins_from_a_power_of_two_and_rejects_other_sizes():
    assert build_quantizer("fsq", 512).bin_counts.tolist() == [8, 8, 8]
    assert build_quantizer("fsq", 1024).bin_counts.tolist() == [8, 8, 4, 4]
    with pytest.raises(InputError, match=r"product is model\.quantizer\.codes \(1000\)"):
        build_quantizer("fsq", 1000)


def test_ema_matches_vector_quantize_pytorch_over_several_updates():
    library = pytest.importorskip("vector_quantize_pytorch")
    reference = library.VectorQuantize(6, 32, decay=0.9, dead_code_threshold_ratio=0.0, rotation_trick=False)
    quantizer = build_quantizer("ema", decay=0.9, restart_threshold=0)
    reference.codebook = quantizer.codebook().clone()
    for _ in range(4):
        latents = torch.randn(60, 6)
        expected_vectors, expected_tokens, expected_loss = reference(latents[None])
        actual = quantizer(latents)
        assert actual.tokens.tolist() == expected_tokens[0].tolist()
        torch.testing.assert_close(actual.vectors, expected_vectors[0], atol=1e-4, rtol=1e-4)
        assert actual.losses["commitment"].item() == pytest.approx(expected_loss.item(), rel=1e-4)
        torch.testing.assert_close(quantizer.codebook(), reference.codebook, atol=1e-4, rtol=1e-4)


def test_ema_restarts_unused_codes_at_unmasked_latents():
    quantizer = build_quantizer("ema")
    latents = torch.cat([50 + torch.randn(100, 6), torch.full((100, 6), -50.0)])
    quantizer(latents, torch.arange(200) < 100)
    assert (quantizer.codebook() > 40).all()


def test_residual_levels_quantize_the_remaining_error():
    quantizer = build_quantizer("residual", 64, levels=3).requires_grad_(False)
    latents = torch.randn(300, 6) / 2
    codebooks = quantizer.codebooks()
    indices = quantizer.assign_levels(latents, codebooks)
    residuals = latents
    for level in range(3):
        assert indices[:, level].tolist() == cdist(residuals, codebooks[level]).argmin(1).tolist()
        next_residuals = latents - quantizer.look_up_codes(indices[:, : level + 1], codebooks)
        assert next_residuals.norm() < residuals.norm()
        residuals = next_residuals
    assert torch.equal(quantizer.assign_levels(latents, codebooks[:2]), indices[:, :2])


def test_residual_training_decodes_the_configured_fraction_from_one_level():
    quantizer = build_quantizer("residual", first_level_share=0.3).requires_grad_(False)
    quantized = quantizer(torch.randn(2000, 6))
    is_first_level = (quantized.vectors == quantizer.codebook()[quantized.tokens]).all(1)
    assert float(is_first_level.float().mean()) == pytest.approx(0.3, abs=0.04)


def test_usage_bias_increases_the_number_of_used_codes():
    quantizer = build_quantizer("residual", levels=1).requires_grad_(False)
    latents = 0.3 + torch.randn(500, 6) / 10
    initial_count = len(quantizer(latents).tokens.unique())
    for _ in range(100):
        quantizer(latents)
    assert len(quantizer(latents).tokens.unique()) > 2 * initial_count


def test_fourier_features_are_separate_from_the_learned_codebook():
    quantizer = build_quantizer("residual")
    assert quantizer.codebooks().shape == (4, 32, 6)
    assert quantizer.vector_tables().shape == (4, 32, 6 + 224)
    assert build_quantizer("residual", fourier_features=False).vector_tables().shape == (4, 32, 6)
