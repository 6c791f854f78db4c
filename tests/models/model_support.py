"""Tiny models and batches for the tests of this directory."""

import torch
from support import read_sample_chains

from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.batch import pack_chains
from aminoaseed.models.config import DecoderConfig, EncoderConfig, ModelConfig, QuantizerConfig

ALL_LOSSES = ["distance", "direction", "binned_distance", "binned_direction", "inverse_folding", "fape", "local_fape"]
STATIC_SHAPE_DESIGNS = [
    ("geometric", "reparameterized", "transformer"),
    ("geometric", "ema", "relative_frame"),
    ("graph", "residual", "relative_frame"),
    ("graph", "fsq", "transformer"),
    ("geometric", "vanilla", "transformer"),
    ("positional", "fsq", "positional"),
    ("graph", "embedded", "neighborhood"),
]
DESIGNS = [*STATIC_SHAPE_DESIGNS, ("graph", "residual", "residue")]


def build_config(encoder="geometric", quantizer="reparameterized", decoder="transformer", **model_keys):
    decoder_options = {"losses": ALL_LOSSES} if decoder == "relative_frame" else {}
    return ModelConfig(
        EncoderConfig(encoder, width=16, heads=4),
        QuantizerConfig(quantizer, codes=32, width=8),
        DecoderConfig(decoder, width=16, heads=2, blocks=1, options=decoder_options),
        pair_width=8,
        **model_keys,
    )


def build_network(*targets, **model_keys):
    torch.manual_seed(0)
    return Autoencoder(build_config(*targets, **model_keys))


def crop_chains(*lengths):
    chains = read_sample_chains()
    return [chains[index % len(chains)][:length] for index, length in enumerate(lengths)]


def build_example_batch(*lengths):
    return pack_chains(crop_chains(*lengths))


def sum_losses(output):
    return sum(loss.mean for loss in output.losses.values())


def compute_gradients(network, batch):
    parameters = list(network.parameters())
    gradients = torch.autograd.grad(sum_losses(network(batch)), parameters)
    return torch.cat([gradient.flatten() for gradient in gradients])
