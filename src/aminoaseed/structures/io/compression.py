"""Reading of files that may be compressed with gzip, bzip2, xz or Zstandard. The magic number gives the format."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from aminoaseed.utils.errors import InputError

MAX_FILE_BYTES = 1 << 30
"""After decompression. The HIV-1 capsid 3J3Q, with 2.4 million atoms, takes a quarter of this."""

DECOMPRESSION_ERRORS: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, lzma.LZMAError)
"""The errors that corrupt or truncated compressed data raises."""

_OPENERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\0": lzma.open}
with suppress(ImportError):  # Zstandard is an optional part of a Python build.
    from compression import zstd

    _OPENERS[b"\x28\xb5\x2f\xfd"] = zstd.open
    DECOMPRESSION_ERRORS += (zstd.ZstdError,)

_CHUNK_BYTES = 1 << 20


def read_decompressed(source: Path | bytes, max_bytes: int | None = None) -> bytes:
    """Return the decompressed content of a file or of bytes, without a UTF-8 byte order mark.

    Args:
        source: A path, or the content of a file.
        max_bytes: The number of bytes to read from the start. By default all are read.

    Raises:
        InputError: If the content exceeds `MAX_FILE_BYTES`. Corrupt data raises one of `DECOMPRESSION_ERRORS`.
    """
    remaining = MAX_FILE_BYTES + 1 if max_bytes is None else max_bytes
    chunks = []
    with source.open("rb") if isinstance(source, Path) else io.BufferedReader(io.BytesIO(source)) as file:
        prefix = file.peek(6)
        stream = next((opener(file) for magic, opener in _OPENERS.items() if prefix.startswith(magic)), file)
        while remaining and (chunk := stream.read1(min(_CHUNK_BYTES, remaining))):
            chunks.append(chunk)
            remaining -= len(chunk)
    check_file_size(sum(map(len, chunks)))
    return b"".join(chunks).removeprefix(codecs.BOM_UTF8)


def check_file_size(byte_count: int) -> None:
    """Raise `InputError` if `byte_count` exceeds `MAX_FILE_BYTES`."""
    if byte_count > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB after decompression")
