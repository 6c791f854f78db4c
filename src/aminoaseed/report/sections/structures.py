"""The section with backbones in 3D."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from plotly.colors import qualitative

from aminoaseed.report.components.backbones import (
    Points,
    align_principal_axes,
    build_backbone_trace,
    build_line_trace,
    build_marker_trace,
    build_scene,
)
from aminoaseed.report.components.panels import Panel, Section, View
from aminoaseed.report.components.plots import COLORS, GRAY
from aminoaseed.report.loading.entries import LeaderboardEntry, LoadedFigure
from aminoaseed.report.loading.errors import ErrorCollector
from aminoaseed.report.sections.figure_views import build_figure_views

_BLUE = COLORS[0]
_RED = COLORS[3]
_LIGHT_BLUE = "#8db4ee"
_LIGHT_GRAY = "#c3c9d2"
_TOKEN_COLORS = (*COLORS, *qualitative.Light24, *qualitative.Dark24)
_CLUSTERS_PER_ROW = 3
_CLUSTER_SPACING = 21.0


def build_structures_section(entries: Sequence[LeaderboardEntry], error_collector: ErrorCollector) -> Section:
    """Return the section. Files of invalid figure data are recorded in `error_collector`."""
    panels = [
        Panel(
            "structure-tokens",
            "A chain, colored by token",
            "Residues with the same token have the same color.",
            build_figure_views("tokens", entries, _build_tokens_view, error_collector, "discrete tokens"),
        ),
        Panel(
            "structure-reconstruction",
            "Its reconstruction",
            "Decoded from the tokens alone, and superposed on the true chain.",
            build_figure_views("reconstruction", entries, _build_reconstruction_view, error_collector, "a decoder"),
        ),
        Panel(
            "structure-conformers",
            "Two conformers",
            "The pair with the median TM-score.",
            build_figure_views("conformers", entries, _build_conformers_view, error_collector, "discrete tokens"),
        ),
        Panel(
            "structure-fragments",
            "Fragments that share a code",
            "From common codes to rarer ones. The markers are the residues that have the code.",
            build_figure_views("fragments", entries, _build_fragments_view, error_collector, "discrete tokens"),
        ),
    ]
    introduction = (
        "All panels show the same tokenizer; any of their menus changes it. Each line connects CA atoms. "
        "Drag to rotate, and point at a residue for its name."
    )
    return Section("structures", "Structures", panels, introduction)


def _get_points(data: dict[str, Any], key: str = "ca") -> Points:
    return np.array(data[key], dtype=float)


def _build_tokens_view(entry: LeaderboardEntry, figure: LoadedFigure) -> View:
    data = figure.data
    points = _get_points(data)
    points = align_principal_axes(points, points)
    distinct_tokens, token_indices, counts = np.unique(data["tokens"], return_inverse=True, return_counts=True)
    frequency_ranks = np.argsort(np.argsort(-counts))
    colors = [_TOKEN_COLORS[rank % len(_TOKEN_COLORS)] for rank in frequency_ranks[token_indices]]
    labels = [f"{residue}: token {token}" for residue, token in zip(data["residues"], data["tokens"], strict=True)]
    traces = [build_backbone_trace(points, _LIGHT_GRAY), build_marker_trace(points, colors, labels)]
    note = f"{data['name']} of {figure.task.label}: {len(points)} residues, {len(distinct_tokens)} different tokens."
    if len(distinct_tokens) > len(_TOKEN_COLORS):
        note += " The colors of rare tokens repeat."
    return View(plot=build_scene(traces), note=note)


def _build_reconstruction_view(entry: LeaderboardEntry, figure: LoadedFigure) -> View:
    data = figure.data
    reference = _get_points(data)
    true_points = align_principal_axes(reference, reference)
    decoded_points = align_principal_axes(_get_points(data, "rebuilt"), reference)
    errors = np.linalg.norm(true_points - decoded_points, axis=1)
    labels = [f"{residue}: error {error:.1f} Å" for residue, error in zip(data["residues"], errors, strict=True)]
    traces = [
        build_backbone_trace(true_points, GRAY, "true"),
        build_backbone_trace(decoded_points, _BLUE, "decoded", reference=true_points),
        build_marker_trace(decoded_points, _BLUE, labels, size=2),
    ]
    rmsd = np.sqrt(np.mean(errors**2))
    return View(plot=build_scene(traces), note=f"{data['name']} of {figure.task.label}: CA RMSD {rmsd:.2f} Å.")


def _build_conformers_view(entry: LeaderboardEntry, figure: LoadedFigure) -> View:
    data = figure.data
    first, second = data["first"], data["second"]
    reference = _get_points(first)
    first_points = align_principal_axes(reference, reference)
    second_points = align_principal_axes(_get_points(second), reference)
    changed_indices = []
    labels = []
    for first_index, second_index in data["matched"]:
        first_token = first["tokens"][first_index]
        second_token = second["tokens"][second_index]
        if first_token != second_token:
            changed_indices.append(first_index)
            labels.append(f"{first['residues'][first_index]}: token {first_token}, then {second_token}")
    traces = [
        build_backbone_trace(first_points, GRAY, first["name"]),
        build_backbone_trace(second_points, _LIGHT_BLUE, second["name"]),
        build_marker_trace(first_points[changed_indices], _RED, labels, size=4, name="token differs"),
    ]
    note = f"TM-score {data['tm_score']:.3f}; the token differs at {len(labels)} of {len(data['matched'])} residues."
    return View(plot=build_scene(traces), note=note)


def _build_fragments_view(entry: LeaderboardEntry, figure: LoadedFigure) -> View:
    fragment_clusters = figure.data["bundles"]
    last_row = (len(fragment_clusters) - 1) // _CLUSTERS_PER_ROW
    last_column = min(len(fragment_clusters), _CLUSTERS_PER_ROW) - 1
    traces = []
    for index, cluster in enumerate(fragment_clusters):
        row, column = divmod(index, _CLUSTERS_PER_ROW)
        offset = _CLUSTER_SPACING * np.array([column - last_column / 2, 0, last_row / 2 - row])
        fragments = _get_points(cluster)
        fragments = align_principal_axes(fragments, fragments[0]) + offset
        # A row of NaN after each fragment interrupts the line.
        separated_fragments = np.pad(fragments, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        central_residues = fragments[:, fragments.shape[1] // 2]
        color = COLORS[index % len(COLORS)]
        traces.append(build_line_trace(separated_fragments.reshape(-1, 3), color, f"code {cluster['code']}", width=3))
        traces.append(build_marker_trace(central_residues, color, cluster["centres"], size=3))
    return View(plot=build_scene(traces, camera_distance=1.05), note=f"Sampled at random from {figure.task.label}.")
