"""CA traces for the 3D figures: one chain, one conformer pair, and fragments that share a code.

In every function, `features[i]` belongs to `chains[i]`. None means that there is nothing to draw.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.benchmark.candidates import Features, get_first_level
from aminoaseed.corpus.chain_matching import MAX_ALIGNMENT_CELL_COUNT, align_sequences
from aminoaseed.results.benchmark_files import MAX_CA_DISTANCE
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.superposition import fit_rigid_transform, superimpose_points

_PREFERRED_CHAIN_LENGTH = 150
_MIN_MATCHED_RESIDUE_COUNT = 3
_FRAGMENT_RADIUS = 3
_MIN_FRAGMENT_COUNT = 3
_MAX_FRAGMENT_COUNT = 10
_MAX_CODE_COUNT = 6


def select_displayed_chain(chains: Sequence[Chain], features: Sequence[Features]) -> int | None:
    """Return the index of the covered chain whose length is closest to 150, a choice that favors no tokenizer."""
    indices = [index for index, (positions, _) in enumerate(features) if len(positions)]
    return min(indices, key=lambda index: abs(len(chains[index]) - _PREFERRED_CHAIN_LENGTH), default=None)


def build_tokens_figure(chains: Sequence[Chain], features: Sequence[Features]) -> dict[str, Any] | None:
    """Return the trace and the tokens of the displayed chain."""
    index = select_displayed_chain(chains, features)
    if index is None:
        return None
    positions, tokens = features[index]
    chain = chains[index][positions]
    return _build_trace(chain, chain.coords[:, 1], tokens)


def build_reconstruction_figure(chain: Chain, decoded_ca: NDArray[Any]) -> dict[str, Any]:
    """Return the trace of `chain` with `decoded_ca`, `[residue_count, 3]`, superimposed on it."""
    ca = chain.coords[:, 1]
    return _build_trace(chain, ca) | {"rebuilt": _round_coordinates(superimpose_points(decoded_ca, ca))}


def build_conformers_figure(
    chains: Sequence[Chain], features: Sequence[Features], tm_scores: NDArray[np.float64]
) -> dict[str, Any] | None:
    """Return the pair of median TM-score, superimposed on identical residues. Pair i is chains 2i and 2i + 1."""
    indices = np.flatnonzero(np.isfinite(tm_scores))
    if len(indices) == 0:
        return None
    pair_index = indices[np.argsort(tm_scores[indices], kind="stable")[len(indices) // 2]]
    first_features, second_features = features[2 * pair_index : 2 * pair_index + 2]
    if len(first_features.positions) == 0 or len(second_features.positions) == 0:
        return None
    first = chains[2 * pair_index][first_features.positions]
    second = chains[2 * pair_index + 1][second_features.positions]
    matches = np.array(_match_identical_residues(first.sequence, second.sequence))
    if len(matches) < _MIN_MATCHED_RESIDUE_COUNT:
        return None
    transform = fit_rigid_transform(second.coords[matches[:, 1], 1], first.coords[matches[:, 0], 1])
    return {
        "first": _build_trace(first, first.coords[:, 1], first_features.values),
        "second": _build_trace(second, transform.apply(second.coords[:, 1]), second_features.values),
        "matched": matches.tolist(),
        "tm_score": float(tm_scores[pair_index]),
    }


def build_fragments_figure(chains: Sequence[Chain], features: Sequence[Features]) -> dict[str, Any] | None:
    """Return codes from the more frequent half, each with a random sample of the fragments centered on it."""
    centers_by_code = _find_fragment_centers(chains, features)
    codes = [code for code, centers in centers_by_code.items() if len(centers) >= _MIN_FRAGMENT_COUNT]
    if not codes:
        return None
    codes.sort(key=lambda code: -len(centers_by_code[code]))
    generator = np.random.default_rng(0)
    fragment_clusters = []
    for rank in np.unique(np.linspace(0, len(codes) // 2, _MAX_CODE_COUNT).astype(int)):
        centers = centers_by_code[codes[rank]]
        sample = [centers[index] for index in generator.permutation(len(centers))[:_MAX_FRAGMENT_COUNT]]
        traces = [
            chain.coords[center - _FRAGMENT_RADIUS : center + _FRAGMENT_RADIUS + 1, 1] for chain, center in sample
        ]
        reference = traces[0] - traces[0].mean(0)
        labels = [f"{chain.label} {_format_residue_labels(chain)[center]}" for chain, center in sample]
        coordinates = [_round_coordinates(superimpose_points(trace, reference)) for trace in traces]
        fragment_clusters.append({"code": codes[rank], "centres": labels, "ca": coordinates})
    return {"bundles": fragment_clusters}


def _match_identical_residues(first: str, second: str) -> list[list[int]]:
    """Return the index pairs of aligned identical residues; none if the sequences are too long to align."""
    if len(first) * len(second) > MAX_ALIGNMENT_CELL_COUNT:
        return []
    index_pairs, _ = align_sequences(first, second)
    return [pair for pair in index_pairs.tolist() if first[pair[0]] == second[pair[1]]]


def _find_fragment_centers(chains: Sequence[Chain], features: Sequence[Features]) -> dict[int, list[tuple[Chain, int]]]:
    """Return, for each code, the chain and index of the residues whose fragment has no chain break."""
    centers_by_code = defaultdict(list)
    for chain, (positions, tokens) in zip(chains, features, strict=True):
        is_break = np.linalg.norm(np.diff(chain.coords[:, 1], axis=0), axis=1) > MAX_CA_DISTANCE
        segment_indices = [0, *np.cumsum(is_break).tolist()]
        for position, code in zip(positions.tolist(), get_first_level(tokens).tolist(), strict=True):
            start = position - _FRAGMENT_RADIUS
            end = position + _FRAGMENT_RADIUS
            if start >= 0 and end < len(chain) and segment_indices[start] == segment_indices[end]:
                centers_by_code[code].append((chain, position))
    return centers_by_code


def _build_trace(chain: Chain, ca: NDArray[Any], tokens: NDArray[Any] | None = None) -> dict[str, Any]:
    trace = {"name": chain.label, "residues": _format_residue_labels(chain), "ca": _round_coordinates(ca)}
    if tokens is not None:
        trace["tokens"] = get_first_level(tokens).tolist()
    return trace


def _format_residue_labels(chain: Chain) -> list[str]:
    residues = zip(chain.residue_names.tolist(), chain.residue_ids(), strict=True)
    return [f"{name} {number}{insertion_code}" for name, (number, insertion_code) in residues]


def _round_coordinates(coordinates: NDArray[Any]) -> Any:
    return coordinates.astype(float).round(2).tolist()
