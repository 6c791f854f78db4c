"""Column access to the data blocks of mmCIF and BinaryCIF files.

gemmi parses mmCIF and biotite decodes BinaryCIF. An `atom_site` loop of whitespace-separated values is tokenized with
NumPy instead, because creating a Python string for each value would take most of the reading time.
"""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.io.formats.fields import SPACE, Fields, gather_fields
from aminoaseed.utils.errors import InputError, wrap_errors

type Rows = NDArray[np.int64] | slice

_MIN_WIDTH, _MAX_WIDTH = 8, 32
_LOOP_TAGS = re.compile(rb"(?:_atom_site\.\S+\s+)+")
_LOOP_END = re.compile(rb"\n[ \t]*(?:_|loop_|data_|save_|stop_)", re.IGNORECASE)
_BINARY_ERRORS = (ValueError, KeyError, TypeError, IndexError, OverflowError)


class CifBlock(ABC):
    """Give the values of one data block, with "" for null."""

    @abstractmethod
    def get_values(self, category: str, item: str) -> Sequence[str]:
        """Return the values of an item. The result is empty if the block lacks the item."""

    def get_first_value(self, category: str, item: str) -> str:
        """Return the first value of an item that is not null, or ""."""
        return next(filter(None, self.get_values(category, item)), "")

    def get_atom_fields(self, item: str, rows: Rows) -> Fields | None:
        """Return `rows` of an `atom_site` item as at least eight columns of bytes, or None if there is no such item."""
        values = self.get_values("atom_site", item)
        if not values:
            return None
        encoded_values = [value.strip().encode() for value in values]
        width = int(np.clip(max(map(len, encoded_values)), _MIN_WIDTH, _MAX_WIDTH))
        fields = np.array(encoded_values, dtype=f"S{width}")[rows].view(np.uint8).reshape(-1, width)
        return np.maximum(fields, SPACE)

    def describe_atom_row(self, row: int) -> str:
        """Return the location of an `atom_site` row for an error message."""
        return f"atom_site row {row + 1}"


@dataclass(frozen=True)
class _AtomLoop:
    """Locate the tokens of an `atom_site` loop in `content`. `starts` and `stops` are `[row_count, item_count]`."""

    content: bytes
    items: list[str]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]


class _TextBlock(CifBlock):
    def __init__(self, block: Any, atom_loop: _AtomLoop | None = None) -> None:
        self._block = block
        self._atom_loop = atom_loop

    def get_values(self, category: str, item: str) -> Sequence[str]:
        column = self._block.find_values(f"_{category}.{item}")
        return list(map(column.str, range(len(column)))) if column else []

    def get_atom_fields(self, item: str, rows: Rows) -> Fields | None:
        loop = self._atom_loop
        if loop is None:
            return super().get_atom_fields(item, rows)
        if item.lower() not in loop.items:
            return None
        column = loop.items.index(item.lower())
        starts = loop.starts[:, column][rows]
        lengths = loop.stops[:, column][rows] - starts
        width = min(int(lengths.max(initial=_MIN_WIDTH)), _MAX_WIDTH)
        fields = gather_fields(loop.content, starts, lengths, width)
        first_bytes = fields[:, 0]
        np.putmask(first_bytes, (lengths == 1) & ((first_bytes == ord(".")) | (first_bytes == ord("?"))), SPACE)
        return fields

    def describe_atom_row(self, row: int) -> str:
        if self._atom_loop is None:
            return super().describe_atom_row(row)
        return f"line {_get_line_number(self._atom_loop.content, self._atom_loop.starts[row, 0])}"


class _BinaryBlock(CifBlock):
    def __init__(self, block: Any) -> None:
        self._block = block

    def get_values(self, category: str, item: str) -> Sequence[str]:
        from biotite import DeserializationError

        with wrap_errors(f"{category}.{item}", "the BinaryCIF column is corrupt", DeserializationError):
            if category not in self._block or item not in self._block[category]:
                return []
            column = self._block[category][item]
        values = column.data.array.astype(str)
        if column.mask is not None:
            values = np.where(column.mask.array, "", values)
        return list(values.tolist())


def read_binary_blocks(content: bytes) -> list[CifBlock]:
    """Return the data blocks of a BinaryCIF file."""
    from biotite import DeserializationError
    from biotite.structure.io.pdbx import BinaryCIFFile

    with wrap_errors("BinaryCIF", "the file is corrupt", DeserializationError, *_BINARY_ERRORS):
        return [_BinaryBlock(block) for block in BinaryCIFFile.read(io.BytesIO(content)).values()]


def read_text_blocks(content: bytes) -> list[CifBlock]:
    """Return the data blocks of mmCIF text with LF line endings."""
    tokenized = _tokenize_atom_loop(content)
    if tokenized is not None:
        atom_loop, start, stop = tokenized
        # A syntax error is raised again below, with its line number in the complete text.
        with suppress(InputError):
            document = parse_cif_document(content[:start] + content[stop:])
            if len(document) == 1:
                return [_TextBlock(document[0], atom_loop)]
    return [_TextBlock(block) for block in parse_cif_document(content)]


def parse_cif_document(content: bytes) -> Any:
    """Parse mmCIF text, which may lack its `data_` line, to a `gemmi.cif.Document`."""
    from gemmi import cif

    if not re.search(rb"(?:^|\n)[ \t]*data_", content, re.IGNORECASE):
        content = b"data_unnamed " + content
    try:
        return cif.read_string(content.decode(errors="replace"), check_level=0)
    except (ValueError, RuntimeError) as error:
        detail = re.sub(r"^\w+:(\d+)\S*", r"line \1:", str(error))
        raise InputError(f"the CIF syntax is invalid ({detail})") from error


def _tokenize_atom_loop(content: bytes) -> tuple[_AtomLoop, int, int] | None:
    """Return the first `atom_site` loop and the byte range of its rows after the first, or None if it needs gemmi."""
    tags_start = content.find(b"\n_atom_site.") + 1
    tags = _LOOP_TAGS.match(content, tags_start)
    if tags is None or not content[max(tags_start - 80, 0) : tags_start].rstrip().endswith(b"loop_"):
        return None
    end_match = _LOOP_END.search(content, tags.end() - 1)
    start, stop = tags.end(), end_match.start() if end_match else len(content)
    comment_start = content.find(b"#", start, stop)
    if comment_start >= 0:
        if re.sub(rb"#.*", b"", content[comment_start:stop]).strip() or content[comment_start - 1] > SPACE:
            return None
        stop = comment_start - 1
    if stop <= start or content.find(b";", start, stop) >= 0:
        return None

    characters = np.frombuffer(content, dtype=np.uint8)
    is_token = np.zeros(stop - start + 2, dtype=bool)
    np.greater(characters[start:stop], SPACE, out=is_token[1:-1])
    edges = np.flatnonzero(is_token[1:] != is_token[:-1])
    edges += start
    starts, stops = edges[::2], edges[1::2]
    items = [tag.removeprefix("_atom_site.").lower() for tag in tags[0].decode(errors="replace").split()]
    first_row_stop = int(stops[: len(items)][-1]) if len(stops) else start
    has_quotes = content.find(b'"', start, stop) >= 0 or content.find(b"'", start, stop) >= 0
    if has_quotes and not _strip_quotes(characters, starts, stops):
        return None
    if len(starts) % len(items) or not len(starts):
        raise _create_row_length_error(content, start, stop, len(items))
    shape = (-1, len(items))
    return _AtomLoop(content, items, starts.reshape(shape), stops.reshape(shape)), first_row_stop, stop


def _strip_quotes(characters: NDArray[np.uint8], starts: NDArray[np.int64], stops: NDArray[np.int64]) -> bool:
    """Exclude the quotes from each token, in place. Return False if a quoted value contains whitespace."""
    first_bytes = characters[starts]
    quoted = np.flatnonzero((first_bytes == ord('"')) | (first_bytes == ord("'")))
    is_closed = (characters[stops[quoted] - 1] == first_bytes[quoted]) & (stops[quoted] - starts[quoted] > 1)
    starts[quoted] += 1
    stops[quoted] -= 1
    return bool(is_closed.all())


def _create_row_length_error(content: bytes, start: int, stop: int, item_count: int) -> InputError:
    value_counts = [len(re.findall(rb"[^\0- ]+", line)) for line in content[start:stop].split(b"\n")]
    offset = next((index for index, count in enumerate(value_counts) if count not in (0, item_count)), 0)
    return InputError(
        f"line {_get_line_number(content, start) + offset}: the atom_site row has {value_counts[offset]} values "
        f"instead of {item_count}, so the file is cut short or corrupt"
    )


def _get_line_number(content: bytes, offset: int) -> int:
    return content.count(b"\n", 0, offset) + 1
