"""The geometry codec's beam search, compiled by Numba. Frames are `[3, 4]` matrices of a rotation and a translation."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

_LANE_LENGTH = 8
"""The number of codes whose minimum score is tested together."""
_COORDINATE_COUNT = 9
_INACTIVE_COST = np.float32(1e9)
# Fused multiply-adds only: reordering a sum would change how near ties between codes are resolved.
_compile = njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")


@_compile
def search_chains(
    backbone: Array,
    true_frames: Array,
    follows_break: Array,
    offsets: Array,
    code_frames: Array,
    code_table: Array,
    jump_units: Array,
    max_squared_error: float,
    beam_width: int,
    codes: Array,
    jump_steps: Array,
    is_jump: Array,
    decoded_frames: Array,
) -> None:
    """Encode the chains whose rows are delimited by `offsets`, and write the results into the last four arrays.

    Args:
        backbone: `[residue_count, 3, 3]` N, CA and C.
        true_frames: `[residue_count, 3, 4]`.
        follows_break: `[residue_count]` whether no peptide bond leads to the residue.
        offsets: The first row of each chain, followed by the end of the last chain.
        code_frames: `[codebook_size, 3, 4]` relative frames.
        code_table: `[10, codebook_size]` float32: -2 times each code's 9 coordinates, then their squared norm.
        jump_units: `[6]` the resolution of a jump's rotation vector and translation.
        max_squared_error: A residue that no code reaches within this sum of squares takes a jump.
        beam_width: The number of hypotheses.
        codes: `[residue_count]` output.
        jump_steps: `[residue_count, 6]` output, written where `is_jump` is true.
        is_jump: `[residue_count]` output, initially false.
        decoded_frames: `[residue_count, 3, 4]` output: the decoded chain, starting at the first true frame.
    """
    codebook_size = len(code_frames)
    frames = np.empty((beam_width, 3, 4))
    next_frames = np.empty((beam_width, 3, 4))
    jump_frame = np.empty((3, 4))
    costs = np.empty(beam_width, np.float32)
    next_costs = np.empty(beam_width, np.float32)
    lane_minima = np.empty(-(-codebook_size // _LANE_LENGTH), np.float32)
    scores = np.full(_LANE_LENGTH * len(lane_minima), np.inf, np.float32)
    local_coordinates = np.empty(_COORDINATE_COUNT, np.float32)

    for chain in range(len(offsets) - 1):
        start = offsets[chain]
        length = offsets[chain + 1] - start
        # Each choice is parent * codebook_size + code. Hypotheses are sorted by cost, so the best has index 0.
        choices = np.zeros((length, beam_width), np.int64)
        _reset_beam(true_frames[start], frames, costs)
        for position in range(1, length):
            row = start + position
            next_costs[:] = np.inf
            for parent in range(beam_width):
                # Errors are not negative, so no later hypothesis can enter the beam.
                if costs[parent] > next_costs[-1]:
                    break
                squared_norm = _transform_to_local(frames[parent], backbone[row], local_coordinates)
                _score_codes(local_coordinates, np.float32(squared_norm + costs[parent]), code_table, scores)
                _insert_best_scores(scores, lane_minima, parent * codebook_size, next_costs, choices[position])

            if follows_break[row] or next_costs[0] > max_squared_error:
                is_jump[row] = True
                _quantize_jump(frames[0], true_frames[row], jump_units, jump_steps[row])
                _build_jump_frame(jump_steps[row], jump_units, jump_frame)
                _compose_frames(frames[0], jump_frame, next_frames[0])
                _reset_beam(next_frames[0], frames, costs)
                choices[position] = 0
                continue
            for index in range(beam_width):
                parent, code = divmod(choices[position, index], codebook_size)
                _compose_frames(frames[parent], code_frames[code], next_frames[index])
                costs[index] = next_costs[index] - next_costs[0]
            frames, next_frames = next_frames, frames

        index = 0
        for position in range(length - 1, -1, -1):
            index, codes[start + position] = divmod(choices[position, index], codebook_size)
        _copy_frame(true_frames[start], decoded_frames[start])
        for row in range(start + 1, start + length):
            if is_jump[row]:
                _build_jump_frame(jump_steps[row], jump_units, jump_frame)
                _compose_frames(decoded_frames[row - 1], jump_frame, decoded_frames[row])
            else:
                _compose_frames(decoded_frames[row - 1], code_frames[codes[row]], decoded_frames[row])


@_compile
def _reset_beam(frame: Array, frames: Array, costs: Array) -> None:
    for index in range(len(frames)):
        _copy_frame(frame, frames[index])
        costs[index] = _INACTIVE_COST
    costs[0] = 0


@_compile
def _copy_frame(source: Array, target: Array) -> None:
    for row in range(3):
        for column in range(4):
            target[row, column] = source[row, column]


@_compile
def _compose_frames(first: Array, second: Array, result: Array) -> None:
    for row in range(3):
        for column in range(4):
            value = first[row, 0] * second[0, column] + first[row, 1] * second[1, column]
            result[row, column] = value + first[row, 2] * second[2, column]
        result[row, 3] += first[row, 3]


@_compile
def _transform_to_local(frame: Array, atoms: Array, local_coordinates: Array) -> float:
    """Write `atoms` in `frame` as x, y and z of all three atoms, and return their sum of squares."""
    squared_norm = 0.0
    for axis in range(3):
        for atom in range(3):
            value = 0.0
            for component in range(3):
                value += frame[component, axis] * (atoms[atom, component] - frame[component, 3])
            local_coordinates[3 * axis + atom] = value
            squared_norm += value * value
    return squared_norm


@_compile
def _score_codes(local_coordinates: Array, base_cost: np.float32, code_table: Array, scores: Array) -> None:
    """Write `base_cost - 2 * dot(target, code) + dot(code, code)` for all codes, in a loop that vectorizes."""
    x0, x1, x2, y0, y1, y2, z0, z1, z2 = local_coordinates
    for code in range(code_table.shape[1]):
        score = x0 * code_table[0, code]
        score += x1 * code_table[1, code]
        score += x2 * code_table[2, code]
        score += y0 * code_table[3, code]
        score += y1 * code_table[4, code]
        score += y2 * code_table[5, code]
        score += z0 * code_table[6, code]
        score += z1 * code_table[7, code]
        score += z2 * code_table[8, code]
        scores[code] = score + base_cost + code_table[9, code]


@_compile
def _insert_best_scores(scores: Array, lane_minima: Array, first_choice: int, costs: Array, choices: Array) -> None:
    """Merge `scores` into the sorted `costs`, and their indices plus `first_choice` into `choices`."""
    # The minima vectorize, and most lanes then need no further look.
    lanes = scores.reshape(_LANE_LENGTH, -1)
    lane_count = len(lane_minima)
    for lane in range(lane_count):
        minimum = lanes[0, lane]
        for member in range(1, _LANE_LENGTH):
            minimum = min(minimum, lanes[member, lane])
        lane_minima[lane] = minimum

    last = len(costs) - 1
    for lane in range(lane_count):
        if lane_minima[lane] >= costs[last]:
            continue
        for member in range(_LANE_LENGTH):
            score = lanes[member, lane]
            if score < costs[last]:
                index = last
                while index > 0 and score < costs[index - 1]:
                    costs[index] = costs[index - 1]
                    choices[index] = choices[index - 1]
                    index -= 1
                costs[index] = score
                choices[index] = first_choice + member * lane_count + lane


@_compile
def _quantize_jump(source: Array, target: Array, jump_units: Array, jump_step: Array) -> None:
    """Write the rotation vector and the translation from `source` to `target`, in multiples of `jump_units`."""
    relative = np.zeros((3, 4))
    for row in range(3):
        for component in range(3):
            for column in range(4):
                relative[row, column] += source[component, row] * target[component, column]
            relative[row, 3] -= source[component, row] * source[component, 3]

    # This matrix is 4 q q^T for the quaternion q = (x, y, z, w). Its largest diagonal entry gives the best row.
    outer = np.empty((4, 4))
    trace = relative[0, 0] + relative[1, 1] + relative[2, 2]
    outer[3, 3] = 1 + trace
    largest = 3
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        outer[axis, axis] = 1 + 2 * relative[axis, axis] - trace
        outer[second, third] = outer[third, second] = relative[second, third] + relative[third, second]
        outer[axis, 3] = outer[3, axis] = relative[third, second] - relative[second, third]
        if outer[axis, axis] > outer[largest, largest]:
            largest = axis
    quaternion = outer[largest]
    vector_norm = math.sqrt(quaternion[0] ** 2 + quaternion[1] ** 2 + quaternion[2] ** 2)
    angle = math.copysign(2 * math.atan2(vector_norm, abs(quaternion[3])), quaternion[3])
    for axis in range(3):
        jump_step[axis] = np.rint(angle * quaternion[axis] / max(vector_norm, 1e-300) / jump_units[axis])
        jump_step[3 + axis] = np.rint(relative[axis, 3] / jump_units[3 + axis])


@_compile
def _build_jump_frame(jump_step: Array, jump_units: Array, frame: Array) -> None:
    """Write the frame of `jump_step` by Rodrigues' formula."""
    vector = (jump_step[0] * jump_units[0], jump_step[1] * jump_units[1], jump_step[2] * jump_units[2])
    angle = max(math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2), 1e-100)
    for row in range(3):
        for column in range(3):
            frame[row, column] = (1 - math.cos(angle)) * vector[row] * vector[column] / angle**2
        frame[row, row] += math.cos(angle)
        frame[row, 3] = jump_step[3 + row] * jump_units[3 + row]
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        frame[third, second] += math.sin(angle) * vector[axis] / angle
        frame[second, third] -= math.sin(angle) * vector[axis] / angle
