"""`write_report`, the function behind `aminoaseed report`."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from aminoaseed.report.components.page import check_page_output, write_page
from aminoaseed.report.components.plots import Palette
from aminoaseed.report.leaderboard import build_leaderboards
from aminoaseed.report.leaderboard_export import TABLE_FORMATS
from aminoaseed.report.loading.sources import ReportSources, load_sources
from aminoaseed.report.rankings import build_rankings
from aminoaseed.report.sections.analysis import build_analysis_section
from aminoaseed.report.sections.findings import build_findings
from aminoaseed.report.sections.published_tables import build_published_section
from aminoaseed.report.sections.scores import build_scores_section
from aminoaseed.report.sections.structures import build_structures_section
from aminoaseed.report.sections.sweeps import build_sweeps_section
from aminoaseed.report.sections.training import build_training_section
from aminoaseed.utils.errors import InputError

_PAGE_SUFFIXES = (".html", ".htm")
logger = logging.getLogger(__name__)


def write_report(
    inputs: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    output_path: str | os.PathLike[str] = "report.html",
    title: str = "Protein structure tokenizers",
) -> ReportSources:
    """Write a report that compares training runs, benchmark results and sweeps.

    Args:
        inputs: One or more runs, results directories, results tables, sweeps, or directories that contain them.
        output_path: An `.html` file for the offline page, or an `.md` or `.tex` file for the leaderboard alone.
        title: The heading of the page.

    Returns:
        The loaded inputs. A corrupt file is skipped, logged as a warning and listed in their `error_collector`.

    Raises:
        InputError: An input contains nothing to report, or `output_path` exists and is not an earlier report.
    """
    input_paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(path) for path in inputs]
    if not input_paths:
        raise InputError("inputs is empty; pass at least one run, results directory or sweep")
    output_path = Path(output_path)
    suffix = output_path.suffix.lower()
    if output_path.is_dir() or suffix not in (*_PAGE_SUFFIXES, *TABLE_FORMATS):
        raise InputError(f"{output_path}: the output must be a file that ends in .html, .md or .tex")

    if suffix in _PAGE_SUFFIXES:
        check_page_output(output_path)
        sources = load_sources(input_paths)
        _write_report_page(output_path, title, sources)
    else:
        sources = load_sources(input_paths)
        if not sources.entries:
            raise InputError(f"{output_path}: a leaderboard needs benchmark results, and the inputs contain none")
        TABLE_FORMATS[suffix].write(output_path, build_leaderboards(build_rankings(sources.entries)))
    for _, message in sources.error_collector.errors:
        logger.warning("Skipped %s", message)
    return sources


def _write_report_page(output_path: Path, title: str, sources: ReportSources) -> None:
    entries = sources.entries
    error_collector = sources.error_collector
    palette = _create_palette(sources)
    rankings = build_rankings(entries)
    leaderboards = build_leaderboards(rankings)
    sections = [
        build_scores_section(entries, rankings, leaderboards, palette),
        build_sweeps_section(sources.sweeps),
        build_training_section(sources.runs, palette),
        build_analysis_section(entries, rankings, palette, error_collector),
        build_structures_section(entries, error_collector),
        build_published_section(),
    ]
    write_page(
        output_path,
        title,
        sources.describe_contents(),
        sections,
        findings=build_findings(leaderboards, sources.sweeps, sources.runs),
        skipped_files=error_collector.format_messages(),
    )


def _create_palette(sources: ReportSources) -> Palette:
    controls = [entry for entry in sources.entries if entry.is_control]
    control_names = [name for entry in controls for name in (entry.name, entry.short_name)]
    # Runs and profiled tokenizers appear in the most figures, so they get the first colors.
    run_names = [run.name for run in sources.runs]
    profiled_names = [entry.name for entry in sources.entries if entry.profile]
    return Palette([*run_names, *profiled_names], gray_names=control_names)
