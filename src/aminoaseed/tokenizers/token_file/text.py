"""Records as JSON Lines, bare ids as lines of text, and letters as FASTA."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.token_file.records import Record
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.tables import read_user_text

FASTA_MARKER = " tokenizer="
"""Follows the identifier in each header, and distinguishes the file from one of amino acid sequences."""
_ID_PATTERN = re.compile(r"-?\d+(\.0)?|-?\d\.\d+[eE]\+\d\d")
"""Includes the floating-point notation of pandas and `numpy.savetxt`, but not a thousands separator as in 1.000."""
_COMMENT_PATTERN = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
"""Excludes the error values of spreadsheets, such as #REF!."""


def write_json_lines(path: Path, records: Iterable[Record]) -> None:
    """Write each of `records` to `path` as one line of JSON."""
    with path.open("w", encoding="utf-8") as file:
        for record in records:
            file.write(json.dumps(record, default=np.ndarray.tolist, separators=(",", ":")) + "\n")


def read_json_lines(path: Path) -> Iterator[Record]:
    """Yield the records of the JSON Lines file `path`, with bounded memory."""
    with path.open(encoding="utf-8-sig") as file:
        yield from _parse_lines(file)


def read_bare_ids(path: Path) -> list[Record]:
    """Return a record for each line of the text file `path`, which may also be JSON."""
    records = list(_parse_lines(read_user_text(path).splitlines()))
    if len(records) > 1 and all(np.shape(record.get("tokens", ())) == (1,) for record in records):
        raise InputError("each line has a single id; put all ids of a chain on one line")
    return records


def _parse_lines(lines: Iterable[str]) -> Iterator[Record]:
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if not line.strip(',;"') or _COMMENT_PATTERN.match(line):
            continue
        with wrap_errors(f"line {line_number}", "it is neither JSON nor a list of integers", ValueError, csv.Error):
            value = json.loads(line) if line.startswith(("{", "[")) else _parse_ids(line)
        yield value if isinstance(value, dict) else {"tokens": value}


def _parse_ids(line: str) -> list[int]:
    if line.startswith(">"):
        raise InputError("FASTA is only an output format; use a .parquet or .jsonl token file")
    separator = next((character for character in ";,\t" if character in line), None)
    cells = next(csv.reader([line.rstrip(",;")], delimiter=separator)) if separator else line.split()
    return [_parse_id(cell.strip().strip('"')) for cell in cells]


def _parse_id(text: str) -> int:
    if not text:
        raise InputError("it has an empty cell before an id; remove any header row and index column")
    if not (_ID_PATTERN.fullmatch(text) and float(text).is_integer()):
        raise InputError(f"{text[:20]!r} is not an integer")
    return int(float(text))


def write_fasta(path: Path, encodings: Iterable[Encoding]) -> None:
    """Write the letters of each of `encodings` to `path`, under an identifier that is unique in the file."""
    identifier_counts: dict[str, int] = {}
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for encoding in encodings:
            if encoding.letters is None or encoding.tokens is None or encoding.levels != 1:
                raise InputError(f"{encoding.label} has no letters, which FASTA needs; write .parquet or .jsonl")
            identifier = re.sub(r"\s", "_", encoding.label)
            if encoding.model != 1:
                identifier += f"_model{encoding.model}"
            count = identifier_counts[identifier] = identifier_counts.get(identifier, 0) + 1
            if count > 1:
                identifier += f"#{count}"
            description = f"{FASTA_MARKER}{encoding.tokenizer_name}"
            if encoding.source:
                description += f" source={encoding.source}"
            letters = np.frombuffer(encoding.letters.encode(), np.uint8)[encoding.tokens]
            file.write(f">{identifier} {' '.join(description.split())}\n{letters.tobytes().decode()}\n")
