"""Least-squares superposition (Kabsch) of NumPy arrays or torch tensors. This module does not import torch."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from aminoaseed.structures.chain import Chain


@dataclass(frozen=True)
class RigidTransform:
    """Map a point `x` to `rotation @ x + translation`.

    Attributes:
        rotation: `[*batch, 3, 3]`, with determinant 1.
        translation: `[*batch, 3]`.
    """

    rotation: Any
    translation: Any

    def apply(self, points: Any) -> Any:
        """Transform `points` of shape `[*batch, point_count, 3]`. Without batch dimensions, any `[..., 3]` works."""
        rotation, translation = self.rotation, self.translation
        if rotation.ndim > 2:
            rotation, translation = rotation[..., None, :, :], translation[..., None, :]
        # An elementwise product, because autocast would run a matrix product in half precision.
        return (rotation * points[..., None, :]).sum(-1) + translation


def fit_rigid_transform(mobile: Any, target: Any, weights: Any = None) -> RigidTransform:
    """Find the rotation and translation that minimize the RMSD from `mobile` to `target`. Reflections are excluded.

    Tensors keep their device and dtype, and pass gradients. NumPy arrays are processed in float64.

    Args:
        mobile: `[*batch, point_count, 3]`.
        target: `[*batch, point_count, 3]`. Batch dimensions broadcast against those of `mobile`.
        weights: `[*batch, point_count]`, such as a padding mask. By default all points have weight 1.

    Returns:
        The transform. Its translation is NaN where a point is not finite.
    """
    backend: Any = sys.modules["torch"] if _is_tensor(mobile) else np
    if backend is np:
        mobile, target = _convert_to_float64(mobile), _convert_to_float64(target)
    weights = backend.ones_like(mobile[..., :1]) if weights is None else weights[..., None]
    weights = weights / weights.sum(-2)[..., None]
    mobile_center = (weights * mobile).sum(-2)
    target_center = (weights * target).sum(-2)
    centered_mobile = mobile - mobile_center[..., None, :]
    centered_target = target - target_center[..., None, :]
    covariance = ((weights * centered_target)[..., :, None] * centered_mobile[..., None, :]).sum(-3)

    left, _, right = backend.linalg.svd(backend.nan_to_num(covariance, posinf=0.0, neginf=0.0))
    handedness = backend.sign(backend.linalg.det(left) * backend.linalg.det(right))
    unit = backend.ones_like(handedness)
    left = left * backend.stack([unit, unit, handedness], -1)[..., None, :]
    rotation = (left[..., :, :, None] * right[..., None, :, :]).sum(-2)
    translation = target_center - (rotation * mobile_center[..., None, :]).sum(-1)
    return RigidTransform(rotation, translation)


def superimpose_points(mobile: Any, target: Any, weights: Any = None) -> Any:
    """Return `mobile` after its best fit to `target`. The arguments are those of `fit_rigid_transform`."""
    return fit_rigid_transform(mobile, target, weights).apply(mobile)


def superimpose_chain(mobile: Chain, target: Chain) -> Chain:
    """Return `mobile` after the best fit of its CA atoms to those of `target`, a chain of the same length."""
    transform = fit_rigid_transform(mobile.coords[:, 1], target.coords[:, 1])
    return mobile.replace(coords=transform.apply(mobile.coords), cb=transform.apply(mobile.cb), check_geometry=False)


def compute_superposed_rmsd(first: Any, second: Any) -> float:
    """Compute the RMSD of two `[point_count, 3]` arrays or tensors after superposition, in float64 on the CPU.

    Returns:
        The RMSD, or NaN if a point is not finite.
    """
    first, second = _convert_to_float64(first), _convert_to_float64(second)
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return float("nan")
    residuals = superimpose_points(first, second) - second
    return float(np.sqrt(np.square(residuals).sum(-1).mean()))


def _is_tensor(points: Any) -> bool:
    return "torch" in sys.modules and isinstance(points, sys.modules["torch"].Tensor)


def _convert_to_float64(points: Any) -> Any:
    if _is_tensor(points):
        return points.detach().cpu().double().numpy()
    return np.asarray(points, dtype=np.float64)
