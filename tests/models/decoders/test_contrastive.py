"""Test the search design: the spherical encoder, the residual EMA quantizer and the contrastive objective."""

import numpy as np
import pytest
import torch
from models.model_support import build_example_batch, build_network
from scipy.special import logsumexp

from aminoaseed.models.batch import pad_batch
from aminoaseed.models.decoders.contrastive import ALIGNED_ROWS
from aminoaseed.utils.errors import InputError


@pytest.fixture
def network():
    return build_network("spherical", "residual_ema", "contrastive")


@pytest.fixture
def batch():
    return build_example_batch(30, 40, 20)._replace(extras={ALIGNED_ROWS: torch.tensor([[3, 35], [60, 9]])})


def test_losses_equal_the_cross_entropy_over_the_stated_rows(network, batch):
    network.eval()
    with torch.no_grad():
        latents = network.compute_latents(batch)
        logits = 8 * (latents @ network.quantizer(latents).vectors.T).numpy()
        losses = network(pad_batch(batch)).losses
    np.testing.assert_allclose(latents.norm(dim=1), 1, atol=1e-5)
    positive_sum = logits[3, 35] + logits[60, 9]
    expected_partner = logsumexp(logits[3, 30:70]) + logsumexp(logits[60, :30]) - positive_sum
    expected_background = logsumexp(logits[3, 30:]) + logsumexp(logits[60, np.r_[:30, 70:90]]) - positive_sum
    assert losses["partner"].mean.item() == pytest.approx(expected_partner / 2, abs=1e-3)
    assert losses["background"].mean.item() == pytest.approx(expected_background / 2, abs=1e-3)


def test_second_level_reduces_the_quantization_error(network):
    latents = torch.randn(2000, network.config.quantizer.width, generator=torch.Generator().manual_seed(0))
    quantizer = network.quantizer
    for _ in range(20):
        quantizer(latents)
    codebooks = quantizer.codebooks()
    indices = quantizer.assign_levels(latents, codebooks)
    errors = [(latents - quantizer.look_up_codes(indices[:, :count], codebooks)).square().mean() for count in (1, 2)]
    assert errors[1] < 0.9 * errors[0]


def test_deformation_moves_atoms_and_keeps_bond_lengths(network, batch):
    deformed = network.encoder.augment_batch(batch).backbone
    assert (deformed - batch.backbone).norm(dim=2).mean() > 0.1
    bond_changes = deformed.diff(dim=1).norm(dim=2) - batch.backbone.diff(dim=1).norm(dim=2)
    assert bond_changes.abs().mean() < 0.1


def test_batch_without_alignments_is_rejected(network):
    with pytest.raises(InputError, match=r"data\.alignments"):
        network(build_example_batch(30))
