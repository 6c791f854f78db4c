"""Sensitivity to the first false positive, the score of a search on chains with hierarchical labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aminoaseed.utils.errors import InputError

LEVEL_NAMES = ("family", "superfamily", "fold")
SELF = -1


class LabelHierarchy:
    """Relate chains by dotted labels such as SCOPe's `b.36.1.1`.

    A whole label is a family. Without its last field it is a superfamily, and without its last two a fold. Labels of
    one or two fields have only the first levels. Chains are unrelated if they differ on the coarsest level.

    Args:
        labels: The label of each chain. All have the same number of fields.

    Attributes:
        level_count: The number of levels, which is also the relation of unrelated chains.
        groups: `[level_count, chain_count]` group indices.
        relative_counts: `[chain_count, level_count]`: the other chains whose finest shared level is each level.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        fields = [[field.strip() for field in label.split(".")] for label in labels]
        field_count = len(fields[0])
        for label, label_fields in zip(labels, fields, strict=True):
            if len(label_fields) != field_count or not all(label_fields):
                raise InputError(f"the label {label!r} must have {field_count} non-empty fields, like {labels[0]!r}")
        self.level_count = min(field_count, len(LEVEL_NAMES))
        prefixes = [[".".join(row[: field_count - level]) for row in fields] for level in range(self.level_count)]
        self.groups = np.array([np.unique(names, return_inverse=True)[1] for names in prefixes])
        group_sizes = np.array([np.bincount(groups)[groups] for groups in self.groups])
        self.relative_counts = np.diff(group_sizes, axis=0, prepend=1).T

    def compute_relations(self, query_index: int) -> NDArray[np.int64]:
        """Return `[chain_count]`: the finest level that each chain shares with the query, `level_count` or `SELF`."""
        relations: NDArray[np.int64] = (self.groups != self.groups[:, query_index, None]).sum(0)
        relations[query_index] = SELF
        return relations

    def select_queries(self, is_eligible: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Return the indices of the eligible chains that have relatives on the most levels, and on at least one."""
        level_counts = np.count_nonzero(self.relative_counts, axis=1) * is_eligible
        return np.flatnonzero(level_counts == max(level_counts.max(), 1))

    def count_true_positives(
        self, query_index: int, target_indices: NDArray[np.int64], scores: NDArray[np.float64]
    ) -> NDArray[np.int64]:
        """Return `[level_count]`: the relatives among `target_indices` with higher `scores` than any unrelated one."""
        relations = self.compute_relations(query_index)[target_indices]
        threshold = scores[relations == self.level_count].max(initial=-np.inf)
        return np.bincount(relations[(scores > threshold) & (relations != SELF)], minlength=self.level_count)
