import math

import pytest

from aminoaseed.metrics.definitions import get_metric_definition
from aminoaseed.report.components.tables import PairedTest
from aminoaseed.report.verdicts import describe_lead

SIGNIFICANT = PairedTest(0.01, 0.04, True)
NOT_SIGNIFICANT = PairedTest(-0.01, 0.3, False)


@pytest.mark.parametrize(
    ("values", "tests", "expected"),
    [
        (
            {"b": 0.725, "a": 0.75, "c": math.nan},
            {"b": SIGNIFICANT},
            "a leads with 75.0%, 2.5 points better than b; the lead is significant (95% interval 1.0 to 4.0).",
        ),
        (
            {"a": 0.75, "b": 0.725, "position": 0.6},
            {"b": SIGNIFICANT, "position": NOT_SIGNIFICANT},
            "a (75.0%) is tied with the control position (60.0%); its lead of 15.0 points is not significant.",
        ),
        ({"a": 1.0, "b": 1.0}, {}, "a (100.0%) is tied with b (100.0%); their scores are equal."),
        (
            dict.fromkeys("abcde", 0.5),
            {},
            "a (50.0%) is tied with b (50.0%), c (50.0%) and 2 others; their scores are equal.",
        ),
        (
            {"a": 0.75, "b": 0.5},
            {},
            "a leads with 75.0%, 25.0 points better than b; "
            "no paired test exists, so it is unknown whether the lead is significant.",
        ),
        (
            {"a": 1.0, "b": 1.0, "c": 0.9},
            {"c": NOT_SIGNIFICANT},
            "a (100.0%) is tied with b (100.0%) and c (90.0%); its leads of up to 10.0 points are not significant.",
        ),
        ({"a": 0.75, "b": math.nan}, {}, "only a has a score, 75.0%."),
        ({"a": math.nan}, {}, "no score is defined."),
    ],
)
def test_describe_lead(values, tests, expected):
    metric = get_metric_definition("auroc")
    assert describe_lead(metric, values, lambda _, other: tests.get(other), controls=["position"]) == expected


def test_lowest_rmsd_leads():
    test = PairedTest(-1.75, -1.25, True)
    sentence = describe_lead(get_metric_definition("rmsd"), {"a": 2.0, "b": 0.5}, lambda *_: test)
    assert sentence == "b leads with 0.50 Å, 1.50 Å better than a; the lead is significant (95% interval 1.25 to 1.75)."
