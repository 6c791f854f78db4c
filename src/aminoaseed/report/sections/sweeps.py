"""The section of sweeps: each sweep's trials, and its metrics against each swept number."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from aminoaseed.metrics.definitions import MAIN_LOGGED_METRICS, Direction, get_metric_definition
from aminoaseed.report.components.panels import Panel, Section, View
from aminoaseed.report.components.plots import (
    Palette,
    Trace,
    build_axis,
    build_plot,
    build_ranking_plot,
    build_ranking_trace,
    build_swept_axis,
    escape_label,
)
from aminoaseed.report.components.tables import (
    PanelTable,
    TableCell,
    TableColumn,
    TableRow,
    build_metric_cell,
    build_metric_column,
    is_number,
)
from aminoaseed.report.loading.names import format_setting
from aminoaseed.report.loading.sweeps import LoadedSweep, LoadedTrial, TrialState
from aminoaseed.report.sections.training import build_setting_cell

_BUDGET_KEY = "flop_budget"
_SIZE_METRIC = "size/encoder_parameters"
_LOSS_METRIC = "validation/loss"

type _TrialGroups = dict[str, list[LoadedTrial]]


def build_sweeps_section(sweeps: Sequence[LoadedSweep]) -> Section:
    """Return the section. The ids of a sweep's panels start with `sweep-NAME`."""
    panels = []
    used_prefixes = set()
    for number, sweep in enumerate(sweeps, start=1):
        prefix = _create_slug(f"sweep-{sweep.name}")
        if prefix in used_prefixes:
            prefix = f"{prefix}-{number}"
        used_prefixes.add(prefix)
        figure_panels = _build_isoflop_panels(sweep, prefix)
        figure_panels += [_build_key_panel(sweep, key, prefix) for key in sweep.key_names if _is_numeric(sweep, key)]
        panels.append(_build_trials_panel(sweep, prefix))
        panels += figure_panels or [_build_by_trial_panel(sweep, prefix)]
    return Section("sweeps", "Sweeps", panels)


def _create_slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


def _get_metric_names(sweep: LoadedSweep) -> list[str]:
    """Return the sweep's own metric, then the main metrics, then those of each task, as far as any trial has them."""
    recorded_names = dict.fromkeys(name for trial in sweep.trials for name in trial.metrics)
    task_names = [name for name in recorded_names if name.startswith("bench/")]
    ordered_names = dict.fromkeys([sweep.metric, *MAIN_LOGGED_METRICS, *task_names])
    return [name for name in ordered_names if name in recorded_names]


def _build_trials_panel(sweep: LoadedSweep, prefix: str) -> Panel:
    names = [name for name in _get_metric_names(sweep) if name == sweep.metric or name in MAIN_LOGGED_METRICS]
    metrics = {name: get_metric_definition(name) for name in names}
    if sweep.metric in metrics:
        metrics[sweep.metric] = replace(metrics[sweep.metric], direction=sweep.direction)
    best_trial = sweep.find_best_trial()
    rows = []
    for trial in sweep.trials:
        cells = [TableCell(trial.path.name)]
        cells += [build_setting_cell(trial.values[key]) for key in sweep.key_names]
        cells.append(TableCell(trial.state))
        for name, metric in metrics.items():
            cell = build_metric_cell(metric, trial.metrics.get(name))
            cells.append(replace(cell, is_best=trial is best_trial and name == sweep.metric))
        rows.append(TableRow(cells, trial.name))
    columns = [TableColumn(title) for title in ("Trial", *sweep.key_names, "State")]
    columns += [build_metric_column(metric) for metric in metrics.values()]

    finished_count = sum(trial.state == TrialState.FINISHED for trial in sweep.trials)
    caption = f"{finished_count} of {len(rows)} trials have finished."
    if sweep.metric:
        verb = "maximizes" if sweep.direction == Direction.HIGHER else "minimizes"
        caption += f" The sweep {verb} {sweep.metric}; the best finished trial is marked."
    views = [View(table=PanelTable(columns, rows))]
    return Panel(f"{prefix}-trials", f"{sweep.name}: trials", caption, views, is_wide=True)


def _build_key_panel(sweep: LoadedSweep, key: str, prefix: str) -> Panel:
    dependent_keys = [other for other in sweep.key_names if other != key and _is_determined_by(sweep, other, key)]
    independent_keys = [other for other in sweep.key_names if other != key and other not in dependent_keys]
    palette = Palette()
    views = []
    for name in _get_metric_names(sweep):
        metric = get_metric_definition(name)
        trials = [trial for trial in sweep.trials if name in trial.metrics]
        groups = _group_trials(sweep, trials, independent_keys)
        traces = _build_series(groups, lambda trial: trial.values[key], name, palette)
        x_axis = build_swept_axis(key, (trial.values[key] for trial in trials))
        views.append(View(metric.title, build_plot(traces, x_axis, build_axis(metric.label))))

    caption = "Each point is one trial."
    if dependent_keys:
        caption += f" This axis also changes {' and '.join(dependent_keys)}."
    if any(trial.metrics and trial.state != TrialState.FINISHED for trial in sweep.trials):
        caption += " An open circle is the last validation of an unfinished trial."
    return Panel(f"{prefix}-{_create_slug(key)}", f"{sweep.name}: {key}", caption, views)


def _build_by_trial_panel(sweep: LoadedSweep, prefix: str) -> Panel:
    palette = Palette()
    views = []
    for name in _get_metric_names(sweep):
        metric = get_metric_definition(name)
        trials = [trial for trial in sweep.trials if name in trial.metrics]
        trial_names = [trial.name for trial in trials]
        values = [metric.scale * trial.metrics[name] for trial in trials]
        trace = build_ranking_trace(trial_names, values, [palette.get_color(name) for name in trial_names])
        views.append(View(metric.title, build_ranking_plot([trace], metric.label)))
    return Panel(f"{prefix}-by-trial", f"{sweep.name}: side by side", "Each point is one trial.", views)


def _build_isoflop_panels(sweep: LoadedSweep, prefix: str) -> list[Panel]:
    trials = [
        trial
        for trial in sweep.trials
        if {_SIZE_METRIC, _LOSS_METRIC} <= trial.metrics.keys() and is_number(trial.values.get(_BUDGET_KEY))
    ]
    if not trials:
        return []
    trials.sort(key=lambda trial: trial.values[_BUDGET_KEY])
    design_keys = [key for key in sweep.key_names if key != _BUDGET_KEY and not key.startswith("model.encoder.")]
    loss_axis = build_axis(get_metric_definition(_LOSS_METRIC).label)

    curves = _group_trials(sweep, trials, [_BUDGET_KEY, *design_keys])
    isoflop_traces = _build_series(curves, lambda trial: trial.metrics[_SIZE_METRIC], _LOSS_METRIC, Palette())
    sizes = sorted({trial.metrics[_SIZE_METRIC] for trial in trials})
    size_axis = build_axis(get_metric_definition(_SIZE_METRIC).label, type="log", tickvals=sizes, tickformat=".2~s")
    isoflop_panel = Panel(
        f"{prefix}-isoflop",
        f"{sweep.name}: IsoFLOP curves",
        "Each curve spends one budget on encoders of several sizes; a larger encoder gets fewer steps.",
        [View(plot=build_plot(isoflop_traces, size_axis, loss_axis))],
    )

    best_trials = [min(curve, key=lambda trial: trial.metrics[_LOSS_METRIC]) for curve in curves.values()]
    designs = _group_trials(sweep, best_trials, design_keys)
    minimum_traces = _build_series(designs, lambda trial: trial.values[_BUDGET_KEY], _LOSS_METRIC, Palette())
    budget_axis = build_swept_axis("Budget, FLOPs", (trial.values[_BUDGET_KEY] for trial in best_trials))
    minimum_panel = Panel(
        f"{prefix}-best-by-budget",
        f"{sweep.name}: best loss by budget",
        "The lowest point of each IsoFLOP curve.",
        [View(plot=build_plot(minimum_traces, budget_axis | {"type": "log"}, loss_axis))],
    )
    return [isoflop_panel, minimum_panel]


def _build_series(
    groups: _TrialGroups, get_x: Callable[[LoadedTrial], float], metric_name: str, palette: Palette
) -> list[Trace]:
    """Return one curve of the metric `metric_name` against `get_x` for each of `groups`."""
    scale = get_metric_definition(metric_name).scale
    traces = []
    for name, group in groups.items():
        trials = sorted(group, key=get_x)
        symbols = ["circle" if trial.state == TrialState.FINISHED else "circle-open" for trial in trials]
        trace = palette.build_trace(
            name,
            [get_x(trial) for trial in trials],
            [scale * trial.metrics[metric_name] for trial in trials],
            "lines+markers",
            marker={"symbol": symbols, "size": 8},
            hovertext=[escape_label(trial.name) for trial in trials],
            showlegend=bool(name),
            # The filter matches the names of trials, and a curve consists of several.
            legendgroup=None,
        )
        traces.append(trace)
    return traces


def _group_trials(sweep: LoadedSweep, trials: Sequence[LoadedTrial], keys: Sequence[str]) -> _TrialGroups:
    groups: _TrialGroups = {}
    for trial in trials:
        groups.setdefault(sweep.format_values(trial, keys), []).append(trial)
    return groups


def _is_numeric(sweep: LoadedSweep, key: str) -> bool:
    return all(is_number(trial.values[key]) for trial in sweep.trials)


def _is_determined_by(sweep: LoadedSweep, key: str, other_key: str) -> bool:
    """Return whether the number `key` is a function of `other_key`, as the code width is at a fixed codebook volume."""
    pairs = {(format_setting(trial.values[other_key]), format_setting(trial.values[key])) for trial in sweep.trials}
    return _is_numeric(sweep, key) and len(pairs) == len(dict(pairs))
