import torch

from aminoaseed.models.config import QuantizerConfig
from aminoaseed.models.quantizers.embedded import EmbeddedResidualQuantizer


def build_quantizer():
    torch.manual_seed(0)
    return EmbeddedResidualQuantizer(QuantizerConfig("embedded", 16, 4, {"embedding_width": 6})).eval()


def test_vector_tables_equal_the_decoder_input_up_to_a_constant():
    quantizer = build_quantizer()
    indices = torch.randint(16, (50, 4))
    tables = quantizer.vector_tables()
    vectors = sum(tables[level][indices[:, level]] for level in range(4))
    differences = quantizer.look_up_codes(indices, quantizer.codebooks()) - vectors
    assert vectors.shape == (50, quantizer.output_width) == (50, 10)
    torch.testing.assert_close(differences, differences[:1].expand_as(differences))
    torch.testing.assert_close(tables[0].mean(0), torch.zeros(10))


def test_training_output_equals_the_lookup_and_passes_gradients_through_the_embedding():
    quantizer = build_quantizer()
    latents = torch.randn(50, 4, requires_grad=True)
    quantized = quantizer(latents)
    expected = quantizer.look_up_codes(quantized.tokens[:, None], quantizer.codebooks())
    torch.testing.assert_close(quantized.vectors, expected)
    quantized.vectors[:, 4:].sum().backward()
    assert latents.grad.any(1).all()
