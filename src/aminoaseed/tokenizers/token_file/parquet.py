"""Records as a Parquet file."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aminoaseed.tokenizers.token_file.records import CODEBOOK_COLUMN, Record
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.errors import InputError, wrap_errors

_ROW_GROUP_VALUE_COUNT = 1 << 22
_READ_BATCH_SIZE = 16
_METADATA_KEY = b"PANDAS_ATTRS"
"""pandas loads this schema metadata as `DataFrame.attrs` and writes it back, so a filtered table keeps it."""
_CODEBOOKS_ATTRIBUTE = "geometry_codebooks"
_COLUMN_TYPES = {
    "name": pa.string(),
    "chain_id": pa.string(),
    "model": pa.int64(),
    "sequence": pa.string(),
    "residue_numbers": pa.list_(pa.int64()),
    "insertion_codes": pa.list_(pa.string()),
    "residue_names": pa.list_(pa.string()),
    "tokens": pa.list_(pa.int32()),
    "vectors": pa.list_(pa.list_(pa.float32())),
    "geometry": pa.list_(pa.int32()),
    "jumps": pa.list_(pa.list_(pa.int32())),
    "geometry_rmsd": pa.float64(),
    "anchors": pa.list_(pa.list_(pa.float32())),
    "plddt": pa.list_(pa.float32()),
    "low_confidence": pa.list_(pa.bool_()),
    "source": pa.string(),
    "tokenizer": pa.string(),
    "tokenizer_id": pa.string(),
    "codes": pa.int64(),
    "format_version": pa.int32(),
    CODEBOOK_COLUMN: pa.string(),
}


def write_parquet(path: Path, records: Iterable[Record]) -> None:
    """Write one or more `records` to `path`. The first row group determines the columns."""
    row_groups = batch_by_size(records, _ROW_GROUP_VALUE_COUNT, _count_values)
    first_group = next(row_groups)
    schema = _build_schema(first_group)
    with pq.ParquetWriter(path, schema, compression="zstd", write_page_checksum=True) as writer:
        for row_group in itertools.chain([first_group], row_groups):
            writer.write_table(_build_table(row_group, schema))


def read_parquet(path: Path, include_vectors: bool) -> Iterator[Record]:
    """Yield the records of `path`. Without `include_vectors`, vectors are read only if there are no tokens."""
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        columns = [column for column in file.schema_arrow.names if column in _COLUMN_TYPES]
        for batch in file.iter_batches(batch_size=_READ_BATCH_SIZE, columns=columns):
            has_tokens = "tokens" in columns and not batch["tokens"].null_count
            if has_tokens and not include_vectors:
                batch = batch.select([column for column in columns if column != "vectors"])
            yield from batch.to_pylist()


def read_codebook_metadata(path: Path) -> dict[str, str]:
    """Return the base64 geometry codebook of each `tokenizer_id` in the schema metadata of `path`."""
    metadata = pq.read_schema(path).metadata or {}
    attributes = dict(json.loads(metadata.get(_METADATA_KEY, "{}")))
    return dict(attributes.get(_CODEBOOKS_ATTRIBUTE, {}))


def read_metadata(path: Path) -> pq.FileMetaData:
    """Return the footer of `path`, which has its schema and row count."""
    with wrap_errors(path, "it is corrupt", ValueError, OSError):
        return pq.read_metadata(path)


def _count_values(record: Record) -> int:
    return sum(value.size for value in record.values() if isinstance(value, np.ndarray))


def _build_schema(records: Sequence[Record]) -> pa.Schema:
    present_columns = set().union(*records)
    column_types = {column: value_type for column, value_type in _COLUMN_TYPES.items() if column in present_columns}
    if np.ndim(records[0]["tokens"]) == 2:
        column_types["tokens"] = pa.list_(column_types["tokens"])
    codebooks = {
        record["tokenizer_id"]: record[CODEBOOK_COLUMN]
        for record in records
        if record["tokenizer_id"] and record.get(CODEBOOK_COLUMN)
    }
    metadata = {_METADATA_KEY: json.dumps({_CODEBOOKS_ATTRIBUTE: codebooks})} if codebooks else None
    return pa.schema(column_types, metadata)


def _build_table(records: Sequence[Record], schema: pa.Schema) -> pa.Table:
    unexpected_columns = set().union(*records) - set(schema.names)
    if unexpected_columns:
        raise InputError(f"only later encodings have {min(unexpected_columns)}; all must have the same fields")
    arrays = []
    for field in schema:
        try:
            arrays.append(_build_array([record.get(field.name) for record in records], field.type))
        except (ValueError, TypeError) as error:
            raise InputError(f"the values of {field.name} do not all have the type {field.type} ({error})") from error
    return pa.Table.from_arrays(arrays, schema=schema)


def _build_array(values: Sequence[Any], value_type: pa.DataType) -> pa.Array:
    """Convert one column. Arrays are concatenated, which creates no Python object for each element."""
    if pa.types.is_string(value_type):
        # A file name need not be valid Unicode.
        values = [None if value is None else value.encode(errors="replace") for value in values]
    if not pa.types.is_list(value_type):
        return pa.array(values, value_type)
    lengths = [0 if value is None else len(value) for value in values]
    offsets = pa.array(np.cumsum([0, *lengths]), pa.int32())
    is_null = pa.array([value is None for value in values])
    non_empty_values = [value for value, length in zip(values, lengths, strict=True) if length]
    elements = pa.array([], value_type.value_type)
    if non_empty_values:
        elements = _convert_elements(np.concatenate(non_empty_values), value_type.value_type)
    return pa.ListArray.from_arrays(offsets, elements, value_type, mask=is_null)


def _convert_elements(elements: np.ndarray, element_type: pa.DataType) -> pa.Array:
    if not pa.types.is_list(element_type):
        return pa.array(elements, element_type)
    row_count, column_count = elements.shape
    offsets = pa.array(np.arange(row_count + 1) * column_count, pa.int32())
    return pa.ListArray.from_arrays(offsets, pa.array(elements.ravel(), element_type.value_type))
