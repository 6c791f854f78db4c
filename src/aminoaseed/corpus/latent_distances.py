"""Distances between the latents of the aligned residues of two conformers."""

from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.corpus.chain_matching import ChainMatch
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError

FRAGMENT_RADIUS = 4
"""A fragment has this many residues on each side of its center."""
_FRAGMENT_BATCH_SIZE = 256


class LatentDistances(NamedTuple):
    """Hold two Euclidean distances, each `[pair_count]`, between the latents of aligned residues.

    Attributes:
        environment: With each residue encoded in its complete chain. It also responds to changed contacts.
        fragment: With each residue encoded at the center of an isolated fragment. It responds to bending only.
    """

    environment: NDArray[np.float32]
    fragment: NDArray[np.float32]

    @property
    def scores(self) -> NDArray[np.float32]:
        """The geometric mean of the two distances, which is highest where a bend changes the environment."""
        return np.sqrt(self.environment * self.fragment)


def compute_latent_distances(match: ChainMatch, tokenizer: Tokenizer) -> LatentDistances:
    """Compare each aligned pair of residues of `match` by the latents, or continuous vectors, of `tokenizer`."""
    first, second = _remove_non_geometric_differences(match)
    first_latents, second_latents = _compute_latents([first, second], tokenizer)
    environment_distances = np.linalg.norm(first_latents - second_latents, axis=1)

    fragment_distances = []
    batches = list(batched(range(len(first)), _FRAGMENT_BATCH_SIZE, strict=False))
    for center_indices in track_progress(batches, f"Comparing {first.label}"):
        first_latents = _compute_fragment_latents(first, center_indices, tokenizer)
        second_latents = _compute_fragment_latents(second, center_indices, tokenizer)
        fragment_distances.append(np.linalg.norm(first_latents - second_latents, axis=1))
    return LatentDistances(environment_distances, np.concatenate(fragment_distances))


def _remove_non_geometric_differences(match: ChainMatch) -> list[Chain]:
    """Return both chains with only the residues and atoms that they share, and with the first one's annotations.

    Otherwise an unresolved loop, a tag, a mutation or another numbering would look like a change of conformation.
    """
    first = match.first[match.indices[:, 0]]
    second = match.second[match.indices[:, 1]]
    is_missing = np.isnan(first.coords) | np.isnan(second.coords)
    is_cb_missing = np.isnan(first.cb) | np.isnan(second.cb)
    chains = []
    for chain in (first, second):
        coords = np.where(is_missing, np.nan, chain.coords)
        cb = np.where(is_cb_missing, np.nan, chain.cb)
        chains.append(first.replace(coords=coords, cb=cb, check_geometry=False))
    return chains


def _compute_fragment_latents(
    chain: Chain, center_indices: tuple[int, ...], tokenizer: Tokenizer
) -> NDArray[np.float32]:
    """Return `[len(center_indices), latent_dim]`: the latent of each center, encoded in its fragment."""
    fragments = [chain[max(0, index - FRAGMENT_RADIUS) : index + FRAGMENT_RADIUS + 1] for index in center_indices]
    fragment_latents = zip(center_indices, _compute_latents(fragments, tokenizer), strict=True)
    return np.stack([latents[min(index, FRAGMENT_RADIUS)] for index, latents in fragment_latents])


def _compute_latents(chains: list[Chain], tokenizer: Tokenizer) -> list[NDArray[np.float32]]:
    info = tokenizer.info
    if info.has_latents:
        return tokenizer.latents(chains)
    if info.codebook_size is not None or not info.reads_structures:
        raise InputError(f"{info.name} computes no latents or continuous vectors, which a comparison needs")
    latents = []
    for chain, encoding in zip(chains, tokenizer.encode(chains), strict=True):
        if encoding.vectors is None or len(encoding) != len(chain):
            raise InputError(f"{info.name} did not return a vector for every residue of {chain.label}")
        latents.append(encoding.vectors)
    return latents
