from math import nan
from pathlib import Path

import numpy as np
import pytest

from aminoaseed import InputError
from aminoaseed.data.tasks.labels import parse_labels
from aminoaseed.utils.tables import Table

PER_RESIDUE = "residue"
PER_CHAIN = "structure"


def parse_cells(level, text, stated_type=None, **columns):
    cells = text.split(" ")
    table = Table(Path("task.csv"), {level: cells, "label": cells, **columns}, list(range(2, len(cells) + 2)))
    return parse_labels(table, stated_type)


@pytest.mark.parametrize(
    ("level", "text", "stated_type", "expected_type", "expected_values", "expected_classes"),
    [
        (PER_RESIDUE, "0 1 NA  TRUE no", None, "binary", [0, 1, nan, nan, 1, 0], []),
        (PER_RESIDUE, "-1 +1 1 \N{MINUS SIGN}1", None, "binary", [0, 1, 1, 0], []),
        (PER_RESIDUE, "0.5 -2 1e2 #N/A", None, "regression", [0.5, -2, 100, nan], []),
        (PER_RESIDUE, "0,5 2", None, "regression", [0.5, 2], []),
        (PER_RESIDUE, " ".join(map(str, range(40))), None, "regression", range(40), []),
        (PER_RESIDUE, "H E h  C", None, "residue_classes", [2, 1, 2, nan, 0], ["C", "E", "H"]),
        (PER_RESIDUE, "H - E", "classes", "residue_classes", [2, 0, 1], ["-", "E", "H"]),
        (PER_RESIDUE, "2 0 NA 1", "classes", "residue_classes", [2, 0, nan, 1], ["0", "1", "2"]),
        (PER_RESIDUE, "2 0 1", "regression", "regression", [2, 0, 1], []),
        (PER_CHAIN, "61.5 48 61.5 70.25", None, "chain_regression", [61.5, 48, 61.5, 70.25], []),
        (PER_CHAIN, "61 48 55", "Regression", "chain_regression", [61, 48, 55], []),
        (PER_CHAIN, "FE NA CU NA", None, "classes", [1, 2, 0, 2], ["CU", "FE", "NA"]),
        (PER_CHAIN, "kinase NA", "classes", "classes", [0, 1], ["kinase", "NA"]),
        (PER_CHAIN, "1.10.8 3.40.50 1.10.8", None, "classes", [0, 1, 0], ["1.10.8", "3.40.50"]),
        (PER_CHAIN, "1.1 1.10", "classes", "classes", [0, 1], ["1.1", "1.10"]),
        (PER_CHAIN, "1 2 3 1 2 3", None, "classes", [0, 1, 2] * 2, ["1", "2", "3"]),
        (PER_CHAIN, "0 1 1.0 TRUE", None, "classes", [0, 1, 1, 1], ["0", "1"]),
    ],
)
def test_parse_labels(level, text, stated_type, expected_type, expected_values, expected_classes):
    labels = parse_cells(level, text, stated_type)
    assert labels.task_type == expected_type
    assert labels.classes == expected_classes
    np.testing.assert_array_equal(labels.values, expected_values)


@pytest.mark.parametrize(
    ("level", "text", "stated_type", "message"),
    [
        (PER_RESIDUE, "0 1 2", None, "could be classes or measured values"),
        (PER_RESIDUE, "0 1 -1", None, "-1 could mean unlabeled"),
        (PER_RESIDUE, "0 1 -1", "binary", "line 4: binary labels are 0 and 1, or -1 and 1"),
        (PER_RESIDUE, "0 1 1 high", None, "line 5: the label must be a number"),
        (PER_RESIDUE, "0.5 1,234", None, "line 3: the comma .* decimals or thousands"),
        (PER_RESIDUE, "0.5 1e99", None, "out of the range of float32"),
        (PER_RESIDUE, "H E NA", None, "line 4: 'NA' could be a class or a missing label"),
        (PER_RESIDUE, "NA ", None, "no row has a label"),
        (PER_CHAIN, "61 48 55", None, "could be classes or measured values"),
        (PER_CHAIN, "1.1 1.10", None, "could be classes or measured values"),
        (PER_CHAIN, "3.40 2.60 3.40 2.60", None, "could be classes or measured values"),
        (PER_CHAIN, "61.5°C 48.0°C", None, "with no unit"),
        (PER_CHAIN, "1,240.5 2,100.0", None, "such as 1234.5"),
        (PER_CHAIN, "61.5 >90 >90", None, "with no unit"),
        (PER_CHAIN, " ".join(f"id{index}" for index in range(30)), None, "nearly every chain has a distinct label"),
        (PER_CHAIN, "a b", "regression", "must be a number"),
        (PER_CHAIN, "a b", "ordinal", "the task type is ordinal; expected one of"),
    ],
)
def test_parse_labels_rejects_ambiguous_or_invalid_labels(level, text, stated_type, message):
    with pytest.raises(InputError, match=message):
        parse_cells(level, text, stated_type)


def test_stated_type_overrides_the_task_type_column():
    column = ["classes", "", ""]
    assert parse_cells(PER_RESIDUE, "0 1 2", task_type=column).task_type == "residue_classes"
    assert parse_cells(PER_RESIDUE, "0 1 2", "regression", task_type=column).task_type == "regression"
    with pytest.raises(InputError, match="classes and regression"):
        parse_cells(PER_RESIDUE, "0 1", task_type=["classes", "regression"])
