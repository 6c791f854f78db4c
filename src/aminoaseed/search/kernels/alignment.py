"""The alignment kernel: striped Smith-Waterman with affine gaps, for int16, int32 and float64 scores.

A score matrix has one row for each target residue. Within a row the query is striped (Farrar, 2007): with
`segment_count` vectors in a row, query residue i is lane `i // segment_count` of vector `i % segment_count`. A gap of
n residues costs `gap_open + (n - 1) * gap_extend`, and a gap always lies between two aligned pairs, as in biotite.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from aminoaseed.search.kernels.simd import (
    VECTOR_BYTES,
    add_vectors,
    broadcast_like,
    compile_kernel,
    load_vector,
    reduce_maximum,
    scan_maximum,
    select_maximum,
    shift_lanes,
    store_vector,
    subtract_vectors,
)


class LocalAlignment(NamedTuple):
    """Hold the `score` of an alignment and its `pairs`: `[pair_count, 2]` indices of query and target residues."""

    score: int
    pairs: NDArray[np.int32]


def align_local(substitution: NDArray[np.integer], gap_open: int, gap_extend: int) -> LocalAlignment:
    """Return the optimal local alignment (Smith-Waterman) with affine gaps.

    Args:
        substitution: `[query_length, target_length]` integer scores of residue pairs, neither length 0.
        gap_open: The non-negative cost of a gap's first residue.
        gap_extend: The non-negative cost of each further residue of a gap.

    Returns:
        The score and the aligned pairs. There are no pairs if no score is positive.
    """
    scores = stripe_scores(substitution.T, np.int32)
    matches = allocate_aligned(scores.shape, np.int32)
    pairs = np.empty((min(substitution.shape), 2), np.int32)
    score, last_target = fill_matches(scores, gap_open, gap_extend, matches, allocate_state(scores))
    query_offsets = compute_striped_offsets(len(substitution), np.int32)
    pair_count = trace_alignment(scores, matches, query_offsets, gap_open, gap_extend, score, last_target, pairs)
    return LocalAlignment(int(score), pairs[:pair_count])


def compute_global_score(substitution: NDArray[Any], gap_penalty: float) -> float:
    """Return the optimal global alignment score (Needleman-Wunsch) with a linear gap cost that the ends pay too.

    Args:
        substitution: `[query_length, target_length]` scores of residue pairs, summed in float64.
        gap_penalty: The cost of each unaligned residue.
    """
    # Relative to leaving every residue unaligned, a pair gains two penalties and gaps are free: a local alignment.
    # A pair with a negative gain is replaced by two gaps, which gain 0.
    gains = np.maximum(substitution.T.astype(np.float64) + 2.0 * gap_penalty, 0)
    scores = stripe_scores(gains, np.float64)
    gain = fill_matches(scores, 0, 0, np.empty_like(scores), allocate_state(scores))[0] if substitution.size else 0
    return float(gain - gap_penalty * sum(substitution.shape))


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros of `shape` and `dtype` that start on a cache line, so that no vector spans two cache lines."""
    byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + VECTOR_BYTES, np.uint8)
    start = -buffer.ctypes.data % VECTOR_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


def allocate_state(scores: NDArray[Any]) -> NDArray[Any]:
    """Return the `[2, row_width]` workspace of `fill_matches` for striped `scores` of shape `[..., row_width]`."""
    return allocate_aligned((2, scores.shape[-1]), scores.dtype)


def compute_row_width(query_length: int, dtype: DTypeLike) -> int:
    """Return `query_length` rounded up to a multiple of the lane count of `dtype`."""
    lane_count = VECTOR_BYTES // np.dtype(dtype).itemsize
    return -(-query_length // lane_count) * lane_count


def compute_striped_offsets(query_length: int, dtype: DTypeLike) -> NDArray[np.int64]:
    """Return `[query_length]`: the offset of each query residue in a striped row of `dtype`."""
    lane_count = VECTOR_BYTES // np.dtype(dtype).itemsize
    segment_count = compute_row_width(query_length, dtype) // lane_count
    lanes, segments = np.divmod(np.arange(query_length), max(segment_count, 1))
    return segments * lane_count + lanes


def stripe_scores(scores: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Convert `scores` of shape `[..., query_length]` to zero-padded striped rows `[..., row_width]` of `dtype`."""
    *leading_shape, query_length = scores.shape
    striped = allocate_aligned((*leading_shape, compute_row_width(query_length, dtype)), dtype)
    striped[..., compute_striped_offsets(query_length, dtype)] = scores
    return striped


@compile_kernel
def fill_matches(
    scores: NDArray[Any], gap_open: int, gap_extend: int, matches: NDArray[Any], state: NDArray[Any]
) -> tuple[Any, int]:
    """Run the Smith-Waterman recurrence.

    Args:
        scores: `[target_length, row_width]` striped scores. With int16, the result saturates at 32,767.
        gap_open: The cost of a gap's first residue.
        gap_extend: The cost of each further residue of a gap.
        matches: `[>= target_length, row_width]`; receives the best score of an alignment that ends in each pair.
        state: The workspace from `allocate_state`.

    Returns:
        The best score, and the index of the target residue at which that alignment ends.
    """
    target_length, row_width = scores.shape
    lane_count = VECTOR_BYTES // scores.itemsize
    segment_count = row_width // lane_count
    zero = broadcast_like(scores, 0)
    open_cost = broadcast_like(scores, gap_open)
    extend_cost = broadcast_like(scores, gap_extend)
    lane_cost = broadcast_like(scores, gap_extend * segment_count)
    last_segment_cost = broadcast_like(scores, gap_extend * (segment_count - 1))
    # state[0] holds the previous row's best scores, and state[1] its scores that end in a gap of target residues.
    for offset in range(0, 2 * row_width, lane_count):
        store_vector(state, offset, zero)
    # Gaps of query residues that enter a lane from earlier lanes are applied when the next row reads `state[0]`.
    entering_gap = zero
    best_score = reduce_maximum(zero)
    last_target = 0
    for target_index in range(target_length):
        row_start = target_index * row_width
        last_segment = load_vector(state, row_width - lane_count)
        diagonal = shift_lanes(select_maximum(last_segment, subtract_vectors(entering_gap, last_segment_cost)))
        query_gap = zero
        row_maximum = zero
        for segment in range(segment_count):
            offset = segment * lane_count
            match = add_vectors(diagonal, load_vector(scores, row_start + offset))
            store_vector(matches, row_start + offset, match)
            row_maximum = select_maximum(row_maximum, match)
            diagonal = select_maximum(load_vector(state, offset), entering_gap)
            entering_gap = subtract_vectors(entering_gap, extend_cost)
            target_gap = load_vector(state, row_width + offset)
            store_vector(state, offset, select_maximum(select_maximum(match, target_gap), query_gap))
            # The floor of zero that makes the alignment local reaches all states through the gaps.
            opened_gap = select_maximum(subtract_vectors(match, open_cost), zero)
            target_gap = select_maximum(subtract_vectors(target_gap, extend_cost), opened_gap)
            store_vector(state, row_width + offset, target_gap)
            query_gap = select_maximum(subtract_vectors(query_gap, extend_cost), opened_gap)
        entering_gap = scan_maximum(shift_lanes(query_gap), lane_cost)
        row_score = reduce_maximum(row_maximum)
        last_target = target_index if row_score > best_score else last_target
        best_score = row_score if row_score > best_score else best_score
    return best_score, last_target


@compile_kernel
def trace_alignment(
    scores: NDArray[np.int32],
    matches: NDArray[np.int32],
    query_offsets: NDArray[np.int64],
    gap_open: int,
    gap_extend: int,
    best_score: int,
    last_target: int,
    pairs: NDArray[np.int32],
) -> int:
    """Write the best alignment's (query index, target index) rows to `pairs`, in order, and return their count.

    `query_offsets` is from `compute_striped_offsets`. The other arguments are those and the results of `fill_matches`.
    """
    if best_score <= 0:
        return 0
    target_index = last_target
    query_index = 0
    while matches[target_index, query_offsets[query_index]] != best_score:
        query_index += 1
    pair_count = 0
    while True:
        pairs[pair_count, 0] = query_index
        pairs[pair_count, 1] = target_index
        pair_count += 1
        offset = query_offsets[query_index]
        prefix_score = matches[target_index, offset] - scores[target_index, offset]
        if prefix_score == 0:
            break
        query_index -= 1
        target_index -= 1
        offset = query_offsets[query_index]
        if matches[target_index, offset] == prefix_score:
            continue
        for gap_length in range(1, max(query_index, target_index) + 1):
            expected = prefix_score + gap_open + (gap_length - 1) * gap_extend
            if gap_length <= target_index and matches[target_index - gap_length, offset] == expected:
                target_index -= gap_length
                break
            if gap_length <= query_index and matches[target_index, query_offsets[query_index - gap_length]] == expected:
                query_index -= gap_length
                break
    for index in range(pair_count // 2):
        mirrored = pair_count - 1 - index
        for side in range(2):
            pairs[index, side], pairs[mirrored, side] = pairs[mirrored, side], pairs[index, side]
    return pair_count


@compile_kernel
def fill_local_scores(
    scores: NDArray[np.int16],
    offsets: NDArray[np.int64],
    gap_open: int,
    gap_extend: int,
    matches: NDArray[np.int16],
    state: NDArray[np.int16],
    best_scores: NDArray[np.float64],
) -> None:
    """Write to `best_scores[i]` the result of `fill_matches` for rows `offsets[i]` to `offsets[i + 1]` of `scores`."""
    for index in range(len(best_scores)):
        target_scores = scores[offsets[index] : offsets[index + 1]]
        best_scores[index] = fill_matches(target_scores, gap_open, gap_extend, matches, state)[0]
