"""Vectorized parsing of text fields. A column of fields is a `[row_count, width]` uint8 array, padded with spaces."""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.io.atoms import ATOM_SLOTS, OTHER, find_boundaries

type Fields = NDArray[np.uint8]

SPACE = ord(" ")
_NAME_WIDTH = 4
_WORD_WIDTH = 8
_SPACE_WORD = np.frombuffer(b" " * _WORD_WIDTH, dtype=np.uint64)[0]
_DECIMAL_LAYOUT = re.compile(rb" *-?(?:0+\.?0*|\.0+) *")
_MIN_CELL_LENGTH = 2.0  # Files without a cell give 1 Å.


def _build_slot_table() -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Build a hash table without collisions from each alignment of each atom name in four columns to its slot."""
    slots = {}
    for name, slot in ATOM_SLOTS.items():
        for indent in range(_NAME_WIDTH + 1 - len(name)):
            slots[(" " * indent + name).ljust(_NAME_WIDTH).encode()] = slot
    keys = np.frombuffer(b"".join(slots), dtype=np.uint32)
    bucket_count = next(size for size in count(len(keys)) if len(set((keys % size).tolist())) == len(keys))
    bucket_keys, bucket_slots = np.zeros(bucket_count, dtype=np.uint32), np.full(bucket_count, OTHER)
    bucket_keys[keys % bucket_count] = keys
    bucket_slots[keys % bucket_count] = list(slots.values())
    return bucket_keys, bucket_slots


_SLOT_KEYS, _SLOT_VALUES = _build_slot_table()


def gather_fields(content: bytes, starts: NDArray[Any], lengths: NDArray[Any], width: int) -> Fields:
    """Copy `content[start : start + length]` for each row, truncated or padded to `width` rounded up to 8 bytes.

    `starts` must be in ascending order.
    """
    width += -width % _WORD_WIDTH
    if len(starts) == 0:
        return np.empty((0, width), dtype=np.uint8)
    if starts[-1] + width > len(content):
        content += bytes(width)
    windows: NDArray[Any] = np.ndarray((len(content) - width + 1,), f"V{width}", content, strides=(1,))
    words = windows[starts].view(np.uint64)
    # Replace the bytes after each field with spaces, eight at a time.
    if width == _WORD_WIDTH or lengths.min() < width:
        words ^= _SPACE_WORD
        words &= _build_length_masks(width).take(lengths, axis=0, mode="clip").ravel()
        words ^= _SPACE_WORD
    return words.view(np.uint8).reshape(-1, width)


@cache
def _build_length_masks(width: int) -> NDArray[np.uint64]:
    """Return `[width + 1, width // 8]` words, in which row `n` has its first `n` bytes set."""
    return (np.tri(width + 1, width, -1, dtype=np.uint8) * np.uint8(255)).view(np.uint64)


def view_as_keys(fields: Fields) -> NDArray[Any]:
    """Return one comparable value for each row: an integer if the width allows it, otherwise a byte string."""
    width = fields.shape[1]
    dtype = f"u{width}" if width in (1, 2, 4, 8) else f"S{width}"
    return np.ascontiguousarray(fields.view(dtype)[:, 0])


def decode_fields(fields: Fields) -> NDArray[np.str_]:
    """Convert UTF-8 fields to strings without surrounding spaces."""
    width = fields.shape[1]
    if fields.max(initial=0) > 127:
        return np.strings.strip(np.strings.decode(view_as_keys(fields).view(f"S{width}"), "utf-8", errors="replace"))
    return np.strings.strip(fields.astype(np.uint32, order="C").view(f"U{width}")[:, 0])


def decode_runs(fields: Fields) -> NDArray[np.str_]:
    """Return the result of `decode_fields`, faster if most rows equal the previous row."""
    is_boundary = find_boundaries(view_as_keys(fields))
    if np.count_nonzero(is_boundary) == 1:
        return np.full(len(fields), fields[0].tobytes().decode(errors="replace").strip())
    values = np.array(decode_fields(fields[is_boundary]).tolist(), dtype=np.str_)
    return values.take(is_boundary.cumsum() - 1)


def parse_slots(fields: Fields) -> NDArray[np.int64]:
    """Return the slot of each atom name. `fields` has at least four columns."""
    keys = view_as_keys(fields[:, :_NAME_WIDTH])
    buckets = keys % len(_SLOT_KEYS)
    return np.where(_SLOT_KEYS.take(buckets) == keys, _SLOT_VALUES.take(buckets), OTHER)


def parse_numbers(fields: Fields) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Parse each field as `float` does.

    Returns:
        The `[row_count]` float64 values, which are NaN where a field is not a number, and a mask of the valid fields.
    """
    row_count, width = fields.shape
    if width < _WORD_WIDTH:
        width, unpadded_fields = _WORD_WIDTH, fields
        fields = np.full((row_count, width), SPACE, dtype=np.uint8)
        fields[:, : unpadded_fields.shape[1]] = unpadded_fields
    digits = fields - np.uint8(ord("0"))
    digits *= digits < 10
    # With each digit replaced by 0, a column has few distinct layouts, such as " -00.000".
    layouts = view_as_keys(fields - digits)
    sorted_layouts = np.sort(layouts)
    distinct_layouts = sorted_layouts[find_boundaries(sorted_layouts)]
    layout_bytes = distinct_layouts.tobytes()
    factors = [_analyze_layout(layout_bytes[start : start + width]) for start in range(0, len(layout_bytes), width)]
    point_weights, divisors = np.array(factors).reshape(-1, 2).T.take(distinct_layouts.searchsorted(layouts), axis=1)

    # Read each row as one integer in which the point is a 0, then remove that digit. These steps are exact.
    values: NDArray[Any] = digits.astype(np.float64) @ _build_column_weights(width)
    values -= 9 * point_weights * np.rint(values / (10 * point_weights))
    values /= divisors

    is_valid = ~np.isnan(values)
    if not is_valid.all():
        # Exponents, plus signs and "nan" are rare enough for a loop.
        for row in np.flatnonzero(~is_valid & (fields != SPACE).any(axis=1)).tolist():
            value = parse_optional_float(fields[row].tobytes())
            if value is not None:
                values[row], is_valid[row] = value, True
    return values, is_valid


@cache
def _build_column_weights(width: int) -> NDArray[Any]:
    """Return the powers of 10 from `width` down to 1, which leaves a column for the point of an integer."""
    return 10.0 ** np.arange(width, 0, -1)


@lru_cache(maxsize=1024)
def _analyze_layout(layout: bytes) -> tuple[float, float]:
    """Return the weight of the column with the decimal point, and the signed divisor or NaN if it is no decimal."""
    if not _DECIMAL_LAYOUT.fullmatch(layout):
        return 1.0, np.nan
    point_column = layout.index(b".") if b"." in layout else len(layout.rstrip())
    point_weight = 10.0 ** (len(layout) - point_column)
    return point_weight, -point_weight if b"-" in layout else point_weight


def parse_optional_float(text: str | bytes) -> float | None:
    """Return `float(text)`, or None if `text` is not a number."""
    try:
        return float(text)
    except ValueError:
        return None


def parse_cell(fields: Sequence[str | bytes]) -> NDArray[np.float64] | None:
    """Convert the cell parameters a, b, c, alpha, beta and gamma to `[3, 3]` box vectors, or None if they are void."""
    try:
        a, b, c, *angles = map(float, fields)
        cos_alpha, cos_beta, cos_gamma = (math.cos(math.radians(angle)) for angle in angles)
        # As in the PDB, a is on the x axis and b is in the xy plane.
        sin_gamma = math.sqrt(1 - cos_gamma**2)
        c_y = (cos_alpha - cos_beta * cos_gamma) / sin_gamma
        c_z = math.sqrt(1 - cos_beta**2 - c_y**2)
    except ValueError, ZeroDivisionError:
        return None
    if min(a, b, c) < _MIN_CELL_LENGTH:
        return None
    return np.array([[a, 0, 0], [b * cos_gamma, b * sin_gamma, 0], [c * cos_beta, c * c_y, c * c_z]])
