import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from models.model_support import (
    DESIGNS,
    build_config,
    build_example_batch,
    build_network,
    compute_gradients,
    crop_chains,
    sum_losses,
)
from support import apply_random_transform, read_sample_chains

from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.batch import pack_chains
from aminoaseed.models.config import ModelConfig
from aminoaseed.models.layers import geometric_attention, onednn
from aminoaseed.models.losses import reconstruction
from aminoaseed.models.outputs import pool_losses


@pytest.mark.parametrize("targets", DESIGNS[:2], ids="-".join)
@settings(max_examples=8)
@given(lengths=st.lists(st.integers(1, 70), min_size=2, max_size=3))
def test_chain_output_does_not_depend_on_its_batch(targets, lengths):
    network = build_network(*targets).eval().requires_grad_(False)
    chains = crop_chains(*lengths)
    batched = network(pack_chains(chains))
    separate = [network(pack_chains([chain])) for chain in chains]
    assert torch.equal(batched.tokens, torch.cat([output.tokens for output in separate]))
    torch.testing.assert_close(batched.backbone, torch.cat([output.backbone for output in separate]), atol=2e-3, rtol=0)
    for name, loss in batched.losses.items():
        expected = pool_losses(output.losses[name] for output in separate)
        assert loss.term_count == expected.term_count
        assert float(loss.total) == pytest.approx(float(expected.total), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("encoder", ["geometric", "graph"])
@pytest.mark.parametrize("seed", range(3))
def test_latents_are_invariant_to_rigid_motion_and_sequence(encoder, seed):
    network = build_network(encoder).eval().requires_grad_(False)
    chain = read_sample_chains()[seed]
    other = apply_random_transform(chain, seed).replace(
        sequence="G" * len(chain), residue_numbers=chain.residue_numbers + seed
    )
    differences = network.compute_latents(pack_chains([chain])) - network.compute_latents(pack_chains([other]))
    # Two residues can tie for the last neighbor slot.
    assert (differences.abs().amax(1) > 2e-3).sum() <= 1


@pytest.mark.parametrize("use_residue_numbers", [True, False])
def test_geometric_encoder_reads_numbering_gaps_only_if_configured(use_residue_numbers):
    config = build_config()
    config.encoder.options = {"use_residue_numbers": use_residue_numbers}
    network = Autoencoder(config)
    batch = build_example_batch(20)
    renumbered = batch._replace(residue_numbers=2 * batch.residue_numbers)
    assert torch.equal(network.compute_latents(batch), network.compute_latents(renumbered)) != use_residue_numbers


@pytest.mark.parametrize("encoder", ["geometric", "graph"])
def test_coordinate_gradients_match_finite_differences(encoder):
    network = build_network(encoder).eval().requires_grad_(False)
    network.encoder.freeze(torch.float32)
    batch = build_example_batch(14)
    weights = torch.randn(14, 8)

    def project_latents(coords):
        return (network.compute_latents(batch._replace(coords=coords)) * weights).sum()

    coords = batch.coords.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(project_latents(coords), coords)
    step = 0.01 * gradient / gradient.norm()
    slope = (project_latents(batch.coords + step) - project_latents(batch.coords - step)) / 0.02
    assert float(slope) == pytest.approx(float(gradient.norm()), rel=0.03)


@pytest.mark.parametrize("targets", DESIGNS, ids="-".join)
@pytest.mark.parametrize("uses_bf16", [False, True])
def test_every_parameter_gets_a_finite_gradient(targets, uses_bf16):
    network = build_network(*targets)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.01 * torch.randn_like(parameter)  # A layer that starts at zero passes no gradient.
    batch = build_example_batch(40, 2, 4)
    batch.coords[-4:] = batch.coords[-1].clone()  # Four coincident residues.
    with torch.autocast("cpu", enabled=uses_bf16):
        output = network(batch)
    sum_losses(output).backward()
    assert output.backbone is None or output.backbone.dtype == torch.float32
    declared_names = [*network.decoder.get_loss_names(network.config.decoder), *network.quantizer.loss_names]
    assert set(output.losses) == set(declared_names)
    for name, parameter in network.named_parameters():
        assert parameter.grad.isfinite().all() and parameter.grad.any(), name


def test_chunking_recomputation_and_onednn_give_the_same_gradients(monkeypatch):
    batch = build_example_batch(50)
    monkeypatch.setattr(onednn, "SUPPORTED_DTYPES", set())
    expected = compute_gradients(build_network(), batch)
    monkeypatch.setattr(onednn, "MIN_MULTIPLICATION_COUNT", 1)
    if torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        monkeypatch.setattr(onednn, "SUPPORTED_DTYPES", {torch.float32})
    monkeypatch.setattr(reconstruction, "_MIN_CPU_RECOMPUTE_WIDTH", 1)
    monkeypatch.setattr(reconstruction, "_CPU_TILE_CHUNK_SIZE", 1)
    monkeypatch.setattr(geometric_attention, "_MIN_CPU_RECOMPUTE_HEAD_COUNT", 1)
    monkeypatch.setattr(geometric_attention, "_CPU_LOGIT_CHUNK_SIZE", 20_000)
    assert (compute_gradients(build_network(), batch) - expected).norm() < 1e-3 * expected.norm()


def test_token_replacement_changes_half_of_the_chains_in_training_only():
    network = build_network(token_replacement=1.0).requires_grad_(False)
    batch = build_example_batch(*[12] * 40)
    clean = network.eval()(batch)
    noisy = network.train()(batch)
    is_changed = (noisy.backbone != clean.backbone).view(40, -1).any(1)
    assert 10 <= is_changed.sum() <= 28
    assert torch.equal(noisy.tokens, clean.tokens)
    assert torch.equal(network.eval()(batch).backbone, clean.backbone)


def test_default_model_has_the_published_parameter_count():
    with torch.device("meta"):
        value_count = sum(tensor.numel() for tensor in Autoencoder(ModelConfig()).state_dict().values())
    plddt_head, pae_outputs, unused_frame_outputs = 1024 * 1024 + 3 * 1024 + 50 * 1025, 64 * 128, 14 * 1025
    assert value_count == 139_908_714 - plddt_head - pae_outputs - unused_frame_outputs
