"""Residue names, chain ids and residue numbers that overflow their columns in a PDB record.

Each function takes a `[residue_count, 27 or more]` table with the first record of each residue.
"""

import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.amino_acids import UNMODIFIED_CODES
from aminoaseed.structures.io.atoms import find_boundaries
from aminoaseed.structures.io.formats.fields import SPACE, Fields, decode_fields, decode_runs, view_as_keys

_MAX_DECIMAL_NUMBER = 9999
_MIN_CHAIN_LENGTH = 3
_MAX_NUMBERING_GAP = 50


def parse_names_and_chain_ids(table: Fields, numbers: NDArray[np.int64]) -> tuple[NDArray[np.str_], NDArray[np.str_]]:
    """Return the uppercase residue names and the chain ids. `numbers` are the residue numbers.

    Column 21 is either the end of a four-letter residue name or the start of a two-letter chain id.
    """
    names, chain_ids = decode_fields(table[:, 17:21]), decode_runs(table[:, 21:22])
    if table[:, 17:21].max(initial=0) >= ord("a"):
        names = np.strings.upper(names)
    is_ambiguous = (table[:, 20] != SPACE) & (table[:, 21] != SPACE)
    if is_ambiguous.any():
        has_long_id = _find_two_letter_chain_ids(table, names, numbers, is_ambiguous)
        names = np.where(has_long_id, np.strings.upper(decode_fields(table[:, 17:20])), names)
        chain_ids = np.where(has_long_id, decode_fields(table[:, 20:22]), chain_ids)
    return names, chain_ids


def _find_two_letter_chain_ids(
    table: Fields, names: NDArray[np.str_], numbers: NDArray[np.int64], is_ambiguous: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Decide for each run of residues with equal columns 21 and 22, because `HISAA` alone has both readings."""
    keys = view_as_keys(table[:, 20:22])
    steps = np.diff(numbers)
    continues_chain = np.zeros(len(table) + 1, dtype=bool)
    continues_chain[1:-1] = (table[1:, 21] == table[:-1, 21]) & (steps >= 0) & (steps <= _MAX_NUMBERING_GAP)

    has_long_id = np.zeros(len(table), dtype=bool)
    polymer_keys = []
    starts = np.flatnonzero(find_boundaries(keys)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(table)], strict=True):
        if not is_ambiguous[start]:
            continue
        unknown_names = [name for name in names[start:stop].tolist() if name not in UNMODIFIED_CODES]
        if sum(name[:3] in UNMODIFIED_CODES for name in unknown_names) >= _MIN_CHAIN_LENGTH:
            polymer_keys.append(keys[start])
        elif unknown_names and not (continues_chain[start] or continues_chain[stop]):
            has_long_id[start:stop] = True
    return has_long_id | np.isin(keys, polymer_keys)


def parse_residue_numbers(table: Fields) -> tuple[NDArray[np.int64], NDArray[np.str_], NDArray[np.bool_]]:
    """Return the residue numbers, the insertion codes, and a mask of the valid numbers.

    Numbers above 9999 may have five digits, be hybrid-36 or hexadecimal, or be `****`, which is read as 9999.
    """
    insertion_codes = decode_runs(table[:, 26:27])
    fields = table[:, 22:26].view("S4")[:, 0]
    if table[:, 26].tobytes().strip():
        long_fields = table[:, 22:27].view("S5")[:, 0]
        has_five_digits = np.strings.isdigit(long_fields)
        insertion_codes[has_five_digits] = ""
        fields = np.where(has_five_digits, long_fields, fields)
    with suppress(ValueError):
        return fields.astype(np.int64), insertion_codes, np.ones(len(table), dtype=bool)

    texts = [field.decode(errors="replace").strip() for field in fields.tolist()]
    uses_hexadecimal = any(re.fullmatch(r"\d(?=.*[a-fA-F])[\da-fA-F]{3}", text) for text in texts)
    numbers: list[int | None] = []
    previous_number = 0
    for text in texts:
        number = _decode_number(text, uses_hexadecimal, previous_number >= _MAX_DECIMAL_NUMBER)
        numbers.append(number)
        previous_number = number or 0
    is_valid = np.array([number is not None for number in numbers])
    return np.array([number or 0 for number in numbers], dtype=np.int64), insertion_codes, is_valid


def _decode_number(text: str, uses_hexadecimal: bool, follows_overflow: bool) -> int | None:
    is_decimal = re.fullmatch(r"-?[0-9]+", text) is not None
    if uses_hexadecimal and re.fullmatch(r"[0-9a-fA-F]{4}", text) and (follows_overflow or not is_decimal):
        return int(text, 16)
    if is_decimal:
        return int(text)
    if re.fullmatch(r"[A-Z][A-Z0-9]{3}|[a-z][a-z0-9]{3}", text):
        # Hybrid-36 continues with A000 after 9999, and with a000 after ZZZZ.
        case_offset = 26 * 36**3 if text.islower() else 0
        return int(text, 36) - int("A000", 36) + _MAX_DECIMAL_NUMBER + 1 + case_offset
    return _MAX_DECIMAL_NUMBER if text == "****" else None
