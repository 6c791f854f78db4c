"""One HTML file that contains its data, styles and scripts, and therefore opens offline."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

import aminoaseed
from aminoaseed.report.components.panels import Section
from aminoaseed.report.components.plots import PLOT_TEMPLATE
from aminoaseed.utils.files import check_overwrite, write_atomically

_HEADER_SIZE = 20_000
_GENERATOR_PATTERN = re.compile(r'<meta name="generator" content="aminoaseed (\w+)">')
# The reports of release 0.1 have no generator tag.
_UNTAGGED_REPORT_PATTERN = re.compile(r"· written on [\d-]+ by aminoaseed 0\.1[\w.]*</p>\s*</header>")


class Finding(NamedTuple):
    """Hold one sentence at the top of a page, with the `topic` that precedes it."""

    topic: str
    sentence: str
    is_warning: bool = False


def check_page_output(path: Path, page_type: str = "report") -> None:
    """Raise `InputError` if `path` exists and is not a page that `write_page` wrote with the same `page_type`."""
    check_overwrite(path, lambda existing: _read_page_type(existing) == page_type, f"an aminoaseed {page_type} page")


def write_page(
    path: Path,
    title: str,
    subtitle: str,
    sections: Sequence[Section],
    page_type: str = "report",
    findings: Sequence[Finding] = (),
    skipped_files: Sequence[str] = (),
) -> None:
    """Write a page atomically. All text is escaped.

    Args:
        path: The output file. It must pass `check_page_output`.
        title: The main heading.
        subtitle: The line below it.
        sections: The content. Panels without views and sections without panels are omitted.
        page_type: One word that identifies the command that writes the page.
        findings: The sentences that open the page.
        skipped_files: One message for each input file that could not be read.
    """
    check_page_output(path, page_type)
    environment = Environment(
        loader=PackageLoader("aminoaseed.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    text = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=_remove_empty_sections(sections),
        page_type=page_type,
        findings=findings,
        skipped_files=skipped_files,
        plot_template=PLOT_TEMPLATE,
        plotly_script=get_plotlyjs(),
        version=aminoaseed.__version__,
        today=date.today().isoformat(),
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="replace")


def _remove_empty_sections(sections: Sequence[Section]) -> list[Section]:
    nonempty_sections = []
    for section in sections:
        panels = [panel for panel in section.panels if panel.views]
        if panels:
            nonempty_sections.append(replace(section, panels=panels))
    return nonempty_sections


def _read_page_type(path: Path) -> str | None:
    with path.open(encoding="utf-8") as file:
        header = file.read(_HEADER_SIZE)
    if match := _GENERATOR_PATTERN.search(header):
        return match[1]
    return "report" if _UNTAGGED_REPORT_PATTERN.search(header) else None
