"""Tables that a page can sort, filter, rank and save as CSV."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aminoaseed.metrics.definitions import Direction, MetricDefinition


class PairedTest(NamedTuple):
    """Hold the paired 95% interval of a difference of two scores, and whether it excludes 0."""

    low: float
    high: float
    is_significant: bool

    def negate(self) -> PairedTest:
        """Return the test of the difference in the opposite order."""
        return PairedTest(-self.high, -self.low, self.is_significant)


@dataclass(frozen=True)
class TableColumn:
    """Describe a column.

    Attributes:
        title: The first line of the heading.
        detail: The second line, such as the metric.
        unit: The displayed unit. A saved CSV has fractions where the page has "%".
        direction: Whether higher or lower values are better.
        dataset: The data on which the column was measured.
        description: The explanation below the table.
        ranked_metric: If set, the page marks the best visible cell and the cells that are tied with it.
    """

    title: str
    detail: str = ""
    unit: str = ""
    direction: Direction = Direction.NONE
    dataset: str = ""
    description: str = ""
    ranked_metric: MetricDefinition | None = None

    @property
    def name(self) -> str:
        """Return the heading in a saved CSV."""
        return ": ".join(filter(None, (self.title, self.dataset, self.detail)))

    @property
    def subtitle(self) -> str:
        """Return `detail` and `unit` as one line."""
        return ", ".join(filter(None, (self.detail, self.unit)))

    @property
    def direction_text(self) -> str:
        """Return `direction` in words, or "" if the column has none."""
        return {Direction.HIGHER: "higher is better", Direction.LOWER: "lower is better"}.get(self.direction, "")


@dataclass(frozen=True)
class TableCell:
    """Hold a cell.

    Attributes:
        text: The displayed text.
        value: The number by which the cell is sorted and as which it is saved, or None for text.
        interval: The 95% interval of `value`.
        interval_text: The displayed interval.
        tests: The test of this cell minus another cell of the column, by that cell's row index.
        is_best: Whether the cell is marked as the best of a column that the page does not rank.
    """

    text: str = ""
    value: float | None = None
    interval: tuple[float, float] | None = None
    interval_text: str = ""
    tests: Mapping[int, PairedTest] = field(default_factory=dict)
    is_best: bool = False


@dataclass(frozen=True)
class TableRow:
    """Hold a row. The page's filter matches `name`, and never hides a row without one."""

    cells: Sequence[TableCell]
    name: str = ""
    is_control: bool = False


@dataclass(frozen=True)
class PanelTable:
    """Hold a table whose first column names the rows.

    With `shows_differences`, the page adds a column after the ranked one that compares each row with the best
    visible row.
    """

    columns: Sequence[TableColumn]
    rows: Sequence[TableRow]
    shows_differences: bool = False

    def is_numeric(self, column_index: int) -> bool:
        """Return whether any cell of the column has a value."""
        return any(row.cells[column_index].value is not None for row in self.rows)

    def get_descriptions(self) -> list[tuple[str, str]]:
        """Return the distinct pairs of a column's heading and its description."""
        descriptions = {}
        for column in self.columns:
            if column.description:
                heading = f"{column.title} ({column.detail})" if column.detail else column.title
                descriptions[heading] = column.description
        return list(descriptions.items())


def build_metric_column(metric: MetricDefinition, is_ranked: bool = False) -> TableColumn:
    """Return the column for values of `metric`. It is ranked if `is_ranked` is set and the metric has a direction."""
    return TableColumn(
        metric.title,
        unit=metric.unit,
        direction=metric.direction,
        description=metric.description,
        ranked_metric=metric if is_ranked and metric.direction else None,
    )


def build_metric_cell(
    metric: MetricDefinition, value: float | None, low: float = math.nan, high: float = math.nan
) -> TableCell:
    """Return the cell for a stored `value` of `metric` with the interval `low` to `high`. None gives an empty cell."""
    if value is None:
        return TableCell()
    text = metric.format_value(value)
    if not low < high:
        return TableCell(text, value)
    return TableCell(text, value, (low, high), f"{metric.format_value(low)} to {metric.format_value(high)}")


def is_number(value: Any) -> bool:
    """Return whether the setting `value` is a finite integer or float, and not a boolean."""
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
