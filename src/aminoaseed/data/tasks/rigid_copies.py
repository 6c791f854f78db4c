"""Find chains that are copies of each other up to a rotation and a translation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain

MAX_DISTANCE_ERROR = 0.05
"""In Å. Rounding moved coordinates to 0.01 Å changes a distance by less."""

_ANCHOR_COUNT = 4


def find_rigid_copy(chains: Sequence[Chain], splits: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of two chains in different splits that are rigid copies, or None if there are none.

    Copies have the same sequence, and their CA-to-anchor distances agree within `MAX_DISTANCE_ERROR`.

    Args:
        chains: The chains of a task.
        splits: The split of each chain.
    """
    indices_by_sequence: dict[str, dict[str, list[int]]] = {}
    for index, (chain, split) in enumerate(zip(chains, splits, strict=True)):
        indices_by_sequence.setdefault(chain.sequence, {}).setdefault(split, []).append(index)

    for indices_by_split in indices_by_sequence.values():
        previous_indices, *other_splits = indices_by_split.values()
        for indices in other_splits:
            copy = _find_copy_between(chains, previous_indices, indices)
            if copy is not None:
                return copy
            previous_indices = previous_indices + indices
    return None


def _find_copy_between(
    chains: Sequence[Chain], reference_indices: list[int], query_indices: list[int]
) -> tuple[int, int] | None:
    from scipy.spatial import KDTree

    tree = KDTree([_compute_anchor_distances(chains[index]) for index in reference_indices])
    queries = [_compute_anchor_distances(chains[index]) for index in query_indices]
    errors, nearest = tree.query(queries, p=np.inf, distance_upper_bound=MAX_DISTANCE_ERROR)
    best = int(np.argmin(errors))
    if np.isinf(errors[best]):
        return None
    return reference_indices[nearest[best]], query_indices[best]


def _compute_anchor_distances(chain: Chain) -> NDArray[np.float64]:
    """Return `[4 * residue_count]`: the distance of each CA from four CA atoms spread along the chain."""
    ca = chain.coords[:, 1].astype(np.float64)
    anchors = ca[np.linspace(0, len(ca) - 1, _ANCHOR_COUNT).astype(int)]
    return np.linalg.norm(ca[:, None] - anchors, axis=-1).ravel()
