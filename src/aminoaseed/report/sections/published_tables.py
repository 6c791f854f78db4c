"""The section with the paper's own results."""

import csv
from pathlib import Path

from aminoaseed.report.components.panels import Panel, Section, View
from aminoaseed.report.components.tables import PanelTable, TableCell, TableColumn, TableRow

_TABLE_DIRECTORY = Path(__file__).parents[1] / "published"
_TABLE_LABELS = {
    "effectiveness": "Effectiveness, % (tables 2 and 11)",
    "sensitivity": "Sensitivity against TM-score, % (tables 3 and 12)",
    "sensitivity-rmsd": "Sensitivity against negative RMSD, fractions (table 10)",
    "utilization": "Utilization (tables 4 and 13)",
}


def build_published_section() -> Section:
    """Return the section with the panel `published-tables`."""
    views = [View(label, table=_read_table(_TABLE_DIRECTORY / f"{name}.csv")) for name, label in _TABLE_LABELS.items()]
    caption = "Copied from the StructTokenBench paper, which gives no intervals."
    introduction = (
        "These are the authors' results, from their models, data and protocol. "
        "They are not comparable with scores on other data or under the default protocol."
    )
    panel = Panel("published-tables", "Published, not measured here", caption, views, is_wide=True)
    return Section("published", "Published", [panel], introduction)


def _read_table(path: Path) -> PanelTable:
    titles, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
    columns = [TableColumn(title) for title in titles]
    return PanelTable(columns, [TableRow([_parse_cell(text) for text in row]) for row in rows])


def _parse_cell(text: str) -> TableCell:
    try:
        return TableCell(text, float(text))
    except ValueError:
        return TableCell(text)
