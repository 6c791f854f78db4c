"""The sentence that names the leader of a ranking and states whether its lead is significant."""

import math
from collections.abc import Callable, Collection, Mapping

from aminoaseed.metrics.definitions import MetricDefinition
from aminoaseed.report.components.tables import PairedTest

_MAX_LISTED_TIE_COUNT = 3

type TestLookup = Callable[[str, str], PairedTest | None]
"""Return the test of the first name's score minus the second's, or None if the pair was not tested."""


def find_leader(metric: MetricDefinition, values: Mapping[str, float], get_test: TestLookup) -> tuple[str, list[str]]:
    """Return the name with the best of `values`, and the names that are tied with it, best first.

    A name is tied if its value is equal or if its paired test is not significant. At least one value must be defined.
    """
    leader, *others = _rank_names(metric, values)
    tied_names = []
    for name in others:
        test = get_test(leader, name)
        if values[name] == values[leader] or (test is not None and not test.is_significant):
            tied_names.append(name)
    return leader, tied_names


def describe_lead(
    metric: MetricDefinition, values: Mapping[str, float], get_test: TestLookup, controls: Collection[str] = ()
) -> str:
    """Return one sentence that names the leader, the size of its lead and whether that is significant.

    Args:
        metric: The definition of the scores. It must have a direction.
        values: The stored score of each name. NaN is undefined.
        get_test: The paired tests.
        controls: The names that are controls.
    """
    names = _rank_names(metric, values)
    labels = {name: f"the control {name}" if name in controls else name for name in names}
    scores = {name: _append_unit(metric.format_value(values[name]), metric.unit) for name in names}
    if not names:
        return "no score is defined."
    if len(names) == 1:
        return f"only {labels[names[0]]} has a score, {scores[names[0]]}."

    leader, tied_names = find_leader(metric, values, get_test)
    runner_up = tied_names[-1] if tied_names else names[1]
    lead = abs(values[leader] - values[runner_up])
    lead_text = _append_unit(metric.format_value(lead), metric.difference_unit)
    if tied_names:
        ties = _join_phrases([f"{labels[name]} ({scores[name]})" for name in tied_names])
        if lead == 0:
            reason = "their scores are equal"
        elif len(tied_names) == 1:
            reason = f"its lead of {lead_text} is not significant"
        else:
            reason = f"its leads of up to {lead_text} are not significant"
        return f"{labels[leader]} ({scores[leader]}) is tied with {ties}; {reason}."

    opening = f"{labels[leader]} leads with {scores[leader]}, {lead_text} better than {labels[runner_up]}"
    test = get_test(leader, runner_up)
    if test is None:
        return f"{opening}; no paired test exists, so it is unknown whether the lead is significant."
    low, high = sorted((metric.direction * test.low, metric.direction * test.high))
    interval = f"{metric.format_value(low)} to {metric.format_value(high)}"
    return f"{opening}; the lead is significant (95% interval {interval})."


def _rank_names(metric: MetricDefinition, values: Mapping[str, float]) -> list[str]:
    defined_names = [name for name, value in values.items() if not math.isnan(value)]
    return sorted(defined_names, key=lambda name: -metric.direction * values[name])


def _append_unit(text: str, unit: str) -> str:
    return text + unit if unit in ("", "%") else f"{text} {unit}"


def _join_phrases(phrases: list[str]) -> str:
    if len(phrases) > _MAX_LISTED_TIE_COUNT:
        listed_count = _MAX_LISTED_TIE_COUNT - 1
        phrases = [*phrases[:listed_count], f"{len(phrases) - listed_count} others"]
    *initial_phrases, last_phrase = phrases
    return f"{', '.join(initial_phrases)} and {last_phrase}" if initial_phrases else last_phrase
