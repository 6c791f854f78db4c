import math

import numpy as np
import pytest

from aminoaseed.metrics.bootstrap import Score
from aminoaseed.metrics.definitions import METRIC_DEFINITIONS, Direction, get_metric_definition


def test_interval_of_unlisted_metric_is_not_clipped():
    score = Score("task", "test", "my_distance", 5.0, np.linspace(-15, 25, 41))
    assert score.compute_interval() == pytest.approx((-14, 24))
    assert get_metric_definition("my_distance").direction == Direction.NONE


def test_title_determines_unit():
    units = {}
    for definition in METRIC_DEFINITIONS.values():
        assert units.setdefault(definition.title, definition.unit) == definition.unit


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("auroc", 0.7534, "75.3"),
        ("bench/epitope/test/auroc", 0.5, "50.0"),
        ("validation/rmsd", 1.234, "1.23"),
        ("rmsd", math.nan, "undefined"),
    ],
)
def test_format_value_converts_to_displayed_unit(name, value, expected):
    assert get_metric_definition(name).format_value(value) == expected
