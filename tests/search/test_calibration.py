import numpy as np
import pytest

from aminoaseed.search.calibration import QueryStatistics, ScoreModel, read_calibration
from aminoaseed.search.model import find_export_directory


def test_p_value_is_interpolated_extrapolated_and_scaled_by_length():
    model = ScoreModel([1, 0, 0, -1, 0], [0, 10, 20], [0, -1, -5])
    measurements = np.array([[5], [25], [55], [55]], np.float32)
    _, p_values = model.score_pairs(measurements, QueryStatistics(1200, 2), np.array([100, 400, 100, 800]))
    assert p_values == pytest.approx(np.exp([-0.5, -3, -9, -9]) * [1, 1, 1, 2])


def test_shipped_p_values_decrease_with_every_measurement():
    calibration = read_calibration(find_export_directory("search"))
    for model in (calibration.prefilter, calibration.ranking):
        assert min(model.exponents[:-4]) >= 0
        assert (np.diff(model.knot_scores) > 0).all()
        assert (np.diff(model.knot_log_p_values) < 0).all()
