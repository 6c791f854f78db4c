"""Views of the figure data that a benchmark stores for each tokenizer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from aminoaseed.report.components.panels import View
from aminoaseed.report.loading.entries import LeaderboardEntry, LoadedFigure
from aminoaseed.report.loading.errors import ErrorCollector

FIGURE_DATA_ERRORS = (KeyError, IndexError, TypeError, ValueError)
"""The exceptions that NumPy and indexing raise on figure data with a missing key or a wrong shape."""


def build_figure_views(
    figure_type: str,
    entries: Sequence[LeaderboardEntry],
    build_view: Callable[[LeaderboardEntry, LoadedFigure], View],
    error_collector: ErrorCollector,
    requirement: str,
) -> list[View]:
    """Return a view for each tokenizer and task, or no view if no tokenizer has data of `figure_type`.

    Every panel lists the same tokenizers in the same order, so that the page can show one of them in all panels.

    Args:
        figure_type: The `kind` of the figure data.
        entries: All entries. Those without figure data of any type are omitted.
        build_view: Builds the view of one entry's data.
        error_collector: Records the files whose data is invalid.
        requirement: What the figure needs, for the note that substitutes a missing figure.
    """
    subjects = [entry for entry in entries if entry.figures]
    subjects.sort(key=lambda entry: (entry.is_control, -len(entry.figures)))
    tasks = {figure.task.label for entry in subjects for figure in entry.get_figures(figure_type)}
    views = []
    for entry in subjects:
        entry_views = []
        for figure in entry.get_figures(figure_type):
            label = f"{entry.name}: {figure.task.label}" if len(tasks) > 1 else entry.name
            with error_collector.collect_errors(figure.path, *FIGURE_DATA_ERRORS):
                entry_views.append(replace(build_view(entry, figure), label=label, subject=entry.name))
        note = f"{entry.name} has no such figure, which needs {requirement}."
        views += entry_views or [View(entry.name, note=note, subject=entry.name)]
    return views if any(view.plot for view in views) else []
