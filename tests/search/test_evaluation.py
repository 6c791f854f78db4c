import numpy as np
import pytest

from aminoaseed import InputError
from aminoaseed.search.evaluation import LabelHierarchy

LABELS = ["a.1.1.1", "a.1.1.1", "a.1.1.10", "a.1.1.2", "a.1.2.1", "a.11.1.1", "b.1.1.1"]


def test_relatives_are_counted_on_their_finest_shared_level():
    hierarchy = LabelHierarchy(LABELS)
    assert hierarchy.compute_relations(0).tolist() == [-1, 0, 1, 1, 2, 3, 3]
    assert hierarchy.relative_counts[[0, 2, 5]].tolist() == [[1, 2, 1], [0, 3, 1], [0, 0, 0]]
    assert hierarchy.select_queries(np.ones(7, bool)).tolist() == [0, 1]
    assert hierarchy.select_queries(np.arange(7) >= 5).tolist() == []


def test_relative_that_ties_with_a_false_positive_is_not_found():
    scores = np.array([9, 8, 7, 5, 4, 5, 1.0])
    assert LabelHierarchy(LABELS).count_true_positives(0, np.arange(7), scores).tolist() == [1, 1, 0]


def test_labels_of_different_depth_are_rejected():
    with pytest.raises(InputError, match=r"'a\.1' must have 4"):
        LabelHierarchy([*LABELS, "a.1"])
