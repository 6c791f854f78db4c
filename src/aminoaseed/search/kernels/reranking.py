"""The alignment of one query to its candidates, and the measurements by which they are ranked.

Each pair is aligned by tokens and amino acids, superposed on that alignment, and aligned again with a bonus for
residues that the superposition brings close together.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.search.kernels.alignment import allocate_aligned, allocate_state, fill_matches, trace_alignment
from aminoaseed.search.kernels.profiles import UNITS_PER_NAT, QueryProfile
from aminoaseed.search.kernels.simd import compile_kernel
from aminoaseed.search.kernels.superposition import (
    POINT_ROW_COUNT,
    compare_distances,
    gather_points,
    maximize_tm_sum,
    refine_transform,
    transform_coordinate,
)
from aminoaseed.search.kernels.targets import Targets, unpack_displacements

MEASUREMENT_NAMES = ("token_score", "structure_score", "tm_sum", "elastic_score", "lddt_sum")
"""The scores of the two alignments, and then sums over the second alignment."""
_TOKEN_GAP_COSTS = (8 * UNITS_PER_NAT, UNITS_PER_NAT // 4)
_STRUCTURE_GAP_COSTS = (6 * UNITS_PER_NAT, UNITS_PER_NAT // 8)
_TOKEN_WEIGHT = 0.5
_MAX_BONUS = 4.0 * UNITS_PER_NAT
_STRUCTURE_BIAS = -0.5 * UNITS_PER_NAT
_DISTANCE_SCALE = 3.5
"""The distance in Å at which a pair gets half of the bonus."""
_SEARCH_DEPTH = 3


class CandidateAlignments(NamedTuple):
    """Hold the alignments of one query.

    Attributes:
        measurements: `[candidate_count, len(MEASUREMENT_NAMES)]`.
        pair_offsets: `[candidate_count + 1]`: the rows of `pairs` that belong to each candidate, which may be none.
        pairs: `[row_count, 2]` indices of aligned query and target residues.
    """

    measurements: NDArray[np.float32]
    pair_offsets: NDArray[np.int64]
    pairs: NDArray[np.int32]

    def get_pairs(self, index: int) -> NDArray[np.int32]:
        """Return a copy of the `[pair_count, 2]` aligned pairs of candidate `index`."""
        return self.pairs[self.pair_offsets[index] : self.pair_offsets[index + 1]].copy()


class _Workspace(NamedTuple):
    scores: NDArray[np.int32]
    matches: NDArray[np.int32]
    state: NDArray[np.int32]
    target_ca: NDArray[np.float32]
    points: NDArray[np.float32]
    transform: NDArray[np.float64]


def align_candidates(profile: QueryProfile, targets: Targets, indices: NDArray[np.int64]) -> CandidateAlignments:
    """Align `profile` to the chains `indices` of `targets`. There must be at least one."""
    query_length = len(profile.offsets)
    lengths = targets.offsets[indices + 1] - targets.offsets[indices]
    scores = allocate_aligned((int(lengths.max()), profile.token_scores.shape[-1]), np.int32)
    workspace = _Workspace(
        scores=scores,
        matches=allocate_aligned(scores.shape, np.int32),
        state=allocate_state(scores),
        target_ca=np.empty((3, len(scores)), np.float32),
        points=np.empty((POINT_ROW_COUNT, query_length), np.float32),
        transform=np.empty((3, 4)),
    )
    alignments = CandidateAlignments(
        measurements=np.zeros((len(indices), len(MEASUREMENT_NAMES)), np.float32),
        pair_offsets=np.zeros(len(indices) + 1, np.int64),
        pairs=np.empty((np.minimum(lengths, query_length).sum(), 2), np.int32),
    )
    _fill_alignments(profile, targets, indices, workspace, alignments)
    return alignments


@compile_kernel
def _fill_alignments(
    profile: QueryProfile,
    targets: Targets,
    indices: NDArray[np.int64],
    workspace: _Workspace,
    alignments: CandidateAlignments,
) -> None:
    _, _, _, target_ca, points, transform = workspace
    for row in range(len(indices)):
        start, stop = targets.offsets[indices[row]], targets.offsets[indices[row] + 1]
        unpack_displacements(targets.displacements[start:stop], targets.origins[indices[row]], target_ca)
        scores = workspace.scores[: stop - start]
        pairs = alignments.pairs[alignments.pair_offsets[row] :]
        _fill_token_scores(profile, targets, start, scores)
        token_score, pair_count = _align_points(profile, scores, _TOKEN_GAP_COSTS, workspace, pairs)
        structure_score = 0.0
        if pair_count > 0:
            maximize_tm_sum(points, pair_count, _DISTANCE_SCALE, np.int64(_SEARCH_DEPTH), np.int64(1), transform)
            _add_distance_bonus(profile.striped_ca, target_ca, transform, scores)
            structure_score, pair_count = _align_points(profile, scores, _STRUCTURE_GAP_COSTS, workspace, pairs)
        alignments.pair_offsets[row + 1] = alignments.pair_offsets[row] + pair_count
        if pair_count == 0:
            continue
        tm_sum = refine_transform(points, pair_count, _DISTANCE_SCALE, np.int64(2), transform)
        elastic_scores, lddt_sums = compare_distances(points, pair_count)
        elastic_score = lddt_sum = 0.0
        for index in range(pair_count):
            elastic_score += max(elastic_scores[index], 0)
            lddt_sum += lddt_sums[index]
        values = (token_score, structure_score, tm_sum, elastic_score, lddt_sum)
        for column, value in enumerate(values):
            alignments.measurements[row, column] = value


@compile_kernel
def _fill_token_scores(profile: QueryProfile, targets: Targets, start: int, scores: NDArray[np.int32]) -> None:
    token_scores, letter_scores = profile.token_scores, profile.letter_scores
    for row in range(len(scores)):
        first, second = targets.tokens[0, start + row], targets.tokens[1, start + row]
        letter = targets.letters[start + row]
        for column in range(scores.shape[1]):
            token_score = token_scores[0, first, column] + token_scores[1, second, column]
            scores[row, column] = token_score + letter_scores[letter, column]


@compile_kernel
def _add_distance_bonus(
    query_ca: NDArray[np.float32],
    target_ca: NDArray[np.float32],
    transform: NDArray[np.float64],
    scores: NDArray[np.int32],
) -> None:
    squared_scale = np.float32(_DISTANCE_SCALE**2)
    for row in range(len(scores)):
        atom = target_ca[0, row], target_ca[1, row], target_ca[2, row]
        x = transform_coordinate(transform, np.int64(0), *atom)
        y = transform_coordinate(transform, np.int64(1), *atom)
        z = transform_coordinate(transform, np.int64(2), *atom)
        for column in range(scores.shape[1]):
            dx, dy, dz = query_ca[0, column] - x, query_ca[1, column] - y, query_ca[2, column] - z
            bonus = np.float32(_MAX_BONUS) * squared_scale / (squared_scale + dx * dx + dy * dy + dz * dz)
            token_score = np.float32(_TOKEN_WEIGHT) * np.float32(scores[row, column])
            scores[row, column] = np.int32(token_score + bonus + np.float32(_STRUCTURE_BIAS))


@compile_kernel
def _align_points(
    profile: QueryProfile,
    scores: NDArray[np.int32],
    gap_costs: tuple[int, int],
    workspace: _Workspace,
    pairs: NDArray[np.int32],
) -> tuple[float, int]:
    """Write the best alignment to `pairs` and its atoms to `workspace.points`. Return its score and pair count."""
    gap_open, gap_extend = gap_costs
    matches = workspace.matches
    score, last_target = fill_matches(scores, gap_open, gap_extend, matches, workspace.state)
    pair_count = trace_alignment(
        scores, matches, profile.offsets, gap_open, gap_extend, np.int64(score), last_target, pairs
    )
    gather_points(profile.ca, workspace.target_ca, pairs[:pair_count], workspace.points)
    return score / UNITS_PER_NAT, pair_count
