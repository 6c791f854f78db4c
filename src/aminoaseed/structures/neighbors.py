"""Nearest neighbors of each residue by CA distance."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree


def find_nearest_residues(ca: NDArray[np.float32], count: int) -> NDArray[np.int64]:
    """Find the `count` nearest residues of each of `ca`, a `[residues, 3]` array, with a k-d tree.

    Returns:
        `[residues, count]` indices by increasing distance, starting with the residue itself and padded with -1.
    """
    length = len(ca)
    nearest = KDTree(ca).query(ca, k=count)[1].reshape(length, count)
    # Among residues with equal coordinates, the tree may not list the query first.
    for row in np.flatnonzero(nearest[:, 0] != np.arange(length)):
        nearest[row] = [row, *nearest[row][nearest[row] != row][: count - 1]]
    return np.where(nearest < length, nearest, -1)
