"""The floating-point operations of a training step."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.batch import build_batch, encode_amino_acids
from aminoaseed.models.layers.onednn import disable_onednn
from aminoaseed.models.layout import PAIR_TILE_SIZE
from aminoaseed.models.losses.geometric import count_masked_direction_flops

# Whole tiles, so that masked pairs are not counted.
_SAMPLE_LENGTHS = (PAIR_TILE_SIZE, 2 * PAIR_TILE_SIZE, 3 * PAIR_TILE_SIZE)
_TRAINING_TO_FORWARD_RATIO = 3


def count_batch_flops(network: Autoencoder, lengths: ArrayLike, batch_size: int) -> float:
    """Count the FLOPs in the matrix products of a forward and a backward pass.

    A pass costs a constant for the batch, and for each chain a linear and a quadratic term in its length. Three
    short chains determine these coefficients exactly.

    Args:
        network: An autoencoder on the CPU.
        lengths: The chain lengths that batches are drawn from.
        batch_size: The number of chains in a batch.

    Returns:
        The expected FLOPs of one batch.
    """
    sample_flops = [_count_forward_flops(network, length) for length in _SAMPLE_LENGTHS]
    per_pair, per_residue, per_batch = np.polyfit(_SAMPLE_LENGTHS, sample_flops, 2)
    chain_lengths = np.asarray(lengths)
    per_chain = np.mean(per_pair * chain_lengths**2 + per_residue * chain_lengths)
    return float(_TRAINING_TO_FORWARD_RATIO * (per_batch + batch_size * per_chain))


def _count_forward_flops(network: Autoencoder, length: int) -> int:
    coords = 10 * np.random.default_rng(0).standard_normal((length, 4, 3), np.float32)
    batch = build_batch(coords, np.arange(length), encode_amino_acids("A" * length), [length])
    was_training = network.training
    # The counter sees neither oneDNN's products nor the CPU's fused attention.
    with torch.no_grad(), torch.random.fork_rng(devices=[]), disable_onednn(), sdpa_kernel(SDPBackend.MATH):
        with FlopCounterMode(display=False) as counter:
            losses = network.eval()(batch).losses
        network.train(was_training)
    masked_flops = count_masked_direction_flops(length) if "direction" in losses else 0
    return counter.get_total_flops() - masked_flops
