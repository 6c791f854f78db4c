"""Writing of token files."""

import itertools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.token_file.reading import PARQUET_MAGIC, read_file_start
from aminoaseed.tokenizers.token_file.records import build_records
from aminoaseed.tokenizers.token_file.text import FASTA_MARKER, read_json_lines, write_fasta, write_json_lines
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import check_overwrite, write_atomically

FASTA_SUFFIXES = (".fasta", ".fa")
SUFFIXES = (".parquet", ".jsonl", *FASTA_SUFFIXES)
_IDENTIFYING_COLUMNS = {"tokenizer_id", "format_version"}


def write_token_file(
    path: str | os.PathLike[str],
    encodings: Iterable[Encoding],
    *,
    vectors: bool = False,
    optional_columns: Mapping[str, bool] | None = None,
) -> None:
    """Write encodings to a token file, with bounded memory.

    Args:
        path: A `.parquet`, `.jsonl` or `.fasta` file. An existing token file is replaced once the new one is complete.
        encodings: One or more encodings, as `Tokenizer.encode` or `read_token_file` returns them.
        vectors: Whether to write the code vectors of tokens. The vectors of a continuous tokenizer are always written.
        optional_columns: For a column such as "plddt" or "anchors", whether to write it. By default it is written if
            the encodings have it.

    Raises:
        InputError: If `path` is another kind of file, or if `encodings` or one of them is empty.
    """
    path = Path(path).expanduser()
    check_output_path(path)
    remaining_encodings = iter(encodings)
    first_encoding = next(remaining_encodings, None)
    if first_encoding is None:
        raise InputError(f"there are no encodings, so {path} was not written")
    encodings = itertools.chain([first_encoding], remaining_encodings)
    requested_columns = {"vectors": vectors, **(optional_columns or {})}
    suffix = path.suffix.lower()
    with write_atomically(path) as temporary_path:
        if suffix in FASTA_SUFFIXES:
            write_fasta(temporary_path, encodings)
        elif suffix == ".jsonl":
            write_json_lines(temporary_path, build_records(encodings, requested_columns))
        else:
            from aminoaseed.tokenizers.token_file.parquet import write_parquet

            write_parquet(temporary_path, build_records(encodings, requested_columns))


def check_output_path(path: Path) -> None:
    """Raise an InputError unless `path` has the suffix of a token file and is absent, empty or such a file."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name of a token file must end in one of {', '.join(SUFFIXES)}")
    if path.is_dir():
        raise InputError(f"{path} is a directory; a token file needs the path of a file")
    check_overwrite(path, _is_previous_output, "a token file that aminoaseed wrote")


def _is_previous_output(path: Path) -> bool:
    start = read_file_start(path)
    if start.startswith(PARQUET_MAGIC):
        from aminoaseed.tokenizers.token_file.parquet import read_metadata

        return _IDENTIFYING_COLUMNS.issubset(read_metadata(path).schema.to_arrow_schema().names)
    if start.startswith(b">"):
        with path.open("rb") as file:
            return FASTA_MARKER.encode() in file.readline()
    return _IDENTIFYING_COLUMNS.issubset(next(read_json_lines(path), {}))
