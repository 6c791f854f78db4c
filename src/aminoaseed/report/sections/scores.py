"""The section of benchmark scores: the leaderboard, each task, and the tokenizers' profiles."""

from collections.abc import Sequence

from aminoaseed.metrics.definitions import get_metric_definition
from aminoaseed.report.components.panels import Panel, Section, View
from aminoaseed.report.components.plots import GRAY, Palette, build_error_bars, build_ranking_plot, build_ranking_trace
from aminoaseed.report.components.tables import (
    PanelTable,
    TableCell,
    TableColumn,
    build_metric_cell,
    build_metric_column,
)
from aminoaseed.report.leaderboard import Leaderboard, build_entry_rows, build_score_cells
from aminoaseed.report.loading.entries import LeaderboardEntry
from aminoaseed.report.rankings import Ranking, stack_scores
from aminoaseed.results.score_tables import ResultRow

_PROFILE_COLUMNS = ("codes", "bits_per_residue", "residues_per_second", "changed_by_noise", "changed_by_cut")
_SAMPLE_COLUMNS = ("chains", "coverage")
_LEAK_COLUMNS = ("leaked_sequences", "leaked_groups")
# An entry's name already states these settings.
_PROBE_INPUT_SETTINGS = ("representation=", "amino_acids=", "mask=")
_PROBE_INPUT_COLUMN = TableColumn("Probe input", description="The input with the best validation score.")
_SETTINGS_COLUMN = TableColumn("Settings", description="The benchmark settings that differ between the rows.")
_SEQUENCE_COLUMN = TableColumn("Uses the sequence", description="Whether the tokens depend on the amino acids.")

type _CellColumns = dict[TableColumn, list[TableCell]]


def build_scores_section(
    entries: Sequence[LeaderboardEntry],
    rankings: Sequence[Ranking],
    leaderboards: Sequence[Leaderboard],
    palette: Palette,
) -> Section:
    """Return the section with the panels `leaderboard`, `tasks` and `profiles`."""
    protocols = " and ".join(leaderboard.protocol for leaderboard in leaderboards)
    leaderboard_panel = Panel(
        "leaderboard",
        "Leaderboard",
        f"Scores under the {protocols} protocol, with 95% intervals. The best visible score of a column is bold. "
        '"tie" marks it and the scores that are not significantly worse in a paired test. A control has no access '
        "to the structure, so a useful tokenizer beats it. Click a heading to sort.",
        [View(f"{leaderboard.protocol} protocol", table=leaderboard.build_table()) for leaderboard in leaderboards],
        is_wide=True,
    )
    tasks_panel = Panel(
        "tasks",
        "Each task",
        "Each row is compared with the best visible row. A difference is significant if its paired 95% interval "
        "excludes 0, which is possible even if the two scores' intervals overlap. Tokenizers that were not scored "
        "together, on the same chains, are not tested.",
        [_build_task_view(ranking, palette) for ranking in rankings],
        is_wide=True,
    )
    profiles_panel = Panel(
        "profiles",
        "The tokenizers",
        "Measured on the bundled chains. Speeds are comparable only if they come from the same machine.",
        _build_profile_views([entry for entry in entries if entry.profile]),
        is_wide=True,
    )
    return Section("scores", "Scores", [leaderboard_panel, tasks_panel, profiles_panel])


def _build_task_view(ranking: Ranking, palette: Palette) -> View:
    entries = list(ranking.entries.values())
    scores = list(ranking.get_scores().values())
    rows = [score.row for score in scores]
    shared_settings, differing_settings = _partition_settings(rows)

    columns = {build_metric_column(ranking.metric, is_ranked=True): build_score_cells(ranking, entries)}
    columns |= _build_numeric_columns(rows, _SAMPLE_COLUMNS)
    leak_columns = _build_numeric_columns(rows, _LEAK_COLUMNS)
    columns |= {column: cells for column, cells in leak_columns.items() if any(cell.value for cell in cells)}
    columns[_PROBE_INPUT_COLUMN] = [TableCell(row.get("probe_input", "")) for row in rows]
    columns[_SETTINGS_COLUMN] = [TableCell(settings) for settings in differing_settings]

    values, low, high = stack_scores(scores, ranking.metric)
    names = list(ranking.entries)
    error_bars = build_error_bars(values, low, high) | {"color": GRAY}
    trace = build_ranking_trace(names, values, [palette.get_color(name) for name in names], error_x=error_bars)
    return View(
        ranking.label,
        build_ranking_plot([trace], ranking.metric.label),
        _build_entry_table(entries, columns, shows_differences=True),
        _format_task_note(ranking, rows, shared_settings),
    )


def _partition_settings(rows: Sequence[ResultRow]) -> tuple[str, list[str]]:
    """Return the settings that all `rows` share, and the other settings of each row."""
    row_settings = []
    for row in rows:
        overrides = row.get("settings", "").split()
        row_settings.append([override for override in overrides if not override.startswith(_PROBE_INPUT_SETTINGS)])
    shared = [override for override in row_settings[0] if all(override in settings for settings in row_settings)]
    differing = [" ".join(override for override in settings if override not in shared) for settings in row_settings]
    return " ".join(shared), differing


def _format_task_note(ranking: Ranking, rows: Sequence[ResultRow], shared_settings: str) -> str:
    notes = []
    if mean_of := ranking.measure.task.mean_of:
        notes.append(f"the mean over {mean_of.replace(' ', ', ')}")
    notes += dict.fromkeys(row["note"] for row in rows if row.get("note", "") not in ("", "undefined"))
    if shared_settings:
        notes.append(f"run with {shared_settings}")
    return " ".join(f"{note[0].upper()}{note[1:]}." for note in notes)


def _build_profile_views(entries: Sequence[LeaderboardEntry]) -> list[View]:
    if not entries:
        return []
    profiles = [entry.profile for entry in entries]
    columns = _build_numeric_columns(profiles, _PROFILE_COLUMNS)
    answers = {"true": "yes", "false": "no"}
    flags = [profile.get("sees_sequence", "").lower() for profile in profiles]
    columns[_SEQUENCE_COLUMN] = [TableCell(answers.get(flag, "")) for flag in flags]
    return [View(table=_build_entry_table(entries, columns))]


def _build_numeric_columns(rows: Sequence[ResultRow], names: Sequence[str]) -> _CellColumns:
    columns = {}
    for name in names:
        metric = get_metric_definition(name)
        columns[build_metric_column(metric)] = [build_metric_cell(metric, _parse_cell(row, name)) for row in rows]
    return columns


def _parse_cell(row: ResultRow, name: str) -> float | None:
    try:
        return float(row.get(name, ""))
    except ValueError:
        return None


def _build_entry_table(
    entries: Sequence[LeaderboardEntry], columns: _CellColumns, shows_differences: bool = False
) -> PanelTable:
    nonempty_columns = {column: cells for column, cells in columns.items() if any(cell.text for cell in cells)}
    rows = build_entry_rows(entries, list(nonempty_columns.values()))
    return PanelTable([TableColumn("Tokenizer"), *nonempty_columns], rows, shows_differences)
