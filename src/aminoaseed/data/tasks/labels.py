"""Parse the `label` column of a task table, and infer the task type where it is unambiguous."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from aminoaseed.data.tasks.task import TaskType
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.tables import Table, normalize_name

BINARY, REGRESSION, CLASSES = LABEL_TYPES = ("binary", "regression", "classes")
"""The types that a user can state. The `residue` column decides between per-residue and per-chain."""

_MAX_AMBIGUOUS_INTEGER_COUNT = 32
"""With more distinct integers than this, per-residue labels are a regression."""
_MAX_AMBIGUOUS_CODE_COUNT = 100
"""With more distinct decimals than this, per-chain labels are a regression and not codes such as 3.40."""
_MIN_UNIQUE_LABEL_ROW_COUNT = 20
_MAX_UNIQUE_LABEL_FRACTION = 0.8

_EMPTY_LABELS = {"", "#n/a"}
_MISSING_VALUE_MARKERS = {"na", "n/a", "nan", "null", "-"}
_BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_MEASUREMENT_PATTERN = re.compile(
    r"""[<>≤≥~$€£]=?\s*-?\d.*                  # a bound or a price: >90
    | -?\d+[.,]\d+\s*[^\d.,\s].*               # a decimal with a unit: 61.5kDa
    | -?\d+(\s*[%°]|\s+\w).*                   # an integer with a unit, or with spaces as in 1 240
    | -?\d+((,\d{3})+\.\d+|(\.\d{3})+,\d+|(,\d{3}){2,})  # thousands separators: 1,240.5
    | \#[a-z/0]+[!?]                           # a spreadsheet error: #DIV/0!
    """,
    re.VERBOSE,
)


class ParsedLabels(NamedTuple):
    """Hold the parsed `label` column.

    Attributes:
        task_type: The stated or inferred type.
        values: For each row a number or a class index, or NaN if the row has no label.
        classes: The class names of a multiclass task.
    """

    task_type: TaskType
    values: list[float]
    classes: list[str]


def parse_labels(table: Table, stated_type: str | None = None) -> ParsedLabels:
    """Parse the `label` column of `table`.

    Args:
        table: A task table. It has per-residue labels if it has a `residue` column.
        stated_type: One of `LABEL_TYPES`. It overrides the table's `task_type` column.

    Raises:
        InputError: A label does not fit the type, or no type is stated and the labels fit several.
    """
    is_per_residue = "residue" in table.columns
    stated_type = _resolve_stated_type(table, stated_type)
    labels = {cell: _normalize_label(cell) for cell in dict.fromkeys(table.columns["label"])}
    present_labels = {cell: label for cell, label in labels.items() if not _may_be_missing(label)}
    if not present_labels:
        raise InputError(f"{table.path}: no row has a label")
    text_cells = [cell for cell, label in present_labels.items() if not _is_number(label)]

    if stated_type is not None:
        label_type = stated_type
    elif text_cells:
        _validate_class_names(table, labels, text_cells, is_per_residue)
        label_type = CLASSES
    else:
        label_type = _infer_numeric_type(table, _parse_numbers(table, present_labels), is_per_residue)

    if label_type == CLASSES:
        # Among numeric class ids, `NA` can only be a missing value.
        class_cells = [cell for cell in labels if labels[cell] not in _EMPTY_LABELS] if text_cells else present_labels
        classes, values = _index_classes(class_cells)
        task_type = TaskType.RESIDUE_CLASSES if is_per_residue else TaskType.CLASSES
    elif label_type == REGRESSION:
        classes, values = [], _parse_numbers(table, present_labels)
        task_type = TaskType.REGRESSION if is_per_residue else TaskType.CHAIN_REGRESSION
    else:
        classes = [] if is_per_residue else ["0", "1"]
        values = _convert_to_binary(table, _parse_numbers(table, present_labels))
        task_type = TaskType.BINARY if is_per_residue else TaskType.CLASSES
    return ParsedLabels(task_type, [values.get(cell, math.nan) for cell in table.columns["label"]], classes)


def _resolve_stated_type(table: Table, stated_type: str | None) -> str | None:
    cells = [stated_type] if stated_type else table.get_optional_column("task_type")
    names = sorted({normalize_name(cell) for cell in set(cells) if cell})
    if not names:
        return None
    if len(names) > 1 or names[0] not in LABEL_TYPES:
        raise InputError(f"{table.path}: the task type is {' and '.join(names)}; expected one of {LABEL_TYPES}")
    return names[0]


def _format_type_hint(label_type: str) -> str:
    return f"state the type as {label_type}, in a `task_type` column or with task_type=TYPE or task_types.NAME=TYPE"


def _normalize_label(cell: str) -> str:
    return cell.casefold().replace("\N{MINUS SIGN}", "-")


def _may_be_missing(label: str) -> bool:
    return label in _EMPTY_LABELS or label in _MISSING_VALUE_MARKERS


def _is_number(label: str) -> bool:
    return label in _BOOLEANS or _NUMBER_PATTERN.fullmatch(label) is not None


def _create_label_error(table: Table, cell: str, message: str) -> InputError:
    return table.create_error(table.columns["label"].index(cell), message)


def _parse_numbers(table: Table, labels: dict[str, str]) -> dict[str, float]:
    """Return the value of each cell in `labels`, which maps cells to their normalized text."""
    for cell, label in labels.items():
        if not _is_number(label):
            raise _create_label_error(table, cell, f"the label must be a number, true or false, not {cell!r}")
    comma_cells = [cell for cell in labels if "," in cell]
    may_be_thousands = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in comma_cells)
    if comma_cells and (may_be_thousands or any("." in cell for cell in labels)):
        message = f"the comma in {comma_cells[0]!r} could mark decimals or thousands; write numbers as 1234.5"
        raise _create_label_error(table, comma_cells[0], message)
    values = {}
    max_value = float(np.finfo(np.float32).max)
    for cell, label in labels.items():
        values[cell] = _BOOLEANS[label] if label in _BOOLEANS else float(label.replace(",", "."))
        if abs(values[cell]) > max_value:
            raise _create_label_error(table, cell, f"the label {cell!r} is out of the range of float32")
    return values


def _infer_numeric_type(table: Table, values: dict[str, float], is_per_residue: bool) -> str:
    distinct_values = sorted(set(values.values()))
    are_integers = all(value.is_integer() for value in distinct_values)
    if is_per_residue:
        if set(distinct_values) <= {0, 1} or set(distinct_values) <= {-1, 1}:
            return BINARY
        if not are_integers or len(distinct_values) > _MAX_AMBIGUOUS_INTEGER_COUNT:
            return REGRESSION
    else:
        labeled_row_count = sum(cell in values for cell in table.columns["label"])
        are_repeated = 2 * len(distinct_values) <= labeled_row_count
        are_consecutive = distinct_values[-1] - distinct_values[0] == len(distinct_values) - 1
        are_class_ids = are_repeated and are_consecutive and distinct_values[0] in (0, 1)
        if are_integers and (len(distinct_values) <= 2 or are_class_ids):
            # `1` and `TRUE`, or `1` and `1.0`, are one class.
            return BINARY if len(values) > len(distinct_values) else CLASSES
        are_equal_codes = len(values) > len(distinct_values)
        may_be_codes = (are_repeated or are_equal_codes) and len(distinct_values) <= _MAX_AMBIGUOUS_CODE_COUNT
        if not are_integers and not may_be_codes:
            return REGRESSION

    examples = ", ".join(f"{value:g}" for value in distinct_values[:5])
    message = f"the {len(distinct_values)} distinct labels ({examples}) could be classes or measured values"
    if distinct_values == [-1, 0, 1]:
        message += ", or -1 could mean unlabeled (then leave those cells empty)"
    raise InputError(f"{table.path}: {message}; {_format_type_hint('classes or regression')}")


def _validate_class_names(table: Table, labels: dict[str, str], text_cells: list[str], is_per_residue: bool) -> None:
    """Raise InputError if labels with text in them may not be the class names that they appear to be."""
    cells = table.columns["label"]
    numeric_cells = {cell for cell, label in labels.items() if _is_number(label)}
    text_cell_set = set(text_cells)
    is_mostly_numeric = sum(cell in numeric_cells for cell in cells) > sum(cell in text_cell_set for cell in cells)
    for cell in text_cells:
        if is_mostly_numeric or _MEASUREMENT_PATTERN.fullmatch(labels[cell]):
            message = (
                f"the label must be a number such as 1234.5, with no unit, not {cell!r}; if the labels are class names"
            )
            raise _create_label_error(table, cell, f"{message}, {_format_type_hint(CLASSES)}")

    # Beside codes such as ZN or HA, `NA` is sodium or neuraminidase.
    has_two_letter_codes = any(re.fullmatch("[A-Z]{2}", cell) for cell in text_cells)
    for cell, label in labels.items():
        if label in _MISSING_VALUE_MARKERS and not (cell == "NA" and has_two_letter_codes):
            message = f"{cell!r} could be a class or a missing label; leave missing labels empty, or for a class"
            raise _create_label_error(table, cell, f"{message} {_format_type_hint(CLASSES)}")

    has_many_rows = len(cells) > _MIN_UNIQUE_LABEL_ROW_COUNT
    if has_many_rows and len(labels) > _MAX_UNIQUE_LABEL_FRACTION * len(cells):
        level = "residue" if is_per_residue else "chain"
        raise InputError(f"{table.path}: nearly every {level} has a distinct label, so the labels are not classes")


def _index_classes(cells: Collection[str]) -> tuple[list[str], dict[str, float]]:
    """Return the sorted class names, and the class index of each cell. Letter case does not distinguish classes."""
    spellings: dict[str, str] = {}
    for cell in cells:
        spellings.setdefault(cell.casefold(), cell)
    indices = {key: float(index) for index, key in enumerate(sorted(spellings))}
    return [spellings[key] for key in indices], {cell: indices[cell.casefold()] for cell in cells}


def _convert_to_binary(table: Table, values: dict[str, float]) -> dict[str, float]:
    negative_value = 0 if 0 in values.values() else -1
    for cell, value in values.items():
        if value not in (negative_value, 1):
            message = f"binary labels are 0 and 1, or -1 and 1, not {cell!r}; leave the cell empty for no label"
            raise _create_label_error(table, cell, message)
    return {cell: float(value == 1) for cell, value in values.items()}
