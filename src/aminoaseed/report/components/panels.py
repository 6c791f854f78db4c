"""The layout of a page: sections contain panels, and a panel shows one of its views at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from aminoaseed.report.components.plots import Plot
from aminoaseed.report.components.tables import PanelTable


@dataclass(frozen=True)
class View:
    """Hold one choice of a panel's menu. All text is escaped when the page is written.

    Attributes:
        label: The entry in the menu.
        plot: A figure.
        table: A sortable table.
        note: A paragraph below the figure and the table.
        preformatted: Text in a monospace font, such as an alignment.
        subject: The name of the tokenizer that the view shows. All panels of a page show the same subject, so a
            panel whose views have subjects needs one view for each.
    """

    label: str = ""
    plot: Plot | None = None
    table: PanelTable | None = None
    note: str = ""
    preformatted: str = ""
    subject: str = ""


@dataclass(frozen=True)
class Panel:
    """Hold a titled box. `id` is its URL fragment, and a wide panel spans both columns of the page."""

    id: str
    title: str
    caption: str
    views: Sequence[View]
    is_wide: bool = False

    @property
    def has_plot(self) -> bool:
        """Return whether any view has a figure."""
        return any(view.plot for view in self.views)

    @property
    def has_table(self) -> bool:
        """Return whether any view has a table."""
        return any(view.table for view in self.views)


@dataclass(frozen=True)
class Section:
    """Hold the panels below one heading. `id` is its URL fragment."""

    id: str
    title: str
    panels: Sequence[Panel]
    introduction: str = ""
