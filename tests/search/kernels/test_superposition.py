import numpy as np
import pytest
from biotite.structure import rmsd, superimpose

from aminoaseed.search.kernels.superposition import POINT_ROW_COUNT, compute_rmsd

RANDOM = np.random.default_rng(0)
CLOUD = 10 * RANDOM.normal(size=(50, 3))
LINE = np.outer(np.arange(6), [3.8, 0, 0])


@pytest.mark.parametrize(
    ("query", "target"),
    [
        (CLOUD, CLOUD * [-1, -1, 1] + 500),
        (CLOUD, CLOUD * [-1, 1, 1]),
        (CLOUD, CLOUD[::-1]),
        (LINE, LINE[:, ::-1]),
        (CLOUD[:1], CLOUD[1:2]),
    ],
    ids=["half turn", "mirror image", "unrelated", "collinear", "one atom"],
)
def test_rmsd_matches_biotite(query, target):
    points = np.zeros((POINT_ROW_COUNT, len(query)), np.float32)
    points[:6] = np.hstack([query, target]).T
    transform = np.empty((3, 4))
    expected = rmsd(query, superimpose(query, target).apply(target))
    assert compute_rmsd(points, len(query), transform) == pytest.approx(expected, abs=1e-3)
    assert np.linalg.det(transform[:, :3]) == pytest.approx(1)
    assert rmsd(query, target @ transform[:, :3].T + transform[:, 3]) == pytest.approx(expected, abs=1e-3)
