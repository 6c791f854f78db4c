"""Sequence clustering, and a validation split with no near-duplicate of a training chain.

Two deposits of one protein differ by tags, mutations and unresolved loops, so chains are compared by their shared
k-mers. Memory is linear in the number of residues.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain

KMER_LENGTH = 8
MIN_SHARED_KMER_FRACTION = 0.4
"""A chain is a near-duplicate when this fraction of its k-mers occurs elsewhere: about 90% sequence identity."""

_MIN_DISTINCT_KMER_FRACTION = 0.25
_SHAPE_SAMPLE_COUNT = 8

type Kmers = NDArray[np.uint64]


def extract_kmers(chain: Chain) -> Kmers:
    """Return the distinct k-mers of the sequence of `chain`, each packed into one integer.

    A low-complexity sequence, such as the poly-glycine of a designed backbone, does not identify its chain. It gives
    one hash of the backbone's shape instead.
    """
    letters = np.frombuffer(chain.sequence.encode().ljust(KMER_LENGTH), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(letters, KMER_LENGTH)
    kmers = np.unique(np.ascontiguousarray(windows).view(np.uint64))
    if len(kmers) > _MIN_DISTINCT_KMER_FRACTION * len(windows):
        return kmers
    distances = np.linalg.norm(chain.coords[:, 1] - chain.coords[0, 1], axis=1)
    stride = max(1, len(distances) // _SHAPE_SAMPLE_COUNT)
    shape_hash = zlib.crc32(distances[::stride].round().tobytes())
    return np.array([shape_hash], dtype=np.uint64)


def choose_validation(kmers: Sequence[Kmers], fraction: float, seed: int) -> NDArray[np.bool_]:
    """Draw complete clusters of near-duplicates at random until they hold `fraction` of the chains.

    Args:
        kmers: The result of `extract_kmers` for each chain.
        fraction: The requested fraction of validation chains.
        seed: The seed of the draw.

    Returns:
        `[chain_count]`, true for a validation chain.
    """
    cluster_indices = cluster_sequences(kmers)
    cluster_sizes = np.bincount(cluster_indices)
    if not fraction or len(cluster_sizes) == 1:
        return np.zeros(len(kmers), dtype=bool)
    remaining_count = max(1, round(fraction * len(kmers)))
    remaining_count = min(remaining_count, len(kmers) - 1)
    is_selected = np.zeros(len(cluster_sizes), dtype=bool)
    for cluster_index in np.random.default_rng(seed).permutation(len(cluster_sizes)).tolist():
        if cluster_sizes[cluster_index] <= remaining_count:
            is_selected[cluster_index] = True
            remaining_count -= int(cluster_sizes[cluster_index])
    if not is_selected.any():
        is_selected[cluster_sizes.argmin()] = True
    return is_selected[cluster_indices]


def find_near_duplicates(queries: Sequence[Kmers], references: Sequence[Kmers]) -> NDArray[np.bool_]:
    """Return `[len(queries)]`: whether each query shares `MIN_SHARED_KMER_FRACTION` of its k-mers with `references`."""
    is_near_duplicate = np.zeros(len(queries), dtype=bool)
    if not references:
        return is_near_duplicate
    reference_kmers = np.sort(np.concatenate(references))
    for index, kmers in enumerate(queries):
        positions = np.searchsorted(reference_kmers, kmers) % len(reference_kmers)
        is_near_duplicate[index] = np.mean(reference_kmers[positions] == kmers) >= MIN_SHARED_KMER_FRACTION
    return is_near_duplicate


def cluster_sequences(kmers: Sequence[Kmers]) -> NDArray[np.int32]:
    """Return `[chain_count]`: the index of each chain's cluster of near-duplicates.

    The representative of a k-mer is the longest chain that contains it. A near-duplicate is linked to the most
    frequent representative of its k-mers, and clusters are the connected components.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    chain_count = len(kmers)
    order = sorted(range(chain_count), key=lambda index: -len(kmers[index]))
    kmer_counts = [len(kmers[index]) for index in order]
    all_kmers = np.concatenate([kmers[index] for index in order])
    _, first_positions, inverse = np.unique(all_kmers, return_index=True, return_inverse=True)
    all_representatives = np.repeat(order, kmer_counts)[first_positions][inverse]
    chain_representatives = np.split(all_representatives, np.cumsum(kmer_counts)[:-1])

    parents = np.arange(chain_count)
    for index, representatives in zip(order, chain_representatives, strict=True):
        other_chains = representatives[representatives != index]
        if len(other_chains) >= MIN_SHARED_KMER_FRACTION * len(representatives):
            candidates, counts = np.unique(other_chains, return_counts=True)
            parents[index] = candidates[counts.argmax()]
    links = coo_array((np.ones(chain_count), (np.arange(chain_count), parents)), shape=(chain_count, chain_count))
    _, cluster_indices = connected_components(links, directed=False)
    return np.asarray(cluster_indices)
