"""The sentences that open the report."""

from collections.abc import Sequence

from aminoaseed.metrics.definitions import get_metric_definition
from aminoaseed.report.components.page import Finding
from aminoaseed.report.leaderboard import Leaderboard, build_leaderboard_column
from aminoaseed.report.loading.runs import LoadedRun
from aminoaseed.report.loading.sweeps import LoadedSweep
from aminoaseed.report.verdicts import describe_lead

# These describe a codebook and not a task, and favor a small codebook.
_CODEBOOK_PERSPECTIVES = ("distinctiveness", "utilization")


def build_findings(
    leaderboards: Sequence[Leaderboard], sweeps: Sequence[LoadedSweep], runs: Sequence[LoadedRun]
) -> list[Finding]:
    """Return the leader of each type of task, the best trial of each sweep, and a warning for each diverged run."""
    findings = []
    for leaderboard in leaderboards:
        findings += _describe_leaders(leaderboard, names_protocol=len(leaderboards) > 1)
    for sweep in sweeps:
        findings.append(Finding(f"Sweep {sweep.name}", _describe_best_trial(sweep)))
    for run in runs:
        divergence_step = run.find_divergence_step()
        if divergence_step is not None:
            sentence = f"diverged; its loss is NaN or infinite from step {divergence_step:,}."
            findings.append(Finding(f"Run {run.name}", sentence, is_warning=True))
    return findings


def _describe_leaders(leaderboard: Leaderboard, names_protocol: bool) -> list[Finding]:
    rankings = [ranking for ranking in leaderboard.rankings if ranking.metric.direction]
    task_rankings = [ranking for ranking in rankings if ranking.measure.perspective not in _CODEBOOK_PERSPECTIVES]
    controls = {entry.name for entry in leaderboard.entries if entry.is_control}
    findings = []
    for ranking in task_rankings or rankings:
        column = build_leaderboard_column(ranking)
        topic = f"{column.title} ({column.detail}, {column.dataset})"
        if names_protocol:
            topic += f" under the {leaderboard.protocol} protocol"
        findings.append(Finding(topic, describe_lead(ranking.metric, ranking.get_values(), ranking.get_test, controls)))
    return findings


def _describe_best_trial(sweep: LoadedSweep) -> str:
    if not sweep.metric:
        return "its file names no metric, so no trial is the best."
    trial = sweep.find_best_trial()
    if trial is None:
        return f"no finished trial has the metric {sweep.metric}."
    metric = get_metric_definition(sweep.metric)
    value = f"{metric.format_value(trial.metrics[sweep.metric])} {metric.unit}".strip()
    return f"the best trial is {trial.name}, with {sweep.metric} of {value}; trials are not tested for significance."
