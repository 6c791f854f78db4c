"""Plotly figures as dicts. Plotly's classes would take a minute to validate the figures of a hundred runs."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

type Plot = dict[str, Any]
"""Plotly's `data` and `layout`."""
type Trace = dict[str, Any]
type Axis = dict[str, Any]

COLORS = ("#2563c9", "#e0711c", "#1b9466", "#c8374b", "#8456c5", "#12a0b8", "#b8930f", "#d45fae", "#7a5546", "#67851c")
GRAY = "#98a1ad"
_DASHES = ("solid", "dash", "dot", "dashdot")
_MAX_LEGEND_ITEM_COUNT = 16
_MAX_TICK_COUNT = 12
_MIN_LOG_AXIS_RATIO = 8
_AXIS_STYLE = {
    "gridcolor": "#e9ecf1",
    "linecolor": "#c5cbd4",
    "zeroline": False,
    "automargin": True,
    "showline": True,
    "title": {"standoff": 8},
}
PLOT_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#2b3340"},
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "xaxis": _AXIS_STYLE,
        "yaxis": _AXIS_STYLE,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "tracegroupgap": 0, "maxheight": 330},
        "hoverlabel": {"namelength": -1},
        "hovermode": "closest",
    }
}


class Palette:
    """Assign each name one line style for all figures of a page.

    Args:
        names: The names that get the first colors, in order. Any other name gets the next style on first use.
        gray_names: The names that are drawn as dotted gray lines, such as the controls.
    """

    def __init__(self, names: Iterable[str] = (), gray_names: Iterable[str] = ()) -> None:
        self._indices = {name: index for index, name in enumerate(dict.fromkeys(names))}
        self._gray_names = set(gray_names)

    def get_line_style(self, name: str) -> dict[str, str]:
        """Return the `color` and `dash` of `name`."""
        if name in self._gray_names:
            return {"color": GRAY, "dash": "dot"}
        index = self._indices.setdefault(name, len(self._indices))
        cycle, color_index = divmod(index, len(COLORS))
        return {"color": COLORS[color_index], "dash": _DASHES[cycle % len(_DASHES)]}

    def get_color(self, name: str) -> str:
        """Return the color of `name`."""
        return self.get_line_style(name)["color"]

    def build_trace(self, name: str, x: ArrayLike, y: ArrayLike, mode: str = "lines", **attributes: Any) -> Trace:
        """Return a scatter trace of `x` and `y`, both `[count]`, in the style of `name`.

        The page's filter matches the trace's `legendgroup`, which is `name` unless `attributes` overrides it.
        """
        marker = {"color": self.get_color(name), "size": 7} | attributes.pop("marker", {})
        return {
            "x": serialize_numbers(x),
            "y": serialize_numbers(y),
            "mode": mode,
            "name": escape_label(name),
            "legendgroup": name,
            "line": self.get_line_style(name),
            "marker": marker,
            **attributes,
        }


def escape_label(label: object) -> str:
    """Escape `label` for Plotly, which parses names and hover text as HTML."""
    return html.escape(str(label), quote=False)


def serialize_numbers(values: ArrayLike) -> list[float | None]:
    """Return `values` as a flat list, rounded to six significant digits, with None for NaN and infinity."""
    flat_values = np.asarray(values, dtype=float).ravel()
    with np.errstate(all="ignore"):
        scale = 10.0 ** (5 - np.floor(np.log10(np.abs(flat_values))))
        # Only for these powers of ten does the division give the float with the shortest decimal form.
        is_exact_scale = (scale >= 1) & (scale < 1e22)
        rounded = np.where(is_exact_scale, np.round(flat_values * scale) / scale, flat_values)
    return list(np.where(np.isfinite(flat_values), rounded, np.array(None)).tolist())


def build_error_bars(values: ArrayLike, low: ArrayLike, high: ArrayLike) -> dict[str, Any]:
    """Return Plotly's `error_x` or `error_y` for `values` with intervals from `low` to `high`, all `[count]`."""
    return {
        "array": serialize_numbers(np.subtract(high, values)),
        "arrayminus": serialize_numbers(np.subtract(values, low)),
        "thickness": 1.5,
        "width": 3,
    }


def build_axis(title: str, **attributes: Any) -> Axis:
    """Return an axis with `title` and further Plotly `attributes`."""
    return {"title": {"text": escape_label(title)}, **attributes}


def build_swept_axis(title: str, values: Iterable[float]) -> Axis:
    """Return an axis that is logarithmic if `values` span a wide range, with a tick at each value if there are few."""
    ticks = sorted(set(values))
    is_logarithmic = bool(ticks) and ticks[0] > 0 and ticks[-1] >= _MIN_LOG_AXIS_RATIO * ticks[0]
    axis = build_axis(title, type="log" if is_logarithmic else "linear")
    if len(ticks) <= _MAX_TICK_COUNT:
        axis |= {"tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}
    return axis


def build_plot(traces: Sequence[Trace], x_axis: Axis, y_axis: Axis, **layout: Any) -> Plot:
    """Return a 2D figure. The page hides its legend while too many traces pass the filter."""
    defaults = {"xaxis": x_axis, "yaxis": y_axis, "meta": {"maxLegendItemCount": _MAX_LEGEND_ITEM_COUNT}}
    return {"data": traces, "layout": defaults | layout}


def build_ranking_trace(
    names: Sequence[str], values: ArrayLike, colors: str | Sequence[str], **attributes: Any
) -> Trace:
    """Return one marker for each of `names`, at `values` `[name_count]`. The page's filter matches its `ids`."""
    return {
        "x": serialize_numbers(values),
        "y": [escape_label(name) for name in names],
        "ids": names,
        "mode": "markers",
        "marker": {"color": colors, "size": 9},
        "showlegend": False,
        **attributes,
    }


def build_ranking_plot(traces: Sequence[Trace], x_title: str, row_height: int = 28, **layout: Any) -> Plot:
    """Return a figure with one row of `row_height` pixels for each name that passes the filter, from the top."""
    name_axis = {"type": "category", "autorange": "reversed", "showline": False, "dtick": 1, "ticklabelstandoff": 6}
    return build_plot(traces, build_axis(x_title), name_axis, meta={"rowHeight": row_height}, **layout)
