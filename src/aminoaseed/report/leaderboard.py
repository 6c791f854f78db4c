"""The leaderboard: the main rankings of one protocol as a table with a row for each entry."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from aminoaseed.report.components.tables import (
    PanelTable,
    TableCell,
    TableColumn,
    TableRow,
    build_metric_cell,
    build_metric_column,
)
from aminoaseed.report.loading.entries import LeaderboardEntry
from aminoaseed.report.rankings import Ranking

# The leaderboard has all metrics of a perspective that is not listed here.
_HEADLINE_METRICS = {
    "sensitivity": ("spearman",),
    "distinctiveness": ("mean_abs_cosine",),
    "utilization": ("utilization", "effective_codes"),
    "reconstruction": ("rmsd",),
}
_DESCRIPTIONS = {
    "sites": "A probe predicts a binary label for each residue, such as a binding site.",
    "regression": "A probe predicts a number for each residue, such as its flexibility.",
    "classes": "A probe predicts a class for each chain, such as its fold.",
    "chain_regression": "A probe predicts a number for each chain.",
    "residue_classes": "A probe predicts a class for each residue.",
    "effectiveness": "A probe predicts the task's labels from the tokens.",
    "sensitivity": "The similarity of two conformers' tokens predicts their TM-score.",
    "retrieval": "Token alignments rank the structures of a labeled database.",
}


@dataclass(frozen=True)
class Leaderboard:
    """Hold the `rankings` that are the columns of one protocol's leaderboard, and its `entries` in row order."""

    protocol: str
    rankings: list[Ranking]
    entries: list[LeaderboardEntry]

    def build_table(self) -> PanelTable:
        """Return the table. Its column `i + 1` shows `rankings[i]`."""
        columns = [TableColumn("Tokenizer"), *map(build_leaderboard_column, self.rankings)]
        cell_columns = [build_score_cells(ranking, self.entries) for ranking in self.rankings]
        return PanelTable(columns, build_entry_rows(self.entries, cell_columns))


def build_leaderboards(rankings: Sequence[Ranking]) -> list[Leaderboard]:
    """Return one leaderboard for each protocol in `rankings`."""
    leaderboards = []
    for protocol in dict.fromkeys(ranking.measure.protocol for ranking in rankings):
        protocol_rankings = [ranking for ranking in rankings if ranking.measure.protocol == protocol]
        main_rankings = [ranking for ranking in protocol_rankings if _is_main_ranking(ranking)] or protocol_rankings
        entries: dict[str, LeaderboardEntry] = {}
        for ranking in [*main_rankings, *protocol_rankings]:
            entries |= ranking.entries
        leaderboards.append(Leaderboard(protocol, main_rankings, list(entries.values())))
    return leaderboards


def build_leaderboard_column(ranking: Ranking) -> TableColumn:
    """Return the column of `ranking`, titled by its type of task or its perspective."""
    measure = ranking.measure
    topic = measure.task.name if measure.task.mean_of else measure.perspective
    return replace(
        build_metric_column(ranking.metric, is_ranked=True),
        title=topic.replace("_", " ").capitalize(),
        detail=ranking.metric.title,
        dataset=ranking.dataset,
        description=f"{_DESCRIPTIONS.get(topic, '')} {ranking.metric.description}".strip(),
    )


def build_score_cells(ranking: Ranking, entries: Sequence[LeaderboardEntry]) -> list[TableCell]:
    """Return one cell for each of `entries`, with its paired tests against the entries that `ranking` has earlier."""
    row_indices = {entry.name: index for index, entry in enumerate(entries)}
    cells: dict[str, TableCell] = {}
    for name, score in ranking.get_scores().items():
        tests = {row_indices[other]: test for other in cells if (test := ranking.get_test(name, other))}
        cell = build_metric_cell(ranking.metric, score.value, score.low, score.high)
        cells[name] = replace(cell, tests=tests)
    return [cells.get(entry.name, TableCell()) for entry in entries]


def build_entry_rows(
    entries: Sequence[LeaderboardEntry], cell_columns: Sequence[Sequence[TableCell]]
) -> list[TableRow]:
    """Return a row for each of `entries` that has its name and its cell of each of `cell_columns`."""
    rows = []
    for entry, *cells in zip(entries, *cell_columns, strict=True):
        rows.append(TableRow([TableCell(entry.name), *cells], entry.name, entry.is_control))
    return rows


def _is_main_ranking(ranking: Ranking) -> bool:
    measure = ranking.measure
    if measure.task.mean_of:
        return True
    if measure.perspective == "effectiveness":
        # An entry without means, as from a results.csv that is read alone, is shown by its tasks.
        return not all(_has_mean(entry) for entry in ranking.entries.values())
    if measure.perspective not in _HEADLINE_METRICS:
        return True
    return measure.metric in _HEADLINE_METRICS[measure.perspective] and measure.split != "weighted"


def _has_mean(entry: LeaderboardEntry) -> bool:
    return any(measure.task.mean_of for measure in entry.scores)
