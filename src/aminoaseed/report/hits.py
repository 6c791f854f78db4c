"""An offline page of a search's best hits, with their alignments and superpositions."""

import os
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from aminoaseed.metrics.definitions import Direction
from aminoaseed.report.components.backbones import align_principal_axes, build_backbone_trace, build_scene
from aminoaseed.report.components.page import Finding, check_page_output, write_page
from aminoaseed.report.components.panels import Panel, Section, View
from aminoaseed.report.components.plots import COLORS, GRAY
from aminoaseed.report.components.tables import PanelTable, TableCell, TableColumn, TableRow
from aminoaseed.search.hits import Hit

MAX_QUERY_COUNT = 25
MAX_ROW_COUNT = 100
MAX_SUPERPOSITION_COUNT = 10
_PAGE_TYPE = "hits"
_LINE_LENGTH = 80
_CLOSE_DISTANCE = 5.0
# The attribute of `Hit`, its format, and its column.
_SCORE_COLUMNS = (
    (
        "evalue",
        ".2g",
        TableColumn(
            "E-value",
            direction=Direction.LOWER,
            description="The number of targets from other folds that are expected to score this well.",
        ),
    ),
    (
        "qtmscore",
        ".2f",
        TableColumn(
            "TM-score",
            "by query length",
            direction=Direction.HIGHER,
            description="The similarity of the superposed chains, from 0 to 1. Above 0.5 they usually share a fold.",
        ),
    ),
    ("ttmscore", ".2f", TableColumn("TM-score", "by target length", direction=Direction.HIGHER)),
    (
        "lddt",
        ".2f",
        TableColumn(
            "lDDT",
            direction=Direction.HIGHER,
            description="The fraction of local CA distances that the target preserves. It needs no superposition.",
        ),
    ),
    ("rmsd", ".1f", TableColumn("RMSD", unit="Å", direction=Direction.LOWER)),
    ("fident", ".2f", TableColumn("Sequence identity", direction=Direction.HIGHER)),
)


def write_hit_page(hits: Iterable[Hit], path: str | os.PathLike[str]) -> int:
    """Write the best of `hits` as one HTML file, and return the number of hits in its tables.

    Args:
        hits: The hits of `search_structures`, in its order. They are consumed after `path` is validated.
        path: The output file. An existing file is replaced only if it is such a page.
    """
    path = Path(path).expanduser()
    check_page_output(path, _PAGE_TYPE)
    sections = []
    row_count = query_count = 0
    for query_count, (_, query_hits) in enumerate(groupby(hits, lambda hit: hit.query), start=1):
        if query_count <= MAX_QUERY_COUNT:
            best_hits = list(islice(query_hits, MAX_ROW_COUNT))
            hit_count = len(best_hits) + sum(1 for _ in query_hits)
            sections.append(_build_section(f"query-{query_count}", best_hits, hit_count))
            row_count += len(best_hits)
    findings = []
    if not query_count:
        findings.append(Finding("No hits", "No target passed the thresholds of this search.", is_warning=True))
    if query_count > MAX_QUERY_COUNT:
        sentence = f"The page shows the first {MAX_QUERY_COUNT} of {query_count:,}. Write a .tsv file for all of them."
        findings.append(Finding("Queries with hits", sentence, is_warning=True))
    write_page(path, "Structure search", "The best hits of each query", sections, _PAGE_TYPE, findings)
    return row_count


def _build_section(section_id: str, hits: Sequence[Hit], hit_count: int) -> Section:
    columns = [TableColumn("Target"), *(column for _, _, column in _SCORE_COLUMNS)]
    columns += [TableColumn("Query range"), TableColumn("Target range")]
    table = PanelTable(columns, [_build_row(hit) for hit in hits])
    views = [_build_superposition_view(hit) for hit in hits[:MAX_SUPERPOSITION_COUNT]]
    caption = (
        "The target is superposed on the query, and its unaligned ends are gray. Between the sequences, | marks equal "
        f"amino acids, and : marks other pairs within {_CLOSE_DISTANCE:g} Å."
    )
    panels = [
        Panel(f"{section_id}-superposition", "Superposition and alignment", caption, views, is_wide=True),
        Panel(
            f"{section_id}-hits", "Hits", f"The best {len(hits)} of {hit_count:,}.", [View(table=table)], is_wide=True
        ),
    ]
    return Section(section_id, hits[0].query, panels, f"The query has {hits[0].qlen:,} residues.")


def _build_row(hit: Hit) -> TableRow:
    cells = [TableCell(hit.target)]
    for name, format_spec, _ in _SCORE_COLUMNS:
        value = getattr(hit, name)
        cells.append(TableCell(format(value, format_spec), value))
    cells.append(TableCell(f"{hit.qstart} to {hit.qend}"))
    cells.append(TableCell(f"{hit.tstart} to {hit.tend} of {hit.tlen}"))
    return TableRow(cells, hit.target)


def _build_superposition_view(hit: Hit) -> View:
    query_ca = align_principal_axes(hit.query_ca, hit.query_ca)
    target_ca = align_principal_axes(hit.target_ca @ hit.u.T + hit.t, hit.query_ca)
    traces = [
        build_backbone_trace(query_ca, COLORS[0], f"Query {hit.query}"),
        build_backbone_trace(target_ca[hit.tstart - 1 : hit.tend], COLORS[1], f"Target {hit.target}"),
        build_backbone_trace(target_ca[: hit.tstart], GRAY),
        build_backbone_trace(target_ca[hit.tend - 1 :], GRAY),
    ]
    distances = np.linalg.norm(query_ca[hit.pairs[:, 0]] - target_ca[hit.pairs[:, 1]], axis=1)
    label = f"{hit.target} (E-value {hit.evalue:.2g})"
    return View(label, plot=build_scene(traces), preformatted=_format_alignment(hit, distances.tolist()))


def _format_alignment(hit: Hit, distances: list[float]) -> str:
    """Return the alignment in blocks of three lines. `distances` has one value in Å for each aligned pair."""
    query_row, target_row = hit.qaln, hit.taln
    remaining_distances = iter(distances)
    marks = ""
    for query_letter, target_letter in zip(query_row, target_row, strict=True):
        is_close = "-" not in (query_letter, target_letter) and next(remaining_distances) <= _CLOSE_DISTANCE
        marks += "|" if query_letter == target_letter else ":" if is_close else " "
    blocks = []
    for start in range(0, len(marks), _LINE_LENGTH):
        columns = slice(start, start + _LINE_LENGTH)
        query_position = hit.qstart + start - query_row.count("-", 0, start)
        target_position = hit.tstart + start - target_row.count("-", 0, start)
        query_line = f"Query  {query_position:5d} {query_row[columns]}"
        target_line = f"Target {target_position:5d} {target_row[columns]}"
        blocks.append(f"{query_line}\n{'':13}{marks[columns]}\n{target_line}")
    return "\n\n".join(blocks)
