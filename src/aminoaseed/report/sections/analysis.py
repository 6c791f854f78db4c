"""The section with the paper's figures of codebooks and of sensitivity."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aminoaseed.metrics.definitions import get_metric_definition
from aminoaseed.report.components.panels import Panel, Section, View
from aminoaseed.report.components.plots import (
    GRAY,
    Palette,
    Plot,
    Trace,
    build_axis,
    build_plot,
    escape_label,
    serialize_numbers,
)
from aminoaseed.report.loading.entries import LeaderboardEntry, LoadedFigure
from aminoaseed.report.loading.errors import ErrorCollector
from aminoaseed.report.rankings import Ranking
from aminoaseed.report.sections.figure_views import FIGURE_DATA_ERRORS, build_figure_views
from aminoaseed.report.sections.probe_inputs import build_probe_input_panels

_MAX_RANK_POINT_COUNT = 200
_COUNT_TICKS = (1, 3, 10, 30, 100, 300, 1000, 10_000, 100_000)
_UNUSED_CODE_COLOR = "#ccd2da"


def build_analysis_section(
    entries: Sequence[LeaderboardEntry], rankings: Sequence[Ranking], palette: Palette, error_collector: ErrorCollector
) -> Section:
    """Return the section. Files of invalid figure data are recorded in `error_collector`."""
    build_sensitivity_view = partial(_build_sensitivity_view, palette)
    panels = [
        Panel(
            "cosines",
            "Cosines between codes",
            "Two codes with a cosine near 1 are nearly redundant.",
            _build_cosine_views(entries, palette),
        ),
        Panel(
            "code-use",
            "Code use",
            "A flat curve means uniform use. Each curve ends at the last used code, and the legend counts those codes.",
            _build_code_use_views(entries, palette, error_collector),
        ),
        Panel(
            "tsne-codes",
            "t-SNE of the codes",
            "Adjacent points are similar; distances between clusters are not meaningful. A large codebook is sampled.",
            build_figure_views("codes", entries, _build_codebook_view, error_collector, "a codebook"),
        ),
        Panel(
            "tsne-outputs",
            "t-SNE of the encoder's outputs",
            "A sample of held-out residues. Five residues span about 6 Å in a helix and 13 Å in a strand.",
            build_figure_views("outputs", entries, _build_latents_view, error_collector, "continuous outputs"),
        ),
        Panel(
            "sensitivity",
            "Sensitivity",
            "Each point is a pair of conformers. For a sensitive tokenizer, the score rises with the TM-score.",
            build_figure_views("sensitivity", entries, build_sensitivity_view, error_collector, "conformer pairs"),
        ),
        *build_probe_input_panels(rankings, palette),
    ]
    return Section("analysis", "Analysis", panels)


def _build_cosine_views(entries: Sequence[LeaderboardEntry], palette: Palette) -> list[View]:
    traces_by_label: dict[str, list[Trace]] = {}
    for entry in entries:
        histograms = {}
        for (task, split), histogram in entry.cosine_histograms.items():
            histograms["All codes" if split == "plain" else f"Weighted by use in {task.label}"] = histogram
        for label, histogram in histograms.items():
            percentages = 100 * np.array(list(histogram.values()))
            traces_by_label.setdefault(label, []).append(palette.build_trace(entry.name, list(histogram), percentages))
    x_axis = build_axis("Cosine", range=[-1, 1])
    y_axis = build_axis("Pairs of codes, %", rangemode="tozero")
    return [View(label, build_plot(traces, x_axis, y_axis)) for label, traces in sorted(traces_by_label.items())]


def _build_code_use_views(
    entries: Sequence[LeaderboardEntry], palette: Palette, error_collector: ErrorCollector
) -> list[View]:
    traces_by_task: dict[str, list[Trace]] = {}
    for entry in entries:
        for figure in entry.get_figures("code_use"):
            with error_collector.collect_errors(figure.path, *FIGURE_DATA_ERRORS):
                trace = _build_code_use_trace(entry.name, figure.data["counts"], palette)
                traces_by_task.setdefault(figure.task.label, []).append(trace)
    x_axis = build_axis("Codes, most used first", type="log", dtick=1)
    y_axis = build_axis("Residues, %", type="log", dtick=1)
    return [View(label, build_plot(traces, x_axis, y_axis)) for label, traces in traces_by_task.items()]


def _build_code_use_trace(name: str, counts: ArrayLike, palette: Palette) -> Trace:
    sorted_counts = np.sort(np.asarray(counts, dtype=float))[::-1]
    used_count = np.count_nonzero(sorted_counts)
    ranks = np.unique(np.geomspace(1, used_count, _MAX_RANK_POINT_COUNT).round().astype(int))
    percentages = 100 * sorted_counts[ranks - 1] / sorted_counts.sum()
    trace = palette.build_trace(name, ranks, percentages, "lines" if used_count > 1 else "markers")
    trace["name"] += f": {used_count:,} of {len(sorted_counts):,}"
    return trace


def _build_codebook_view(entry: LeaderboardEntry, figure: LoadedFigure) -> View:
    points = np.array(figure.data["points"], dtype=float)
    codes = np.array(figure.data["codes"], dtype=int)

    def build_code_trace(mask: Any, marker: dict[str, Any], **attributes: Any) -> Trace:
        hover = {"customdata": codes[mask].tolist(), "hovertemplate": "code %{customdata}<extra></extra>"}
        return _build_scatter_trace(points[mask], marker, **hover, **attributes)

    counts_by_task = [code_use.data["counts"] for code_use in entry.get_figures("code_use")]
    if not counts_by_task:
        return View(plot=_build_embedding_plot([build_code_trace(slice(None), {"color": GRAY})]))
    counts = np.array(counts_by_task, dtype=float).sum(0)[codes]
    is_used = counts > 0
    tick_positions = serialize_numbers(np.log10(_COUNT_TICKS))
    marker = _build_color_scale(
        "Held-out residues", np.log10(counts[is_used]), tickvals=tick_positions, ticktext=_COUNT_TICKS
    )
    traces = [
        build_code_trace(~is_used, {"color": _UNUSED_CODE_COLOR}, name="never used", showlegend=not is_used.all()),
        build_code_trace(is_used, marker | {"size": 8}),
    ]
    return View(plot=_build_embedding_plot(traces))


def _build_latents_view(entry: LeaderboardEntry, figure: LoadedFigure) -> View:
    marker = _build_color_scale("Span of five residues, Å", figure.data["spans"]) | {"cmin": 5, "cmax": 14}
    return View(plot=_build_embedding_plot([_build_scatter_trace(figure.data["points"], marker, hoverinfo="skip")]))


def _build_sensitivity_view(palette: Palette, entry: LeaderboardEntry, figure: LoadedFigure) -> View:
    data = figure.data
    pair_labels = [escape_label(f"{first} and {second}") for first, second in data["pairs"]]
    trace = palette.build_trace(
        entry.name, data["tm_score"], data["similarity"], "markers", hovertext=pair_labels, legendgroup=None
    )
    plot = build_plot([trace], build_axis("TM-score"), build_axis("Alignment score of tokens"), showlegend=False)
    phrases = [f"{len(pair_labels)} pairs of {figure.task.label}"]
    for measure, score in entry.scores.items():
        is_correlation = measure.perspective == "sensitivity" and measure.metric in ("pearson", "spearman")
        if is_correlation and measure.task is figure.task and not math.isnan(score.value):
            metric = get_metric_definition(measure.metric)
            phrases.append(f"{metric.title} {metric.format_value(score.value)}{metric.unit}")
    return View(plot=plot, note=", ".join(phrases) + ".")


def _build_scatter_trace(points: ArrayLike, marker: dict[str, Any], **attributes: Any) -> Trace:
    x, y = np.asarray(points, dtype=float).reshape(-1, 2).T
    return {
        "x": serialize_numbers(x),
        "y": serialize_numbers(y),
        "mode": "markers",
        "marker": {"size": 6} | marker,
        "showlegend": False,
        **attributes,
    }


def _build_color_scale(title: str, values: ArrayLike, **attributes: Any) -> dict[str, Any]:
    color_bar = {"title": {"text": title, "side": "right"}, "thickness": 10, "outlinewidth": 0, **attributes}
    return {"color": serialize_numbers(values), "colorscale": "Viridis", "colorbar": color_bar}


def _build_embedding_plot(traces: Sequence[Trace]) -> Plot:
    return build_plot(traces, {"visible": False}, {"visible": False, "scaleanchor": "x"})
