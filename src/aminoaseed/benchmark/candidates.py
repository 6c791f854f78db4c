"""A tokenizer in a benchmark, and its cached features."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

import aminoaseed
from aminoaseed.benchmark.cache import load_or_compute_arrays
from aminoaseed.benchmark.config import AUTO, CODES, CONTINUOUS, IDS, BenchConfig
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.validation import find_covered_positions
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.files import hash_json

_CACHE_VERSION = 2
_ACCELERATOR_BATCH_RESIDUE_COUNT = 32_768


class Features(NamedTuple):
    """Hold a tokenizer's output for one chain."""

    positions: NDArray[Any]
    """The ascending indices of the residues that the tokenizer covers, `[row_count]`."""
    values: NDArray[Any]
    """Tokens, `[row_count]` or `[row_count, levels]`; or vectors, `[row_count, width]`."""


class BenchmarkCandidate:
    """Wrap a tokenizer with its label and a cache of its features.

    Rounding errors depend on the composition of a batch, so the cache stores whole batches: a partly filled cache
    then gives the same features as an empty one. On the CPU and for plug-ins, a batch is one chain.

    Args:
        label: The `tokenizer` column of its results.
        tokenizer: The loaded tokenizer.
        cache_directory: The root of the disk cache, or None to cache nothing on disk.
        device: The device that `tokenizer` runs on.
        precision: The precision that `tokenizer` runs in.
        is_control: Whether it was added as a control rather than requested.
    """

    def __init__(
        self,
        label: str,
        tokenizer: Tokenizer,
        cache_directory: Path | None = None,
        device: torch.device | None = None,
        precision: str = "fp32",
        is_control: bool = False,
    ) -> None:
        self.label = label
        self.tokenizer = tokenizer
        self.is_control = is_control
        info = tokenizer.info
        device_type = device.type if device else "cpu"
        self.cache_key = hash_json([info.id, device_type, precision, aminoaseed.__version__, _CACHE_VERSION])
        self._cache_directory = cache_directory / self.cache_key if cache_directory else None
        is_batched = device_type != "cpu" and not info.is_plugin
        self._batch_residue_count = _ACCELERATOR_BATCH_RESIDUE_COUNT if is_batched else 1
        self._token_cache: dict[str, list[Features]] = {}

    @property
    def is_discrete(self) -> bool:
        """Whether the tokenizer has a vocabulary."""
        return self.tokenizer.info.codebook_size is not None

    def resolve_representation(self, requested: str, config: BenchConfig) -> str:
        """Return the representation closest to `requested` that the tokenizer and the protocol of `config` support."""
        if not self.is_discrete or (requested == CONTINUOUS and self.tokenizer.info.has_latents):
            return CONTINUOUS
        if requested == IDS or self.tokenizer.codebook is None:
            return IDS
        if requested == AUTO and config.evaluation_protocol.selects_representation:
            return AUTO
        return CODES

    def compute_features(self, chains: Sequence[Chain], latents: bool = False) -> list[Features]:
        """Return the features of each of `chains`. With `latents`, a discrete tokenizer gives its encoder's outputs."""
        latents = latents and self.is_discrete
        batches = list(batch_by_size(chains, self._batch_residue_count))
        features = []
        for batch in track_progress(batches, f"Encoding: {self.label}"):
            features += self._load_or_encode_batch(batch, latents)
        return features

    def compute_coverage_masks(self, chains: Sequence[Chain], latents: bool = False) -> list[NDArray[np.bool_]]:
        """Return a mask of shape `[residue_count]` for each of `chains`: the residues that have features."""
        masks = []
        for chain, features in zip(chains, self.compute_features(chains, latents), strict=True):
            mask = np.zeros(len(chain), dtype=bool)
            mask[features.positions] = True
            masks.append(mask)
        return masks

    def encode_chains(self, chains: Sequence[Chain], latents: bool = False) -> list[Features]:
        """Return what `compute_features` returns, but in one call of the tokenizer and without any cache."""
        if latents and self.is_discrete:
            return [Features(np.arange(len(vectors)), vectors) for vectors in self.tokenizer.latents(chains)]
        features = []
        for chain, encoding in zip(chains, self.tokenizer.encode(chains), strict=True):
            values = encoding.tokens if self.is_discrete else encoding.vectors
            positions = find_covered_positions(encoding, chain)
            features.append(Features(positions, np.empty(0, int) if values is None else values))
        return features

    def _load_or_encode_batch(self, chains: list[Chain], latents: bool) -> list[Features]:
        # A token file finds chains by name, which a chain's digest excludes.
        if not self.tokenizer.info.reads_structures:
            return self.encode_chains(chains, latents)
        key = hash_json([[chain.digest for chain in chains], latents])
        if key in self._token_cache:
            return self._token_cache[key]
        if self._cache_directory is None:
            features = self.encode_chains(chains, latents)
        else:
            path = self._cache_directory / f"{key}.npz"
            arrays = load_or_compute_arrays(path, lambda: _pack_features(self.encode_chains(chains, latents)))
            features = _unpack_features(*arrays)
        if self.is_discrete and not latents:
            self._token_cache[key] = features
        return features


def _pack_features(features: Sequence[Features]) -> list[NDArray[Any]]:
    """Return each chain's row count, and the concatenated positions and values."""
    row_counts = np.array([len(positions) for positions, _ in features])
    covered_features = [item for item in features if len(item.positions)] or features
    all_positions, all_values = zip(*covered_features, strict=True)
    return [row_counts, np.concatenate(all_positions), np.concatenate(all_values)]


def _unpack_features(row_counts: NDArray[Any], positions: NDArray[Any], values: NDArray[Any]) -> list[Features]:
    boundaries = row_counts.cumsum()[:-1]
    pairs = zip(np.split(positions, boundaries), np.split(values, boundaries), strict=True)
    return [Features(*pair) for pair in pairs]


def intersect_masks(first: Sequence[NDArray[np.bool_]], second: Sequence[NDArray[np.bool_]]) -> list[NDArray[np.bool_]]:
    """Return the intersection of two results of `compute_coverage_masks` for the same chains."""
    return [first_mask & second_mask for first_mask, second_mask in zip(first, second, strict=True)]


def get_first_level(tokens: NDArray[Any]) -> NDArray[Any]:
    """Return `[row_count]` ids from `tokens` of shape `[row_count]` or `[row_count, levels]`."""
    return tokens if tokens.ndim == 1 else tokens[:, 0]
