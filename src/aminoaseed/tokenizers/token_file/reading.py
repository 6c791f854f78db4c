"""Reading of token files, directories of shards and bare ids."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path

from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.token_file.records import parse_record
from aminoaseed.tokenizers.token_file.text import read_bare_ids, read_json_lines
from aminoaseed.utils.errors import InputError, wrap_errors

SUCCESS_FILE = "_SUCCESS"
"""Marks a directory that has all its shards, as in Spark and Hadoop."""
PARQUET_MAGIC = b"PAR1"


def read_token_file(path: str | os.PathLike[str], vectors: bool = True) -> list[Encoding]:
    """Read all chains of a token file.

    Args:
        path: A Parquet or JSON Lines file, a directory of shards, or text with the ids of one chain on each line.
        vectors: False skips the code vectors of a Parquet file, which is faster.

    Returns:
        One encoding for each row, in file order.

    Raises:
        InputError: If the file is corrupt or holds no tokens.
    """
    return list(iterate_token_file(Path(path).expanduser(), vectors))


def iterate_token_file(path: Path, vectors: bool = True) -> Iterator[Encoding]:
    """Yield the encodings that `read_token_file(path, vectors)` returns, with bounded memory."""
    if not path.is_dir():
        yield from _iterate_file(path, vectors)
        return
    shard_paths = sorted(path.glob("part-*.parquet"))
    if not shard_paths or not (path / SUCCESS_FILE).exists():
        raise InputError(f"{path}: it is not a finished directory of shards; repeat the command that created it")
    for shard_path in shard_paths:
        yield from _iterate_file(shard_path, vectors)


def is_token_file(path: Path) -> bool:
    """Return whether the content of the file `path` starts like Parquet or JSON Lines."""
    start = read_file_start(path)
    return start.startswith(PARQUET_MAGIC) or (start.lstrip().startswith(b"{") and b"\0" not in start)


def read_file_start(path: Path) -> bytes:
    """Return the first bytes of the file `path`, without a byte order mark."""
    with path.open("rb") as file:
        return file.read(64).removeprefix(codecs.BOM_UTF8)


def _iterate_file(path: Path, vectors: bool) -> Iterator[Encoding]:
    with wrap_errors(path, "it is corrupt, or is not a token file", ValueError, TypeError, OSError, OverflowError):
        if read_file_start(path).startswith(PARQUET_MAGIC):
            from aminoaseed.tokenizers.token_file import parquet

            codebooks = parquet.read_codebook_metadata(path)
            records = parquet.read_parquet(path, vectors)
        else:
            codebooks = {}
            records = read_json_lines(path) if is_token_file(path) else iter(read_bare_ids(path))
        row_number = 0
        for row_number, record in enumerate(records, 1):
            with wrap_errors(f"row {row_number}", "a value has the wrong type", ValueError, TypeError, OverflowError):
                encoding = parse_record(record, codebooks)
            yield encoding
        if not row_number:
            raise InputError("it holds no tokens")
