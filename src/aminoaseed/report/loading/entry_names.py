"""Display names of leaderboard entries. Each has only the qualifiers that distinguish it from the others."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from aminoaseed.report.loading.entries import LeaderboardEntry
from aminoaseed.report.loading.names import shorten_absolute_paths

# The default representation of a tokenizer with a codebook is "auto"; in release 0.1 it was "codes".
_DEFAULT_REPRESENTATIONS = ("auto", "codes")


def assign_entry_names(
    entries: Sequence[LeaderboardEntry], source_names: Mapping[Path, str], run_names: Mapping[Path, str]
) -> None:
    """Set `name` and `short_name` of all `entries`.

    Args:
        entries: All entries of the report.
        source_names: The display name of each entry's `source`.
        run_names: The display name of each run directory.
    """
    labels = shorten_absolute_paths(entry.tokenizer for entry in entries)
    for entry, label in zip(entries, labels, strict=True):
        entry.name = _substitute_run_name(label, entry.source.parent, run_names)

    distinct_tokenizers = {(entry.name, entry.tokenizer_id) for entry in entries}
    tokenizer_counts = Counter(name for name, _ in distinct_tokenizers)
    has_several_protocols = len({entry.protocol for entry in entries}) > 1
    for entry in entries:
        if tokenizer_counts[entry.name] > 1:
            entry.name += f" · {entry.tokenizer_id[:6]}"
        entry.short_name = entry.name
        if _is_ablation(entry, entries):
            entry.name += f" ({entry.representation})"
        if has_several_protocols and entry.protocol != "default":
            entry.name += f" [{entry.protocol} protocol]"
    _qualify_duplicates(entries, lambda entry: source_names[entry.source])
    _qualify_duplicates(entries, lambda entry: entry.representation)


def _substitute_run_name(label: str, directory: Path, run_names: Mapping[Path, str]) -> str:
    """Return the run's display name for a label that a run's final benchmark derived from the run directory."""
    stem, separator, variant = label.partition(":")
    if directory in run_names and stem == directory.name:
        return run_names[directory] + separator + variant
    return label


def _is_ablation(entry: LeaderboardEntry, entries: Sequence[LeaderboardEntry]) -> bool:
    """Return whether the probe's input was modified, or is not the default input that another entry has."""
    if "+" in entry.representation:
        return True
    representations = {other.representation for other in entries if other.tokenizer_id == entry.tokenizer_id}
    for default in _DEFAULT_REPRESENTATIONS:
        if default in representations:
            return entry.representation != default
    return False


def _qualify_duplicates(entries: Sequence[LeaderboardEntry], get_qualifier: Callable[[LeaderboardEntry], str]) -> None:
    name_counts = Counter(entry.name for entry in entries)
    for entry in entries:
        if name_counts[entry.name] > 1:
            entry.name += f" · {get_qualifier(entry)}"
