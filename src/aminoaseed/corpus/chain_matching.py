"""Match the chains and residues of two structures of one protein by sequence alignment."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from biotite.sequence import ProteinSequence
from biotite.sequence.align import SubstitutionMatrix, align_optimal
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError

MIN_IDENTITY = 0.5
"""Two chains match if this fraction of the shorter one's residues is aligned to identical residues."""
MAX_ALIGNMENT_CELL_COUNT = 5000 * 5000
"""The limit on the product of two lengths. Identical sequences need no alignment and have no limit."""

_GAP_PENALTIES = (-10, -1)
_NONSTANDARD_LETTERS = str.maketrans("UO", "CK")


class ChainMatch(NamedTuple):
    """Hold two chains and their aligned residues.

    Attributes:
        first: A chain of the first structure.
        second: A chain of the second structure.
        indices: `[pair_count, 2]`: the positions of each aligned pair in `first` and in `second`.
    """

    first: Chain
    second: Chain
    indices: NDArray[np.int64]


def match_chains(first_chains: Sequence[Chain], second_chains: Sequence[Chain]) -> list[ChainMatch]:
    """Match chains one to one, and return the matches in the order of `first_chains`.

    Pairs are taken in order of decreasing sequence identity. Among near ties, which copies of one protein with
    different unresolved loops produce, equal chain ids take precedence, and then the order in the files.
    """
    align = cache(align_sequences)
    candidates = []
    for first_index, first in enumerate(track_progress(first_chains, "Aligning chains")):
        for second_index, second in enumerate(second_chains):
            indices, identity = align(first.sequence, second.sequence)
            if identity >= MIN_IDENTITY:
                priority = (-round(identity, 1), first.chain_id != second.chain_id, first_index, second_index)
                candidates.append((priority, indices))

    matches: dict[int, ChainMatch] = {}
    used_second_indices = set()
    for (_, _, first_index, second_index), indices in sorted(candidates, key=lambda candidate: candidate[0]):
        if first_index not in matches and second_index not in used_second_indices:
            matches[first_index] = ChainMatch(first_chains[first_index], second_chains[second_index], indices)
            used_second_indices.add(second_index)
    return [matches[index] for index in sorted(matches)]


def align_sequences(first: str, second: str) -> tuple[NDArray[np.int64], float]:
    """Return the `[pair_count, 2]` aligned positions of `first` and `second`, and the identity of the shorter one."""
    if first == second:
        return np.repeat(np.arange(len(first))[:, None], 2, axis=1), 1.0
    if len(first) * len(second) > MAX_ALIGNMENT_CELL_COUNT:
        raise InputError(
            f"cannot align different sequences of {len(first):,} and {len(second):,} residues; "
            f"the product of their lengths must be at most {MAX_ALIGNMENT_CELL_COUNT:,}"
        )
    first_sequence = ProteinSequence(first.translate(_NONSTANDARD_LETTERS))
    second_sequence = ProteinSequence(second.translate(_NONSTANDARD_LETTERS))
    matrix = SubstitutionMatrix.std_protein_matrix()
    (alignment,) = align_optimal(
        first_sequence, second_sequence, matrix, _GAP_PENALTIES, terminal_penalty=False, max_number=1
    )
    indices = alignment.trace[(alignment.trace >= 0).all(axis=1)]
    identical_count = np.count_nonzero(first_sequence.code[indices[:, 0]] == second_sequence.code[indices[:, 1]])
    return indices.astype(np.int64), int(identical_count) / min(len(first), len(second))
