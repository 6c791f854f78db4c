"""Fitted functions from the measurements of a pair of chains to its ranking score and its p-value."""

from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aminoaseed.search.kernels.prefilter import compute_prefilter_scores
from aminoaseed.search.kernels.profiles import QueryProfile
from aminoaseed.search.kernels.reranking import MEASUREMENT_NAMES
from aminoaseed.utils.versioned_json import JsonFormat

CALIBRATION_FILE = "search.json"
DOMAIN_LENGTH = 400
"""A longer chain is scored as a chain of this length, and such a target counts as several for the p-value."""
_CALIBRATION_FORMAT = JsonFormat("a search calibration", version=1, name="aminoaseed-search-calibration")
_MEASUREMENT_OFFSET = 5
_LENGTH_OFFSET = 20
_DECOY_LENGTH_EXPONENT = 0.25
_DECOY_QUANTILES = np.linspace(0.88, 0.97, 10)
"""High enough to reflect motifs that recur in many folds, and low enough to exclude a query's own fold."""
QUERY_FEATURE_COUNT = 3
"""The number of last columns of `compute_log_features`, which do not depend on the target."""


class QueryStatistics(NamedTuple):
    """Hold a query's residue count and its typical high prefilter score against unrelated chains."""

    length: int
    background_score: float


def compute_query_statistics(profile: QueryProfile, decoys: list[NDArray[np.uint16]]) -> QueryStatistics:
    """Score `profile` against `decoys`, which are the first-level tokens of chains from many folds."""
    lengths = np.array([len(tokens) for tokens in decoys])
    scores = compute_prefilter_scores(profile, np.concatenate(decoys), np.append(0, lengths.cumsum()))[:, 0]
    normalized_scores = (scores + _MEASUREMENT_OFFSET) / (lengths + _LENGTH_OFFSET) ** _DECOY_LENGTH_EXPONENT
    return QueryStatistics(len(profile.offsets), float(np.quantile(normalized_scores, _DECOY_QUANTILES).mean()))


@dataclass(frozen=True)
class ScoreModel:
    """Score a pair by a product of powers of its measurements and lengths, and give the score's p-value.

    Attributes:
        exponents: One for each column of `compute_log_features`.
        knot_scores: Increasing scores.
        knot_log_p_values: For each, the logarithm of the fraction of unrelated pairs that score higher. It is
            interpolated linearly, and the last slope continues.
    """

    exponents: list[float]
    knot_scores: list[float]
    knot_log_p_values: list[float]

    def compute_scores(self, log_features: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the `[pair_count]` scores of `log_features` from `compute_log_features`."""
        # A matrix product would round differently for each number of rows.
        return np.asarray(np.exp((log_features * self.exponents).sum(1)))

    def score_pairs(
        self, measurements: NDArray[np.float32], query: QueryStatistics, target_lengths: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the scores and p-values, each `[pair_count]`, for the arguments of `compute_log_features`.

        A p-value decreases strictly with the score, so that both give one ranking.
        """
        scores = self.compute_scores(compute_log_features(measurements, query, target_lengths))
        tail_slope = np.diff(self.knot_log_p_values)[-1] / np.diff(self.knot_scores)[-1]
        # A long target's further chances of a random match lower its score. A long query's are in its background.
        scores = np.maximum(scores + np.log(count_domains(target_lengths)) / tail_slope, 0)
        log_p_values = np.interp(scores, self.knot_scores, self.knot_log_p_values)
        log_p_values += tail_slope * np.maximum(scores - self.knot_scores[-1], 0)
        return scores, np.exp(log_p_values)


@dataclass(frozen=True)
class Calibration:
    """Hold the two score models, and the decoys of `compute_query_statistics`, for the weights `tokenizer_id`."""

    tokenizer_id: str
    prefilter: ScoreModel
    ranking: ScoreModel
    decoys: list[NDArray[np.uint16]]

    def write(self, directory: Path) -> None:
        """Write the calibration into the export `directory` of its tokenizer."""
        decoys = [b64encode(tokens.astype("<u2").tobytes()).decode() for tokens in self.decoys]
        _CALIBRATION_FORMAT.write(directory / CALIBRATION_FILE, asdict(self) | {"decoys": decoys})


def read_calibration(directory: Path) -> Calibration:
    """Read the calibration in the export `directory`."""
    with _CALIBRATION_FORMAT.parse(directory / CALIBRATION_FILE) as content:
        prefilter = _parse_score_model(content["prefilter"], 1)
        ranking = _parse_score_model(content["ranking"], len(MEASUREMENT_NAMES))
        decoys = [np.frombuffer(b64decode(text), "<u2") for text in content["decoys"]]
        return Calibration(str(content["tokenizer_id"]), prefilter, ranking, decoys)


def count_domains(lengths: ArrayLike) -> NDArray[np.float64]:
    """Return the number of independent chances of a random match that chains of `lengths` have."""
    return np.asarray(np.maximum(np.divide(lengths, DOMAIN_LENGTH), 1))


def compute_log_features(
    measurements: NDArray[np.float32], query: QueryStatistics, target_lengths: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return the logarithms of the factors of a score.

    Args:
        measurements: `[pair_count, measurement_count]` non-negative values.
        query: The statistics of the query.
        target_lengths: `[pair_count]` residue counts.

    Returns:
        `[pair_count, measurement_count + 4]`: the measurements, the target's length, the query's length and
        background score, and a constant 1.
    """
    factors = np.full((len(measurements), measurements.shape[1] + 1 + QUERY_FEATURE_COUNT), np.e)
    factors[:, :-4] = measurements + _MEASUREMENT_OFFSET
    factors[:, -4] = np.minimum(target_lengths, DOMAIN_LENGTH) + _LENGTH_OFFSET
    factors[:, -3] = min(query.length, DOMAIN_LENGTH) + _LENGTH_OFFSET
    factors[:, -2] = query.background_score
    return np.log(factors)


def _parse_score_model(content: dict[str, Any], measurement_count: int) -> ScoreModel:
    model = ScoreModel(**{key: [float(value) for value in values] for key, values in content.items()})
    knot_count = len(model.knot_scores)
    feature_count = measurement_count + 1 + QUERY_FEATURE_COUNT
    if len(model.exponents) != feature_count or len(model.knot_log_p_values) != knot_count or knot_count < 2:
        raise ValueError("a list has an unexpected length")
    return model
