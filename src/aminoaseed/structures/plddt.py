"""pLDDT, the confidence that structure predictors write in the B-factor column."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import BFactorType, Chain
from aminoaseed.utils.errors import InputError

_MIN_TREND_LENGTH = 30
_MIN_CONFIDENT_PLDDT = 50

logger = logging.getLogger(__name__)


def convert_to_percent(threshold: float) -> float:
    """Convert a pLDDT `threshold` from 0 to 1, or from 0 to 100, to the latter scale."""
    if not 0 <= threshold <= 100:
        raise InputError(f"a pLDDT is from 0 to 100, or from 0 to 1, not {threshold:g}")
    return 100 * threshold if threshold <= 1 else threshold


def compute_plddt_columns(chain: Chain, threshold: float | None) -> dict[str, Any]:
    """Return the token file columns `plddt`, from 0 to 100, and `low_confidence` if `threshold` is not None.

    Each value has the shape `[len(chain)]`. If the B-factors of `chain` are not pLDDT, it is None and the reason is
    logged.
    """
    plddt = None
    values = chain.b_factors.astype(float)
    if reason := _explain_missing_plddt(chain, values):
        logger.warning("Warning: %s has no pLDDT: %s.", chain.label, reason)
    else:
        scale = 100 if values.max() <= 1 else 1
        # Without rounding, 0.7 in float32 would be below a threshold of 70.
        plddt = (values * scale).round(3)
    if threshold is None:
        return {"plddt": plddt}
    is_low = None if plddt is None else plddt < round(convert_to_percent(threshold), 3)
    return {"plddt": plddt, "low_confidence": is_low}


def _explain_missing_plddt(chain: Chain, values: NDArray[np.float64]) -> str | None:
    if chain.b_factor_type is BFactorType.EXPERIMENTAL:
        return "its file comes from an experiment or a simulation, not from a predictor"
    if not (values.min() >= 0 and 0 < values.max() <= 100):
        return "its B-factors are all 0, or not all from 0 to 100"
    if chain.b_factor_type is BFactorType.PLDDT or values.max() <= 1:
        return None

    # Without a header, the values decide: toward the surface, B-factors rise and pLDDT falls.
    trend = _correlate_with_exposure(chain, values)
    is_confident = np.median(values) > _MIN_CONFIDENT_PLDDT
    if len(chain) > 1 and np.ptp(values) == 0 and not is_confident:
        return f"its B-factors are all {values[0]:g}, which is a placeholder"
    if chain.b_factor_type is BFactorType.UNKNOWN_PER_ATOM:
        is_plddt = is_confident and trend < -0.2
    else:
        # Crystallographers rarely refine one value for each residue, but most predictors write one.
        is_plddt = trend < (0.5 if is_confident else 0.3)
    return None if is_plddt else "its file names no predictor, and its values vary like experimental B-factors"


def _correlate_with_exposure(chain: Chain, values: NDArray[np.float64]) -> float:
    """Return the correlation of `values` with the distance of each CA from the centroid, or 0 if it is unreliable."""
    ca = chain.coords[:, 1]
    distances = np.linalg.norm(ca - ca.mean(axis=0), axis=1)
    if len(chain) < _MIN_TREND_LENGTH or np.ptp(values) == 0:
        return 0.0
    return float(np.corrcoef(distances, values)[0, 1])
