"""t-SNE embeddings of codes and encoder outputs. The benchmark computes them, so that reports build quickly."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.benchmark.cache import load_or_compute_arrays
from aminoaseed.benchmark.candidates import Features
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.files import hash_json

MAX_CHAIN_COUNT = 8
_MIN_POINT_COUNT = 5
_MAX_POINT_COUNT = 600
_ITERATION_COUNT = 400
_PERPLEXITY = 30


def build_codes_figure(codebook: NDArray[np.float32], cache_directory: Path) -> dict[str, Any] | None:
    """Embed a sample of the nonzero rows of `codebook`. Return None if there are too few distinct rows."""
    code_indices = np.flatnonzero(codebook.any(1))
    code_indices = code_indices[sample_indices(len(code_indices), _MAX_POINT_COUNT)]
    points = _compute_tsne(codebook[code_indices], cache_directory)
    return None if points is None else {"points": points, "codes": code_indices.tolist()}


def build_outputs_figure(
    chains: Sequence[Chain], features: Sequence[Features], cache_directory: Path
) -> dict[str, Any] | None:
    """Embed a sample of the continuous `features` of `chains`. Return None if there are too few distinct vectors.

    Each point has a span, the distance from CA i-2 to CA i+2, which distinguishes helices from strands.
    """
    vectors, spans = [], []
    for chain, (positions, values) in zip(chains, features, strict=True):
        has_span = (positions >= 2) & (positions < len(chain) - 2)
        if has_span.any():
            ca = chain.coords[:, 1].astype(float)
            vectors.append(values[has_span])
            spans.append(np.linalg.norm(ca[positions[has_span] + 2] - ca[positions[has_span] - 2], axis=1))
    if not vectors:
        return None
    indices = sample_indices(sum(map(len, vectors)), _MAX_POINT_COUNT)
    points = _compute_tsne(np.concatenate(vectors)[indices], cache_directory)
    return None if points is None else {"points": points, "spans": np.concatenate(spans)[indices].round(1).tolist()}


def sample_indices(item_count: int, max_count: int) -> NDArray[np.int64]:
    """Return a fixed random sample of at most `max_count` indices below `item_count`, in ascending order."""
    return np.sort(np.random.default_rng(0).permutation(item_count)[:max_count])


def _compute_tsne(vectors: NDArray[Any], cache_directory: Path) -> Any:
    """Return `[point_count, 2]` coordinates as lists, or None if `vectors` are too few or all equal."""
    if len(vectors) < _MIN_POINT_COUNT or not np.ptp(vectors, axis=0).any():
        return None

    def embed_vectors() -> list[NDArray[Any]]:
        from sklearn.manifold import TSNE

        perplexity = min(_PERPLEXITY, (len(vectors) - 1) / 3)
        initialization = "pca" if vectors.shape[1] > 1 else "random"
        tsne = TSNE(perplexity=perplexity, max_iter=_ITERATION_COUNT, init=initialization, random_state=0)
        return [tsne.fit_transform(vectors.astype(np.float32))]

    key = hash_json([vectors.shape, hashlib.sha256(vectors.tobytes()).hexdigest(), _ITERATION_COUNT, _PERPLEXITY])
    (points,) = load_or_compute_arrays(cache_directory / "tsne" / f"{key}.npz", embed_vectors)
    return points.astype(float).round(2).tolist()
