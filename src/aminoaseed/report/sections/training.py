"""The section of training runs: their curves, their outcomes and the settings in which they differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aminoaseed.metrics.definitions import MAIN_LOGGED_METRICS, MetricDefinition, get_metric_definition
from aminoaseed.report.components.panels import Panel, Section, View
from aminoaseed.report.components.plots import Palette, Trace, build_axis, build_plot, escape_label
from aminoaseed.report.components.tables import (
    PanelTable,
    TableCell,
    TableColumn,
    TableRow,
    build_metric_cell,
    build_metric_column,
    is_number,
)
from aminoaseed.report.loading.names import format_setting, shorten_absolute_paths
from aminoaseed.report.loading.runs import LoadedRun
from aminoaseed.results.training_log import LoggedCurve

_MAX_POINT_COUNT = 200
_MAX_MARKER_COUNT = 20
_MAX_RUN_COLUMN_COUNT = 6
_HIDDEN_SETTINGS = ("run_dir",)
_HIDDEN_CURVES = ("validation/chains",)


def build_training_section(runs: Sequence[LoadedRun], palette: Palette) -> Section:
    """Return the section with the panels `training-curves`, `validation-curves`, `runs` and `settings`."""
    logged_names = dict.fromkeys(name for run in runs for name in run.curves if name not in _HIDDEN_CURVES)
    main_names = [name for name in MAIN_LOGGED_METRICS if name in logged_names]
    training_views: list[View] = []
    validation_views: list[View] = []
    for name in dict.fromkeys([*main_names, *logged_names]):
        views = validation_views if name.startswith("validation/") else training_views
        views.append(_build_curve_view(name, runs, palette))
    panels = [
        Panel(
            "training-curves",
            "On training chains",
            f"A curve of more than {_MAX_POINT_COUNT} points is averaged over adjacent steps.",
            training_views,
        ),
        Panel(
            "validation-curves",
            "On validation chains",
            "Losses are comparable only between runs with the same data and loss terms.",
            validation_views,
        ),
        Panel(
            "runs",
            "Runs",
            "An unfinished run has crashed, was stopped or is still running; its last validation is shown. "
            "The loss of a diverged run became NaN or infinite.",
            [View(table=_build_outcome_table(runs))] if runs else [],
            is_wide=True,
        ),
        Panel("settings", "Settings that differ", "", _build_settings_views(runs), is_wide=True),
    ]
    return Section("training", "Training", panels)


def build_setting_cell(value: Any) -> TableCell:
    """Return the cell for the value of a setting. A number is sorted numerically."""
    return TableCell(format_setting(value), value if is_number(value) else None)


def _build_curve_view(name: str, runs: Sequence[LoadedRun], palette: Palette) -> View:
    metric = get_metric_definition(name)
    traces = []
    for run in runs:
        if name in run.curves:
            traces += _build_curve_traces(run, run.curves[name], metric, palette)
    x_axis = build_axis("Step", rangemode="tozero")
    y_axis = build_axis(metric.label, exponentformat="e")
    return View(metric.title, build_plot(traces, x_axis, y_axis))


def _build_curve_traces(run: LoadedRun, curve: LoggedCurve, metric: MetricDefinition, palette: Palette) -> list[Trace]:
    """Return the trace of the finite values of `curve` and, if the run diverged, a cross at the last of them."""
    is_finite = np.isfinite(curve.values)
    steps, values = _downsample_curve(LoggedCurve(curve.steps[is_finite], metric.scale * curve.values[is_finite]))
    mode = "lines+markers" if len(steps) <= _MAX_MARKER_COUNT else "lines"
    trace = palette.build_trace(run.name, steps, values, mode)
    divergence_step = run.find_divergence_step()
    if divergence_step is None:
        return [trace]
    trace["name"] = escape_label(f"{run.name} (NaN from step {divergence_step:,})")
    trace["showlegend"] = True
    cross = palette.build_trace(run.name, steps[-1:], values[-1:], "markers+text", marker={"symbol": "x", "size": 13})
    cross |= {"name": trace["name"], "text": "NaN", "textposition": "top center", "cliponaxis": False}
    return [trace, cross | {"showlegend": False}]


def _downsample_curve(curve: LoggedCurve) -> LoggedCurve:
    if len(curve.steps) <= _MAX_POINT_COUNT:
        return curve
    edges = np.linspace(0, len(curve.steps), _MAX_POINT_COUNT + 1).astype(int)
    bin_sizes = np.diff(edges)
    mean_steps = np.add.reduceat(curve.steps, edges[:-1]) / bin_sizes
    mean_values = np.add.reduceat(curve.values, edges[:-1]) / bin_sizes
    return LoggedCurve(mean_steps.round(), mean_values)


def _build_outcome_table(runs: Sequence[LoadedRun]) -> PanelTable:
    names = [name for name in MAIN_LOGGED_METRICS if any(name in run.final_metrics for run in runs)]
    metrics = {name: get_metric_definition(name) for name in names}
    rows = []
    for run in runs:
        cells = [TableCell(run.name), TableCell(_describe_state(run)), TableCell(f"{run.last_step:,}", run.last_step)]
        cells += [build_metric_cell(metric, run.final_metrics.get(name)) for name, metric in metrics.items()]
        rows.append(TableRow(cells, run.name))
    columns = [TableColumn("Run"), TableColumn("State"), TableColumn("Last logged step")]
    columns += [build_metric_column(metric) for metric in metrics.values()]
    return PanelTable(columns, rows)


def _describe_state(run: LoadedRun) -> str:
    divergence_step = run.find_divergence_step()
    if divergence_step is not None:
        return f"diverged at step {divergence_step:,}"
    if run.is_finished:
        return "finished"
    max_steps = run.settings.get("trainer.max_steps")
    # A FLOP budget overrides `trainer.max_steps`.
    if isinstance(max_steps, int) and max_steps > 0 and not run.settings.get("flop_budget"):
        return f"unfinished at {run.last_step / max_steps:.0%}"
    return "unfinished"


def _build_settings_views(all_runs: Sequence[LoadedRun]) -> list[View]:
    runs = [run for run in all_runs if run.settings]
    values_by_key = {}
    for key in dict.fromkeys(key for run in runs for key in run.settings if key not in _HIDDEN_SETTINGS):
        values = shorten_absolute_paths(run.settings.get(key, "") for run in runs)
        if any(value != values[0] for value in values):
            values_by_key[key] = values
    if not values_by_key:
        return []

    if len(runs) <= _MAX_RUN_COLUMN_COUNT < len(values_by_key):
        titles = ["Setting", *(run.name for run in runs)]
        rows = []
        for key, values in values_by_key.items():
            rows.append(TableRow([TableCell(key), *(TableCell(format_setting(value)) for value in values)]))
    else:
        titles = ["Run", *values_by_key]
        rows = []
        for run, *values in zip(runs, *values_by_key.values(), strict=True):
            rows.append(TableRow([TableCell(run.name), *map(build_setting_cell, values)], run.name))
    return [View(table=PanelTable([TableColumn(title) for title in titles], rows))]
