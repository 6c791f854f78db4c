import pytest
import torch
from models.model_support import build_example_batch, build_network, sum_losses

from aminoaseed.models.decoders.positional import _correct_phase
from aminoaseed.models.losses.positional import compute_positional_losses


def test_phase_correction_moves_a_coarse_coordinate_toward_the_true_one():
    torch.manual_seed(0)
    true = 100 * torch.randn(200, 3)
    angles = true * (2 * torch.pi / 16)
    phasors = 2 * torch.cat([angles.cos(), angles.sin()], 1)
    coarse = true + 6 * (torch.rand_like(true) - 0.5)
    assert (_correct_phase(coarse, phasors, 16.0) - true).abs().max() < 0.01
    assert torch.equal(_correct_phase(coarse, torch.zeros_like(phasors), 16.0), coarse)


def test_losses_of_a_translated_backbone_have_their_closed_form():
    batch = build_example_batch(30, 12)
    translated = batch.backbone + torch.tensor([0.0, 3.0, 4.0])
    losses = compute_positional_losses(translated, translated, translated[:, 1], batch)
    expected = torch.tensor(5.0).log1p().item()
    for name in ("coordinates", "chain_rmsd", "estimate"):
        assert losses[name].mean.item() == pytest.approx(expected, abs=1e-3)
    assert losses["chain_rmsd"].term_count == 2
    assert losses["peptide"].term_count == 29 + 11
    assert losses["peptide"].mean < 1e-4


def test_training_halves_the_error_of_a_fragment():
    network = build_network("positional", "fsq", "positional").eval()
    batch = build_example_batch(12)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.003)
    errors = []
    for _ in range(60):
        output = network(batch)
        errors.append(output.losses["chain_rmsd"].mean.expm1().item())
        optimizer.zero_grad()
        sum_losses(output).backward()
        optimizer.step()
    assert errors[-1] < errors[0] / 2
