import numpy as np
import pytest
import torch
from support import read_sample_chains
from tokenizer_support import TINY_EXPORT, load_cached_tokenizer, pad_chains

from aminoaseed import Encoding, InputError, load_tokenizer
from aminoaseed.tokenizers.registry import list_shipped_names

SOURCES = [TINY_EXPORT, "compact:levels=2", *list_shipped_names()]


@pytest.fixture
def chains():
    return [read_sample_chains()[0][:40], read_sample_chains()[3][:7], read_sample_chains()[-1][:55]]


@pytest.mark.parametrize("atom_count", [3, 4])
@pytest.mark.parametrize("source", SOURCES)
def test_padded_batch_agrees_with_encode(source, atom_count, chains):
    tokenizer = load_cached_tokenizer(source, geometry=False)
    coords, mask, residue_numbers = pad_chains(chains)
    output = tokenizer.module(coords[:, :, :atom_count], mask, residue_numbers)
    encodings = tokenizer.encode(chains)
    np.testing.assert_array_equal(output.tokens[mask], np.concatenate([encoding.tokens for encoding in encodings]))
    np.testing.assert_allclose(output.vectors[mask], np.concatenate([encoding.vectors for encoding in encodings]))
    np.testing.assert_allclose(output.latents[mask], np.concatenate(tokenizer.latents(chains)), atol=1e-5)
    assert not any(tensor[~mask].any() for tensor in output)


@pytest.mark.parametrize("source", SOURCES)
def test_gradient_of_latents_matches_finite_differences(source, chains):
    module = load_cached_tokenizer(source, geometry=False).module
    coords, mask, _ = pad_chains(chains[:2])
    generator = torch.Generator().manual_seed(0)
    coords.requires_grad_()
    latents = module(coords, mask).latents
    weights = torch.randn(latents.shape, generator=generator)
    (gradient,) = torch.autograd.grad((latents * weights).sum(), coords)
    assert gradient.isfinite().all() and not gradient[~mask].any()

    step = 5e-3 * gradient / gradient.norm()
    with torch.no_grad():
        difference = module(coords + step, mask).latents - module(coords - step, mask).latents
    assert float((difference * weights).sum()) == pytest.approx(float(2 * (gradient * step).sum()), rel=0.1)


def test_mask_may_have_holes_and_empty_rows(chains):
    tokenizer = load_cached_tokenizer(TINY_EXPORT)
    coords, mask, _ = pad_chains(chains)
    mask[0, 10:15] = False
    mask[1] = False
    chain = chains[0].replace(residue_numbers=None)[mask[0, :40].numpy()]
    tokens = tokenizer.module(coords, mask.float()).tokens
    np.testing.assert_array_equal(tokens[0, mask[0]], tokenizer.encode([chain])[0].tokens)


@pytest.mark.parametrize("source", [source for source in SOURCES if source in (TINY_EXPORT, "backbone")])
def test_decoding_agrees_with_decode_and_is_differentiable(source, chains):
    tokenizer = load_cached_tokenizer(source)
    coords, mask, _ = pad_chains(chains)
    output = tokenizer.module(coords.requires_grad_(), mask)
    decoded = tokenizer.module.decode(output.tokens, mask)
    expected = tokenizer.decode([Encoding(tokens=tokens[row]) for tokens, row in zip(output.tokens, mask, strict=True)])
    np.testing.assert_allclose(decoded[mask], np.concatenate([chain.coords for chain in expected]), atol=1e-3)

    decoded_from_vectors = tokenizer.module.decode(output.quantized, mask)
    torch.testing.assert_close(decoded_from_vectors, decoded, atol=1e-3, rtol=0)
    decoded_from_vectors.square().sum().backward()
    assert coords.grad.isfinite().all() and coords.grad[mask].any()


def test_parent_module_changes_neither_tokens_nor_encode(chains):
    tokenizer = load_tokenizer("compact", device="cpu", geometry=False)
    coords, mask, _ = pad_chains(chains)
    expected = tokenizer.module(coords, mask).tokens
    parent = torch.nn.ModuleDict({"tokenizer": tokenizer.module}).train()
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(parent["tokenizer"](coords, mask).tokens, expected)
    assert not any(parameter.requires_grad for parameter in parent.parameters())
    parent.to("meta")
    np.testing.assert_array_equal(tokenizer.encode(chains[:1])[0].tokens, expected[0, :40])


def test_moving_the_module_moves_every_tensor():
    module = load_tokenizer(TINY_EXPORT, device="cpu").module.to("meta")
    attributes = [value for child in module.modules() for value in vars(child).values()]
    attributes += [item for value in attributes if isinstance(value, tuple) for item in value]
    tensors = [*module.parameters(), *module.buffers(), *filter(torch.is_tensor, attributes)]
    assert {tensor.device.type for tensor in tensors} == {"meta"}


def test_invalid_inputs_are_rejected(chains):
    module = load_cached_tokenizer(TINY_EXPORT).module
    coords, mask, _ = pad_chains(chains)
    cases = {
        r"expected \[B, L, 3 or 4, 3\]": lambda: module(coords[0], mask),
        "mask has shape": lambda: module(coords, mask[:1]),
        "not finite where mask is true": lambda: module(coords),
        "selects no residue": lambda: module(coords, torch.zeros_like(mask)),
        "from 0 to 31": lambda: module.decode(torch.tensor([[1, 32]])),
        "no decoder": lambda: load_cached_tokenizer("compact").module.decode(torch.tensor([[1]])),
        "3di has no module": lambda: load_tokenizer("3di").module,
    }
    for message, call in cases.items():
        with pytest.raises(InputError, match=message):
            call()
