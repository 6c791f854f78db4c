"""A search index on disk: a manifest, `index.json`, and immutable segment files that are memory-mapped."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.search.kernels.targets import LEVEL_COUNT, MAX_CHAIN_LENGTH, Targets
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import write_atomically
from aminoaseed.utils.versioned_json import JsonFormat

MANIFEST_FILE = "index.json"
_MANIFEST_FORMAT = JsonFormat("a search index", version=1, name="aminoaseed-index")
_CORRUPT_MESSAGE = "the index is corrupt; remove it and run `aminoaseed index` again"


class SegmentRecord(NamedTuple):
    """Hold the manifest's description of one segment file."""

    chain_count: int
    residue_count: int
    byte_count: int
    crc32: int


@dataclass(frozen=True)
class Segment:
    """Hold the chains of one segment file.

    Attributes:
        targets: The packed chains.
        keys: `[chain_count]` hashes of each chain's label and content.
        name_bytes: The names in UTF-8, separated by line feeds.
    """

    targets: Targets
    keys: NDArray[np.uint64]
    name_bytes: NDArray[np.uint8]

    @cached_property
    def names(self) -> list[str]:
        """Return the name of each chain."""
        return self.name_bytes.tobytes().decode(errors="replace").split("\n")


@dataclass(frozen=True)
class IndexManifest:
    """Describe an index.

    Attributes:
        tokenizer: The name or path of the tokenizer, as the user typed it.
        tokenizer_id: The id of its weights.
        codebook_size: The number of codes on each level.
        is_complete: False from the start of an `index` command until it has read all of its inputs.
        segments: The segment files, in order.
    """

    tokenizer: str
    tokenizer_id: str
    codebook_size: int
    is_complete: bool = False
    segments: list[SegmentRecord] = field(default_factory=list)

    @property
    def chain_count(self) -> int:
        """Return the number of chains in the index."""
        return sum(record.chain_count for record in self.segments)

    @property
    def residue_count(self) -> int:
        """Return the number of residues in the index."""
        return sum(record.residue_count for record in self.segments)

    @property
    def byte_count(self) -> int:
        """Return the size of all segment files."""
        return sum(record.byte_count for record in self.segments)

    def write(self, directory: Path) -> None:
        """Replace the manifest of the index in `directory` atomically."""
        content = asdict(self) | {"segments": [record._asdict() for record in self.segments]}
        _MANIFEST_FORMAT.write(directory / MANIFEST_FILE, content)


def is_index(path: Path) -> bool:
    """Return whether `path` is the directory of an index, which may be corrupt."""
    return get_segment_path(path, 0).is_file() or _MANIFEST_FORMAT.matches(path / MANIFEST_FILE)


def read_manifest(directory: Path) -> IndexManifest:
    """Read the manifest of the index in `directory`."""
    with _MANIFEST_FORMAT.parse(directory / MANIFEST_FILE) as content:
        return IndexManifest(
            tokenizer=str(content["tokenizer"]),
            tokenizer_id=str(content["tokenizer_id"]),
            codebook_size=int(content["codebook_size"]),
            is_complete=bool(content["is_complete"]),
            segments=[SegmentRecord(*(int(row[key]) for key in SegmentRecord._fields)) for row in content["segments"]],
        )


def write_segment(
    directory: Path, segment_index: int, targets: Targets, keys: Sequence[int], names: Sequence[str]
) -> SegmentRecord:
    """Write segment `segment_index` of the index in `directory`, and return its record for the manifest."""
    record = SegmentRecord(len(names), len(targets.letters), 0, 0)
    arrays: dict[str, Any] = targets._asdict() | {"keys": keys}
    sections = [np.asarray(arrays[name], dtype).tobytes() for name, dtype, _ in _list_sections(record)]
    content = b"".join(sections) + "\n".join(names).encode(errors="replace")
    with write_atomically(get_segment_path(directory, segment_index)) as temporary_path:
        temporary_path.write_bytes(content)
    return record._replace(byte_count=len(content), crc32=zlib.crc32(content))


class SegmentReader:
    """Map the segments of an index on demand, and verify each one the first time.

    Args:
        directory: The index.
        manifest: Its manifest.
        max_bytes: The size of the segments that stay mapped. Any other is unmapped once the caller drops it.
    """

    def __init__(self, directory: Path, manifest: IndexManifest, max_bytes: int = 0) -> None:
        self.manifest = manifest
        self._directory = directory
        self._available_bytes = max_bytes
        self._mapped_segments: dict[int, Segment] = {}
        self._verified_indices: set[int] = set()

    def open_segment(self, segment_index: int) -> Segment:
        """Return segment `segment_index`; raise `InputError` if its file is missing or corrupt."""
        if segment_index in self._mapped_segments:
            return self._mapped_segments[segment_index]
        record = self.manifest.segments[segment_index]
        path = get_segment_path(self._directory, segment_index)
        with wrap_errors(self._directory, _CORRUPT_MESSAGE, ValueError):
            if not path.is_file() or path.stat().st_size != record.byte_count:
                raise ValueError(f"{path.name} is missing or does not have {record.byte_count} bytes")
            # A copy-on-write map is writable, so Numba compiles one version of each kernel for all arrays.
            content = np.asarray(np.memmap(path, np.uint8, mode="c"))
            segment = _parse_segment(content, record)
            if segment_index not in self._verified_indices:
                if zlib.crc32(content.data) != record.crc32 or not self._is_within_bounds(segment):
                    raise ValueError(f"{path.name} does not match {MANIFEST_FILE}")
                self._verified_indices.add(segment_index)
        if record.byte_count <= self._available_bytes:
            self._available_bytes -= record.byte_count
            self._mapped_segments[segment_index] = segment
        return segment

    def _is_within_bounds(self, segment: Segment) -> bool:
        """Check the values that the kernels use as array indices without a bounds check."""
        offsets, tokens, letters, _, _ = segment.targets
        lengths = np.diff(offsets)
        has_valid_offsets = offsets[0] == 0 and offsets[-1] == len(letters)
        has_valid_lengths = lengths.min() >= 1 and lengths.max() <= MAX_CHAIN_LENGTH
        has_valid_symbols = tokens.max() < self.manifest.codebook_size and letters.max() <= ord("Z")
        return bool(has_valid_offsets and has_valid_lengths and has_valid_symbols)


def check_tokenizer_id(directory: Path, manifest: IndexManifest, name: str, tokenizer_id: str) -> None:
    """Raise `InputError` unless the tokenizer `name`, with `tokenizer_id`, built the index in `directory`."""
    if tokenizer_id != manifest.tokenizer_id:
        raise InputError(
            f"Tokenizer mismatch for {directory}: it was built with {manifest.tokenizer} (id {manifest.tokenizer_id}), "
            f"but {name} has id {tokenizer_id}. Pass the original tokenizer with --tokenizer, or build a new index."
        )


def get_segment_path(directory: Path, segment_index: int) -> Path:
    """Return the path of segment `segment_index` of the index in `directory`."""
    return directory / f"{segment_index:06d}.segment"


def _list_sections(record: SegmentRecord) -> list[tuple[str, str, tuple[int, ...]]]:
    """Return the name, dtype and shape of each array in a segment file, in order. The names follow them."""
    return [
        ("offsets", "<i8", (record.chain_count + 1,)),
        ("keys", "<u8", (record.chain_count,)),
        ("origins", "<f4", (record.chain_count, 3)),
        ("displacements", "<u4", (record.residue_count,)),
        ("tokens", "<u2", (LEVEL_COUNT, record.residue_count)),
        ("letters", "u1", (record.residue_count,)),
    ]


def _parse_segment(content: NDArray[np.uint8], record: SegmentRecord) -> Segment:
    arrays = {}
    for name, dtype, shape in _list_sections(record):
        byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
        arrays[name] = content[:byte_count].view(dtype).reshape(shape)
        content = content[byte_count:]
    keys = arrays.pop("keys")
    return Segment(Targets(**arrays), keys, content)
