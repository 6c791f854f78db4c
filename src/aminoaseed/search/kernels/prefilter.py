"""The prefilter: local alignment of blocks of residues, which has a sixteenth of the cells of a full alignment.

A cell holds the best of the `BLOCK_LENGTH` ungapped matches of one target block that start within one query block.
The alignment is local, so it finds a domain anywhere in a long chain.
"""

import numpy as np
from numpy.typing import NDArray

from aminoaseed.search.kernels.alignment import allocate_aligned, allocate_state, fill_matches
from aminoaseed.search.kernels.profiles import BLOCK_LENGTH, UNITS_PER_NAT, QueryProfile
from aminoaseed.search.kernels.simd import (
    VECTOR_BYTES,
    add_vectors,
    broadcast_like,
    compile_kernel,
    load_widened,
    select_maximum,
    store_vector,
)

_GAP_OPEN = 12 * UNITS_PER_NAT
_GAP_EXTEND = UNITS_PER_NAT
_LANE_COUNT = VECTOR_BYTES // 2
_MIN_CELL_SCORE = -128 * BLOCK_LENGTH


def compute_prefilter_scores(
    profile: QueryProfile, tokens: NDArray[np.uint16], offsets: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Return `[len(offsets) - 1, 1]` scores in nats. Chain i has the first-level `tokens` from `offsets[i]` on."""
    shape = (np.diff(offsets).max() // BLOCK_LENGTH, profile.block_scores.shape[-1])
    cells = allocate_aligned(shape, np.int16)
    scores = np.empty(len(offsets) - 1, np.float32)
    workspace = (cells, allocate_aligned(shape, np.int16), allocate_state(cells))
    _fill_scores(profile.block_scores, tokens, offsets, *workspace, scores)
    return scores[:, None]


@compile_kernel
def _fill_scores(
    block_scores: NDArray[np.int8],
    tokens: NDArray[np.uint16],
    offsets: NDArray[np.int64],
    cells: NDArray[np.int16],
    matches: NDArray[np.int16],
    state: NDArray[np.int16],
    scores: NDArray[np.float32],
) -> None:
    _, offset_count, row_width = block_scores.shape
    for chain_index in range(len(scores)):
        block_count = (offsets[chain_index + 1] - offsets[chain_index]) // BLOCK_LENGTH
        for block_index in range(block_count):
            block_start = offsets[chain_index] + block_index * BLOCK_LENGTH
            for segment in range(row_width // _LANE_COUNT):
                column = segment * _LANE_COUNT
                best = broadcast_like(cells, _MIN_CELL_SCORE)
                for shift in range(BLOCK_LENGTH):
                    total = broadcast_like(cells, 0)
                    for position in range(BLOCK_LENGTH):
                        token = np.int64(tokens[np.uint64(block_start + position)])
                        row = token * offset_count + shift + position
                        total = add_vectors(total, load_widened(block_scores, row * row_width + column))
                    best = select_maximum(best, total)
                store_vector(cells, block_index * row_width + column, best)
        gap_costs = (np.int64(_GAP_OPEN), np.int64(_GAP_EXTEND))
        scores[chain_index] = fill_matches(cells[:block_count], *gap_costs, matches, state)[0] / UNITS_PER_NAT
