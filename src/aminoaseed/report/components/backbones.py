"""3D figures of backbones, drawn as lines through their CA atoms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.report.components.plots import Plot, Trace, escape_label, serialize_numbers
from aminoaseed.results.benchmark_files import MAX_CA_DISTANCE

type Points = NDArray[np.floating]


def align_principal_axes(points: Points, reference: Points) -> Points:
    """Apply to `points` `[..., 3]` the rigid transform that centers `reference` `[count, 3]` and faces it forward.

    The two longest principal axes of `reference` become the horizontal and the vertical axis of the initial view.
    """
    center = reference.mean(0)
    centered_reference = reference - center
    _, eigenvectors = np.linalg.eigh(centered_reference.T @ centered_reference)
    longest_axis = eigenvectors[:, 2]
    second_axis = eigenvectors[:, 1]
    rotation = np.stack([longest_axis, np.cross(second_axis, longest_axis), second_axis])
    return np.asarray((points - center) @ rotation.T)


def build_line_trace(points: Points, color: str, name: str = "", width: int = 6) -> Trace:
    """Return a line through `points` `[count, 3]` that is interrupted at rows of NaN. `name` is its legend entry."""
    line = {"color": color, "width": width}
    return _build_3d_trace(points, mode="lines", line=line, name=escape_label(name), showlegend=bool(name))


def build_backbone_trace(points: Points, color: str, name: str = "", reference: Points | None = None) -> Trace:
    """Return a line through the CA coordinates `points` `[length, 3]` that is interrupted at chain breaks.

    Args:
        points: The coordinates, in Å.
        color: A CSS color.
        name: The legend entry, if any.
        reference: The coordinates `[length, 3]` in which the breaks are found. The default is `points`.
    """
    bond_vectors = np.diff(points if reference is None else reference, axis=0)
    break_indices = np.flatnonzero(np.linalg.norm(bond_vectors, axis=1) > MAX_CA_DISTANCE) + 1
    return build_line_trace(np.insert(points, break_indices, np.nan, axis=0), color, name)


def build_marker_trace(
    points: Points, color: str | Sequence[str], labels: Sequence[str], size: float = 5, name: str = ""
) -> Trace:
    """Return markers at `points` `[count, 3]`, with one `color` or one for each, and `labels` as hover text."""
    return _build_3d_trace(
        points,
        mode="markers",
        marker={"color": color, "size": size},
        hoverinfo="text",
        hovertext=[escape_label(label) for label in labels],
        name=escape_label(name),
        showlegend=bool(name),
    )


def build_scene(traces: Sequence[Trace], camera_distance: float = 1.4) -> Plot:
    """Return a 3D figure of `traces`, which are centered on the origin. All three axes have the same scale."""
    coordinates = [value for trace in traces for axis in "xyz" for value in trace[axis] if value is not None]
    extent = max(map(abs, coordinates)) + 1
    hidden_axis = {"visible": False, "range": [-extent, extent], "showspikes": False}
    scene = {
        **dict.fromkeys(("xaxis", "yaxis", "zaxis"), hidden_axis),
        "aspectmode": "cube",
        "dragmode": "orbit",
        "camera": {"eye": {"x": 0, "y": -camera_distance, "z": 0}},
    }
    layout = {
        "scene": scene,
        "legend": {"y": 1, "yanchor": "top", "itemsizing": "constant", "bgcolor": "rgba(0,0,0,0)"},
        "margin": dict.fromkeys("lrtb", 0),
        "modebar": {"orientation": "v"},
    }
    return {"data": traces, "layout": layout}


def _build_3d_trace(points: Points, **attributes: Any) -> Trace:
    x, y, z = (serialize_numbers(column) for column in points.round(1).T)
    return {"type": "scatter3d", "x": x, "y": y, "z": z, "hoverinfo": "skip", **attributes}
