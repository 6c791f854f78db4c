"""Conversion between an `Encoding` and the record of column values that a token file stores."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.utils.errors import InputError, check_format_version, wrap_errors

FORMAT_VERSION = 2
"""Version 1 repeats `geometry_codebook` in every row, and has neither `anchors` nor `model`."""
CODEBOOK_COLUMN = "geometry_codebook"
Record = dict[str, Any]

_REQUIRED_COLUMNS = (
    *("name", "chain_id", "sequence", "residue_numbers", "insertion_codes", "residue_names", "tokens"),
    *("source", "tokenizer", "tokenizer_id", "codes"),
)
_OPTIONAL_COLUMNS = ("model", "geometry", "jumps", "geometry_rmsd", "anchors", "plddt", "low_confidence")
_FIELD_NAMES = {"tokenizer": "tokenizer_name", "codes": "codebook_size"}
"""The columns whose field in `Encoding` has another name."""
_SCALAR_TYPES: dict[str, type] = {
    **dict.fromkeys(("name", "chain_id", "sequence", "source", "tokenizer", "tokenizer_id"), str),
    "model": int,
    "codes": int,
    "geometry_rmsd": float,
}
_ARRAY_DTYPES = {
    "residue_numbers": np.int64,
    "insertion_codes": np.str_,
    "residue_names": np.str_,
    "vectors": np.float32,
    "anchors": np.float32,
    "plddt": np.float64,
    "low_confidence": np.bool_,
}


def build_records(encodings: Iterable[Encoding], requested_columns: Mapping[str, bool]) -> Iterator[Record]:
    """Convert `encodings` to records. An optional column is present as `requested_columns` says, or else if it is set.

    Only the first record of each `tokenizer_id` holds the geometry codebook.
    """
    written_codebooks: dict[str | None, NDArray[np.float16]] = {}
    for encoding in encodings:
        if not len(encoding):
            raise InputError(f"{encoding.label} has no tokens or vectors, so it cannot be written")
        is_selected = {column: getattr(encoding, column) is not None for column in _OPTIONAL_COLUMNS}
        is_selected |= requested_columns
        if encoding.tokens is None and encoding.vectors is not None:
            is_selected["vectors"] = True
        columns = [*_REQUIRED_COLUMNS, *filter(is_selected.get, is_selected)]
        record = {column: getattr(encoding, _FIELD_NAMES.get(column, column)) for column in columns}
        codebook = encoding.geometry_codebook
        if codebook is not None:
            previous_codebook = written_codebooks.get(encoding.tokenizer_id)
            is_written = previous_codebook is codebook or (
                previous_codebook is not None and np.array_equal(previous_codebook, codebook)
            )
            record[CODEBOOK_COLUMN] = None if is_written else _format_codebook(codebook)
            if encoding.tokenizer_id:
                written_codebooks[encoding.tokenizer_id] = codebook
        record["format_version"] = FORMAT_VERSION
        yield record


def parse_record(record: Mapping[str, Any], codebooks: dict[str, str]) -> Encoding:
    """Convert `record` to an encoding.

    Args:
        record: The values of one row by column name. Unknown columns are ignored.
        codebooks: The base64 geometry codebook of each `tokenizer_id` so far. That of `record` is added.
    """
    values = {column: value for column, value in record.items() if value is not None}
    check_format_version(values.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    fields: Record = {column: values[column] for column in ("tokens", "geometry", "jumps") if column in values}
    if not values.keys() & {"tokens", "vectors", "geometry"}:
        raise InputError("it has no `tokens`")
    if "insertion_codes" in values:
        values["insertion_codes"] = [code or "" for code in values["insertion_codes"]]
    for column in values.keys() & _SCALAR_TYPES:
        fields[_FIELD_NAMES.get(column, column)] = _SCALAR_TYPES[column](values[column])
    for column in values.keys() & _ARRAY_DTYPES:
        fields[column] = np.asarray(values[column], _ARRAY_DTYPES[column])

    tokenizer_id = fields.get("tokenizer_id", "")
    codebook_text = values.get(CODEBOOK_COLUMN) or codebooks.get(tokenizer_id)
    if codebook_text and "geometry" in fields:
        fields[CODEBOOK_COLUMN] = _parse_codebook(codebook_text)
        if tokenizer_id:
            codebooks[tokenizer_id] = codebook_text
    return Encoding(**fields)


def _format_codebook(codebook: NDArray[np.float16]) -> str:
    return base64.b64encode(codebook.astype("<f2").tobytes()).decode()


@lru_cache(maxsize=4)
def _parse_codebook(text: str) -> NDArray[np.float16]:
    with wrap_errors(CODEBOOK_COLUMN, "it is corrupt", ValueError):
        codebook = np.frombuffer(base64.b64decode(text, validate=True), "<f2").reshape(-1, 6)
        if not len(codebook) or not np.isfinite(codebook).all():
            raise InputError("it is empty or has values that are not finite")
    return codebook
