"""The properties in `tokenizers.csv`, all measured on the same bundled chains."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.examples import example_chains
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.diagnostics import add_coordinate_noise, compute_changed_fraction, depends_on_sequence
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.validation import find_covered_positions

NOISE_STD = 0.1
"""The standard deviation of the noise on each coordinate, in Å."""
LOCALITY_DISTANCE = 20.0
"""Locality is measured on residues whose CA is farther than this from every removed CA, in Å."""
_CHAIN_COUNT = 12


def measure_profile(tokenizer: Tokenizer) -> dict[str, Any]:
    """Return the columns of `tokenizers.csv` that apply to `tokenizer`. A token file has only its size."""
    info = tokenizer.info
    profile: dict[str, Any] = {}
    if info.codebook_size is not None:
        profile["codes"] = info.codebook_size
        profile["bits_per_residue"] = math.log2(info.codebook_size) * info.levels
    if not info.reads_structures:
        return profile
    chains = example_chains(_CHAIN_COUNT)
    lengths = [len(chain) for chain in chains]
    # This also warms the tokenizer up before it is timed.
    profile["sees_sequence"] = depends_on_sequence(tokenizer, chains[:2])
    start_time = time.perf_counter()
    encodings = tokenizer.encode(chains)
    profile["residues_per_second"] = sum(lengths) / (time.perf_counter() - start_time)
    profile["changed_by_cut"] = measure_locality(tokenizer, chains, encodings)
    if info.is_codec:
        bit_rates = np.array([tokenizer.compute_bits_per_residue(encoding) for encoding in encodings])
        profile["bits_per_residue"] = float(np.average(bit_rates, weights=lengths))
    if info.codebook_size is not None:
        generator = np.random.default_rng(0)
        noisy_chains = [add_coordinate_noise(chain, NOISE_STD, generator) for chain in chains]
        profile["changed_by_noise"] = compute_changed_fraction(encodings, tokenizer.encode(noisy_chains))
    return profile


def measure_locality(tokenizer: Tokenizer, chains: Sequence[Chain], encodings: Sequence[Encoding]) -> float:
    """Cut each chain in half, encode both halves, and compare the residues far from the removed half.

    Args:
        tokenizer: The tokenizer to measure.
        chains: The complete chains.
        encodings: The encodings of `chains`.

    Returns:
        The fraction of the residues more than 20 Å from every removed residue whose token or vector changes, or NaN
        if there is no such residue.
    """
    expected_rows, actual_rows = [], []
    for chain, encoding in zip(chains, encodings, strict=True):
        ca = chain.coords[:, 1]
        positions = find_covered_positions(encoding, chain)
        first_half, second_half = np.array_split(np.arange(len(chain)), 2)
        for retained, removed in ((first_half, second_half), (second_half, first_half)):
            fragment = chain[retained]
            (fragment_encoding,) = tokenizer.encode([fragment])
            fragment_positions = retained[find_covered_positions(fragment_encoding, fragment)]
            distances, _ = KDTree(ca[removed]).query(ca)
            compared_positions = np.intersect1d(positions, fragment_positions)
            compared_positions = compared_positions[distances[compared_positions] > LOCALITY_DISTANCE]
            if len(compared_positions):
                expected_rows.append(_select_rows(encoding, np.isin(positions, compared_positions)))
                actual_rows.append(_select_rows(fragment_encoding, np.isin(fragment_positions, compared_positions)))
    return compute_changed_fraction(expected_rows, actual_rows) if expected_rows else math.nan


def _select_rows(encoding: Encoding, mask: NDArray[np.bool_]) -> Encoding:
    tokens = None if encoding.tokens is None else encoding.tokens[mask]
    vectors = None if encoding.vectors is None else encoding.vectors[mask]
    return Encoding(tokens=tokens, vectors=vectors)
