"""Compiled superposition and distance-matrix scores of aligned CA atoms.

`points` is a C-contiguous float32 array `[POINT_ROW_COUNT, >= pair_count]`. Rows 0 to 2 hold x, y and z of the aligned
query atoms, rows 3 to 5 those of their target atoms, and the other rows are workspace. A `transform` is a float64 array
`[3, 4]`: the rotation and, in the last column, the translation that move the target onto the query.
"""

import numpy as np
from numpy.typing import NDArray

from aminoaseed.search.kernels.simd import compile_kernel

POINT_ROW_COUNT = 9
LDDT_RADIUS = 15.0
_WEIGHTS, _ELASTIC_SCORES, _LDDT_SUMS = 6, 7, 8
_SQUARING_COUNT = 12
_MIN_FRAGMENT_LENGTH = 4

type Points = NDArray[np.float32]
type Transform = NDArray[np.float64]


@compile_kernel
def gather_points(
    query_ca: NDArray[np.float32], target_ca: NDArray[np.float32], pairs: NDArray[np.int32], points: Points
) -> None:
    """Copy the atoms of `pairs` `[pair_count, 2]` from `query_ca` and `target_ca`, each `[3, length]`, to `points`."""
    for axis in range(3):
        for index in range(len(pairs)):
            points[axis, index] = query_ca[axis, pairs[index, 0]]
            points[3 + axis, index] = target_ca[axis, pairs[index, 1]]


@compile_kernel
def compute_tm_scale(length: int) -> float:
    """Return the TM-score's distance scale d0 in Å for the normalization `length`."""
    return max(0.5, 1.24 * max(length - 15.0, 0.0) ** (1 / 3) - 1.8)


@compile_kernel
def _find_rotation(
    xx: float, xy: float, xz: float, yx: float, yy: float, yz: float, zx: float, zy: float, zz: float
) -> tuple[float, float, float, float]:
    """Return the unit quaternion of the best rotation for a covariance matrix (Horn, 1987).

    It is the dominant eigenvector of a symmetric 4 x 4 matrix with rows (a b c d), (b e f g), (c f h i) and (d g i j).
    Repeated squaring finds it, also where eigenvalues coincide, as they do for collinear atoms.
    """
    shift = np.sqrt(xx * xx + xy * xy + xz * xz + yx * yx + yy * yy + yz * yz + zx * zx + zy * zy + zz * zz) + 1e-9
    a, b, c, d = shift + xx + yy + zz, yz - zy, zx - xz, xy - yx
    e, f, g = shift + xx - yy - zz, xy + yx, zx + xz
    h, i, j = shift - xx + yy - zz, yz + zy, shift - xx - yy + zz
    for _ in range(_SQUARING_COUNT):
        scale = 1 / (a + e + h + j) ** 2
        a, b, c, d, e, f, g, h, i, j = (
            scale * (a * a + b * b + c * c + d * d),
            scale * (a * b + b * e + c * f + d * g),
            scale * (a * c + b * f + c * h + d * i),
            scale * (a * d + b * g + c * i + d * j),
            scale * (b * b + e * e + f * f + g * g),
            scale * (b * c + e * f + f * h + g * i),
            scale * (b * d + e * g + f * i + g * j),
            scale * (c * c + f * f + h * h + i * i),
            scale * (c * d + f * g + h * i + i * j),
            scale * (d * d + g * g + i * i + j * j),
        )
    largest = max(a, e, h, j)
    if largest == a:
        w, x, y, z = a, b, c, d
    elif largest == e:
        w, x, y, z = b, e, f, g
    elif largest == h:
        w, x, y, z = c, f, h, i
    else:
        w, x, y, z = d, g, i, j
    norm = np.sqrt(w * w + x * x + y * y + z * z)
    return w / norm, x / norm, y / norm, z / norm


@compile_kernel
def _fit_weighted_transform(points: Points, pair_count: int, transform: Transform) -> None:
    """Write the transform with the least weighted sum of squared distances."""
    total = qx = qy = qz = tx = ty = tz = np.float32(0)
    for index in range(pair_count):
        weight = points[_WEIGHTS, index]
        total += weight
        qx += weight * points[0, index]
        qy += weight * points[1, index]
        qz += weight * points[2, index]
        tx += weight * points[3, index]
        ty += weight * points[4, index]
        tz += weight * points[5, index]
    qx, qy, qz, tx, ty, tz = qx / total, qy / total, qz / total, tx / total, ty / total, tz / total
    xx = xy = xz = yx = yy = yz = zx = zy = zz = np.float32(0)
    for index in range(pair_count):
        weight = points[_WEIGHTS, index]
        ax, ay, az = points[3, index] - tx, points[4, index] - ty, points[5, index] - tz
        bx, by, bz = (
            weight * (points[0, index] - qx),
            weight * (points[1, index] - qy),
            weight * (points[2, index] - qz),
        )
        xx, xy, xz = xx + ax * bx, xy + ax * by, xz + ax * bz
        yx, yy, yz = yx + ay * bx, yy + ay * by, yz + ay * bz
        zx, zy, zz = zx + az * bx, zy + az * by, zz + az * bz
    w, x, y, z = _find_rotation(xx, xy, xz, yx, yy, yz, zx, zy, zz)
    rotation = (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )
    for axis, query_center in enumerate((qx, qy, qz)):
        first, second, third = rotation[axis]
        transform[axis, 0], transform[axis, 1], transform[axis, 2] = first, second, third
        transform[axis, 3] = query_center - first * tx - second * ty - third * tz


@compile_kernel
def transform_coordinate(transform: Transform, axis: int, x: np.float32, y: np.float32, z: np.float32) -> np.float32:
    """Return coordinate `axis` of the point (`x`, `y`, `z`) after `transform`."""
    rotated = (
        np.float32(transform[axis, 0]) * x + np.float32(transform[axis, 1]) * y + np.float32(transform[axis, 2]) * z
    )
    return rotated + np.float32(transform[axis, 3])


@compile_kernel
def _update_weights(points: Points, pair_count: int, transform: Transform, scale: float) -> tuple[float, float]:
    """Set the weights with which the next fit raises the TM sum. Return the TM sum and the sum of squared distances."""
    squared_scale = np.float32(scale * scale)
    tm_sum = squared_sum = np.float32(0)
    for index in range(pair_count):
        x, y, z = points[3, index], points[4, index], points[5, index]
        dx = transform_coordinate(transform, np.int64(0), x, y, z) - points[0, index]
        dy = transform_coordinate(transform, np.int64(1), x, y, z) - points[1, index]
        dz = transform_coordinate(transform, np.int64(2), x, y, z) - points[2, index]
        squared_distance = dx * dx + dy * dy + dz * dz
        similarity = squared_scale / (squared_scale + squared_distance)
        points[_WEIGHTS, index] = similarity * similarity
        tm_sum += similarity
        squared_sum += squared_distance
    return np.float64(tm_sum), np.float64(squared_sum)


@compile_kernel
def _fit_fragment(points: Points, pair_count: int, start: int, stop: int, transform: Transform) -> None:
    for index in range(pair_count):
        points[_WEIGHTS, index] = start <= index < stop
    _fit_weighted_transform(points, pair_count, transform)


@compile_kernel
def compute_rmsd(points: Points, pair_count: int, transform: Transform) -> float:
    """Return the least RMSD in Å of the first `pair_count` pairs of `points`, and write its `transform`."""
    _fit_fragment(points, pair_count, np.int64(0), pair_count, transform)
    return float(np.sqrt(_update_weights(points, pair_count, transform, 1.0)[1] / pair_count))


@compile_kernel
def refine_transform(
    points: Points, pair_count: int, scale: float, iteration_count: int, transform: Transform
) -> float:
    """Improve `transform` by `iteration_count` reweighted fits, and return its TM sum at the distance `scale`."""
    for _ in range(iteration_count):
        _update_weights(points, pair_count, transform, scale)
        _fit_weighted_transform(points, pair_count, transform)
    return _update_weights(points, pair_count, transform, scale)[0]


@compile_kernel
def maximize_tm_sum(
    points: Points, pair_count: int, scale: float, depth: int, iteration_count: int, transform: Transform
) -> float:
    """Search for the transform with the largest sum of `1 / (1 + (distance / scale) ** 2)` over the pairs.

    Args:
        points: The aligned atoms.
        pair_count: The number of pairs, at least 1.
        scale: The distance scale in Å.
        depth: The search starts from each of 1, 2, 4, ... `2 ** (depth - 1)` equal fragments of the alignment.
        iteration_count: The number of reweighted fits from each start. The best start gets twice as many more.
        transform: Receives the best transform.

    Returns:
        The sum, which is the TM-score times its normalization length.
    """
    best_sum = -1.0
    candidate = np.empty((3, 4))
    for level in range(depth):
        fragment_count = 1 << level
        if level > 0 and pair_count < _MIN_FRAGMENT_LENGTH * fragment_count:
            break
        for fragment in range(fragment_count):
            start = fragment * pair_count // fragment_count
            stop = (fragment + 1) * pair_count // fragment_count
            _fit_fragment(points, pair_count, start, stop, candidate)
            tm_sum = refine_transform(points, pair_count, scale, iteration_count, candidate)
            if tm_sum > best_sum:
                best_sum = tm_sum
                for index in range(transform.size):
                    transform.flat[index] = candidate.flat[index]
    return refine_transform(points, pair_count, scale, 2 * iteration_count, transform)


@compile_kernel
def compare_distances(points: Points, pair_count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Compare the distances between aligned query atoms with those between their target atoms.

    Returns:
        Two views of `points`, each `[pair_count]`, with sums over all other pairs. The first is the elastic score of
        Dali (Holm and Sander, 1993), with a rational envelope. The second is the numerator of lDDT: over the query
        distances below `LDDT_RADIUS`, the fraction of the tolerances 0.5, 1, 2 and 4 Å that each one meets.
    """
    one, zero, quarter = np.float32(1), np.float32(0), np.float32(0.25)
    for first in range(pair_count):
        qx, qy, qz = points[0, first], points[1, first], points[2, first]
        tx, ty, tz = points[3, first], points[4, first], points[5, first]
        elastic_sum = lddt_sum = zero
        for other in range(pair_count):
            ax, ay, az = points[0, other] - qx, points[1, other] - qy, points[2, other] - qz
            bx, by, bz = points[3, other] - tx, points[4, other] - ty, points[5, other] - tz
            query_distance = np.sqrt(ax * ax + ay * ay + az * az)
            target_distance = np.sqrt(bx * bx + by * by + bz * bz)
            error = abs(query_distance - target_distance)
            mean = np.float32(0.5) * (query_distance + target_distance) + np.float32(1e-3)
            decay = one + mean * mean * np.float32(1 / 1600)
            decay *= decay
            elastic_sum += (np.float32(0.2) * mean - error) / (mean * decay * decay)
            met = quarter if error < np.float32(4) else zero
            met += quarter if error < np.float32(2) else zero
            met += quarter if error < one else zero
            met += quarter if error < np.float32(0.5) else zero
            lddt_sum += met if query_distance < np.float32(LDDT_RADIUS) else zero
        points[_ELASTIC_SCORES, first] = elastic_sum
        points[_LDDT_SUMS, first] = lddt_sum - one
    return points[_ELASTIC_SCORES, :pair_count], points[_LDDT_SUMS, :pair_count]
