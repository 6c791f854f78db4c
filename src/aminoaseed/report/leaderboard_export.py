"""The leaderboard as a Markdown or LaTeX table."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from aminoaseed.report.components.tables import PanelTable
from aminoaseed.report.leaderboard import Leaderboard
from aminoaseed.report.verdicts import find_leader
from aminoaseed.utils.files import check_overwrite, has_prefix, write_atomically

_SIGNATURE = "Leaderboard written by aminoaseed report."
_CAPTION = (
    "Scores under the {protocol} protocol, with 95% intervals. Bold marks the best score of a column and the scores "
    "that are tied with it: equal, or not significantly different in a paired test."
)
_MARKDOWN_SPECIAL_PATTERN = re.compile(r"[\\`*_\[\]<>|~&$@]|:(?=//)|(?<=www)\.")
_MINUS_SIGN_PATTERN = re.compile(r"(?<!\S)-(?=\d)")
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # After a line break, LaTeX would parse `[` and `*` as its arguments.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "Å": r"\AA{}",
        "·": r"\textperiodcentered{}",
    }
)


@dataclass(frozen=True)
class TableFormat:
    """Define a text format for leaderboards.

    Attributes:
        first_line: The comment that identifies a file as the output of `write`.
        format_table: Returns the lines for a table, given the row and column indices of its bold cells and a caption.
    """

    first_line: str
    format_table: Callable[[PanelTable, set[tuple[int, int]], str], list[str]]

    def write(self, path: Path, leaderboards: Sequence[Leaderboard]) -> None:
        """Write one table for each of `leaderboards` to `path`. Raise `InputError` if it is a file of another type."""
        check_overwrite(path, lambda existing: has_prefix(existing, self.first_line), "an aminoaseed leaderboard")
        lines = [self.first_line]
        for leaderboard in leaderboards:
            caption = _CAPTION.format(protocol=leaderboard.protocol)
            lines += ["", *self.format_table(leaderboard.build_table(), _find_best_cells(leaderboard), caption)]
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="replace")


def _find_best_cells(leaderboard: Leaderboard) -> set[tuple[int, int]]:
    row_indices = {entry.name: index for index, entry in enumerate(leaderboard.entries)}
    best_cells: set[tuple[int, int]] = set()
    for column_index, ranking in enumerate(leaderboard.rankings, start=1):
        values = ranking.get_values()
        defined_count = sum(not math.isnan(value) for value in values.values())
        if ranking.metric.direction and defined_count > 1:
            leader, tied_names = find_leader(ranking.metric, values, ranking.get_test)
            best_cells.update((row_indices[name], column_index) for name in (leader, *tied_names))
    return best_cells


def _format_rows(
    table: PanelTable, bold_cells: set[tuple[int, int]], escape: Callable[[str], str], bold_template: str
) -> list[list[str]]:
    rows = []
    for row_index, row in enumerate(table.rows):
        texts = []
        for column_index, cell in enumerate(row.cells):
            text = escape(cell.text)
            if (row_index, column_index) in bold_cells:
                text = bold_template.format(text)
            if cell.interval:
                text += f" ({escape(cell.interval_text)})"
            texts.append(text)
        if row.is_control:
            texts[0] += " (control)"
        rows.append(texts)
    return rows


def _get_heading_lines(table: PanelTable, escape: Callable[[str], str]) -> list[list[str]]:
    headings = []
    for column in table.columns:
        lines = (column.title, column.dataset, column.subtitle, column.direction_text)
        headings.append([escape(line) for line in lines if line])
    return headings


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL_PATTERN.sub(r"\\\g<0>", " ".join(text.split()))


def _escape_latex(text: str) -> str:
    escaped_text = " ".join(text.split()).translate(_LATEX_ESCAPES)
    return _MINUS_SIGN_PATTERN.sub("$-$", escaped_text)


def _format_markdown_table(table: PanelTable, bold_cells: set[tuple[int, int]], caption: str) -> list[str]:
    headings = ["; ".join(lines) for lines in _get_heading_lines(table, _escape_markdown)]
    alignments = [":--", *["--:"] * (len(headings) - 1)]
    rows = [headings, alignments, *_format_rows(table, bold_cells, _escape_markdown, "**{}**")]
    return [*(f"| {' | '.join(cells)} |" for cells in rows), "", _escape_markdown(caption)]


def _format_latex_table(table: PanelTable, bold_cells: set[tuple[int, int]], caption: str) -> list[str]:
    heading_rows = zip_longest(*_get_heading_lines(table, _escape_latex), fillvalue="")
    body_rows = _format_rows(table, bold_cells, _escape_latex, r"\textbf{{{}}}")
    alignments = "l" + "r" * (len(table.columns) - 1)
    return [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escape_latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        *(" & ".join(cells) + r" \\" for cells in heading_rows),
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in body_rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]


TABLE_FORMATS = {
    ".md": TableFormat(f"<!-- {_SIGNATURE} -->", _format_markdown_table),
    ".tex": TableFormat(f"% {_SIGNATURE} It requires the packages booktabs and graphicx.", _format_latex_table),
}
