"""Panels that compare a probe's scores across its inputs: masked tokens, codes, ids and continuous outputs."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from aminoaseed.report.components.panels import Panel, View
from aminoaseed.report.components.plots import (
    Palette,
    build_axis,
    build_error_bars,
    build_plot,
    build_ranking_plot,
    build_ranking_trace,
    escape_label,
)
from aminoaseed.report.loading.entries import StoredScore
from aminoaseed.report.rankings import Ranking, stack_scores

_MASK_SUFFIX_PATTERN = re.compile(r"(.*)\+mask(\d*\.?\d+(?:e-\d+)?)")
_GROUPED_ROW_HEIGHT = 56


def build_probe_input_panels(rankings: Sequence[Ranking], palette: Palette) -> list[Panel]:
    """Return the panels `noise` and `representations`, with a view for each ranking that has such a comparison."""
    noise_views = []
    representation_views = []
    for ranking in rankings:
        if ranking.measure.perspective == "effectiveness":
            noise_views += _build_noise_views(ranking, palette)
            representation_views += _build_representation_views(ranking)
    return [
        Panel("noise", "Noise", "The probe's score as more tokens are masked, with 95% intervals.", noise_views),
        Panel(
            "representations",
            "Discrete against continuous",
            "The probe's score from the tokens, and from other inputs such as the encoder's output before "
            'quantization. "auto" is the better of the code vectors and the ids, chosen on validation data.',
            representation_views,
        ),
    ]


def _parse_representation(representation: str) -> tuple[str, float]:
    """Split a representation such as `codes+mask0.5` into the probe's input and the masked fraction."""
    match = _MASK_SUFFIX_PATTERN.fullmatch(representation)
    return (match[1], float(match[2])) if match else (representation, 0.0)


def _build_noise_views(ranking: Ranking, palette: Palette) -> list[View]:
    scores_by_curve: dict[tuple[str, str], dict[float, StoredScore]] = {}
    for entry in ranking.entries.values():
        probe_input, masked_fraction = _parse_representation(entry.representation)
        scores = scores_by_curve.setdefault((entry.short_name, probe_input), {})
        scores.setdefault(masked_fraction, entry.scores[ranking.measure])
    scores_by_curve = {key: scores for key, scores in scores_by_curve.items() if len(scores) > 1}
    curve_counts = Counter(name for name, _ in scores_by_curve)
    traces = []
    for (name, probe_input), scores in scores_by_curve.items():
        fractions = sorted(scores)
        values, low, high = stack_scores((scores[fraction] for fraction in fractions), ranking.metric)
        label = name if curve_counts[name] == 1 else f"{name} ({probe_input})"
        error_bars = build_error_bars(values, low, high)
        percentages = 100 * np.array(fractions)
        trace = palette.build_trace(label, percentages, values, "lines+markers", error_y=error_bars, legendgroup=name)
        traces.append(trace)
    plot = build_plot(traces, build_axis("Tokens masked, %"), build_axis(ranking.metric.label))
    return [View(ranking.label, plot)] if traces else []


def _build_representation_views(ranking: Ranking) -> list[View]:
    scores_by_input: dict[str, dict[str, StoredScore]] = {}
    for entry in ranking.entries.values():
        probe_input, masked_fraction = _parse_representation(entry.representation)
        if not entry.is_control and not masked_fraction:
            scores_by_input.setdefault(probe_input, {}).setdefault(entry.short_name, entry.scores[ranking.measure])
    input_counts = Counter(name for scores in scores_by_input.values() for name in scores)
    palette = Palette(["auto", "continuous", "codes", "ids"])
    traces = []
    for probe_input, scores in sorted(scores_by_input.items()):
        names = [name for name in scores if input_counts[name] > 1]
        if not names:
            continue
        values, low, high = stack_scores((scores[name] for name in names), ranking.metric)
        trace = build_ranking_trace(
            names,
            values,
            palette.get_color(probe_input),
            error_x=build_error_bars(values, low, high),
            orientation="h",
            name=escape_label(probe_input),
            showlegend=True,
        )
        traces.append(trace)
    plot = build_ranking_plot(traces, ranking.metric.label, _GROUPED_ROW_HEIGHT, scattermode="group", scattergap=0.5)
    return [View(ranking.label, plot)] if traces else []
