"""Prepared chains on disk: the memory-mapped `residues.bin` and its index, `store.json`."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.versioned_json import JsonFormat

INDEX_FORMAT = JsonFormat("the index of a store", version=1, name="aminoaseed-store")
INDEX_FILE = "store.json"
RESIDUES_FILE = "residues.bin"
TRAIN = "train"
VALIDATION = "validation"

RECORD_DTYPE = np.dtype(
    [
        ("coords", "<f4", (4, 3)),
        ("cb", "<f4", (3,)),
        ("b_factors", "<f4"),
        ("residue_numbers", "<i8"),
        ("residue_names", "S5"),
        ("insertion_codes", "S2"),
        ("letter", "S1"),
    ]
)
_NUMERIC_FIELDS = ("coords", "cb", "b_factors", "residue_numbers")
_TEXT_FIELDS = ("residue_names", "insertion_codes")
_CORRUPT_MESSAGE = "the store is corrupt; run `aminoaseed prepare` again"


class PackedResidues(NamedTuple):
    """Hold the residues of several crops, concatenated. The arrays are contiguous, writable copies.

    Attributes:
        coords: `[residue_count, 4, 3]`: N, CA, C and O in Å.
        residue_numbers: `[residue_count]` author residue numbers.
        sequence: `residue_count` one-letter codes.
        lengths: The residue count of each crop.
    """

    coords: NDArray[np.float32]
    residue_numbers: NDArray[np.int64]
    sequence: str
    lengths: tuple[int, ...]


class _IndexEntry(NamedTuple):
    name: str
    chain_id: str
    start: int
    length: int
    crc32: int


def is_store(path: Path) -> bool:
    """Return whether `path` is a directory with a store index."""
    return (path / INDEX_FILE).is_file()


def append_chain(file: BinaryIO, chain: Chain) -> dict[str, int]:
    """Append the residue records of `chain` to `file`, and return their `start`, `length` and `crc32`."""
    records = np.empty(len(chain), RECORD_DTYPE)
    records["letter"] = np.frombuffer(chain.sequence.encode(), "S1")
    for field in _NUMERIC_FIELDS:
        records[field] = getattr(chain, field)
    for field in _TEXT_FIELDS:
        records[field] = np.strings.encode(getattr(chain, field), "ascii", "replace")
    start = file.tell() // RECORD_DTYPE.itemsize
    content = records.tobytes()
    file.write(content)
    return {"start": start, "length": len(chain), "crc32": zlib.crc32(content)}


def write_index(directory: Path, entries: Sequence[dict[str, Any]], digest: str) -> None:
    """Write the index of the store in `directory`.

    Args:
        directory: The directory that holds `residues.bin`.
        entries: For each chain, `name`, `chain_id`, `split` and the result of `append_chain`.
        digest: The hash that identifies the store's content.
    """
    byte_count = (directory / RESIDUES_FILE).stat().st_size
    INDEX_FORMAT.write(directory / INDEX_FILE, {"digest": digest, "bytes": byte_count, "chains": entries}, indent=None)


class Store:
    """Read the chains of a store by index. Each chain's checksum is verified the first time that it is read.

    Args:
        directory: The output of `aminoaseed prepare`.

    Attributes:
        digest: The hash that identifies the store's content.
        splits: The chain indices of `train` and of `validation`.
        chain_lengths: `[chain_count]` residue counts.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.splits: dict[str, list[int]] = {TRAIN: [], VALIDATION: []}
        self._entries: list[_IndexEntry] = []
        index = INDEX_FORMAT.read(directory / INDEX_FILE)
        with wrap_errors(directory, _CORRUPT_MESSAGE, ValueError, KeyError, TypeError):
            byte_count = (directory / RESIDUES_FILE).stat().st_size
            if byte_count != index["bytes"]:
                raise ValueError(f"{RESIDUES_FILE} has {byte_count} bytes, expected {index['bytes']}")
            self.digest: str = index["digest"]
            for chain_index, entry in enumerate(index["chains"]):
                self._entries.append(_IndexEntry._make(entry[field] for field in _IndexEntry._fields))
                self.splits[entry["split"]].append(chain_index)
            self.chain_lengths = np.array([entry.length for entry in self._entries], dtype=np.int64)
            # Rows of bytes are sliced and concatenated much faster than structured records.
            content = np.memmap(directory / RESIDUES_FILE, np.uint8, mode="r")
            self._record_bytes = np.asarray(content).reshape(-1, RECORD_DTYPE.itemsize)
        self._verified_indices: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker process maps the file itself; pickling the memory map would copy all of it.
        return Store, (self.directory,), {"splits": self.splits}

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Chain:
        entry = self._entries[index]
        records = self._get_record_bytes(index).view(RECORD_DTYPE)[:, 0]
        columns: dict[str, Any] = {field: records[field].copy() for field in (*_NUMERIC_FIELDS, *_TEXT_FIELDS)}
        sequence = records["letter"].tobytes().decode()
        return Chain(sequence, chain_id=entry.chain_id, name=entry.name, check_geometry=False, **columns)

    def read_crops(self, indices: Sequence[int], starts: Sequence[int], max_length: int | None) -> PackedResidues:
        """Read one crop of each chain in `indices`, without constructing a `Chain`.

        Args:
            indices: Chain indices; may be empty.
            starts: The position of each crop's first residue in its chain.
            max_length: The maximum residue count of a crop, or None for no limit.
        """
        crops = [
            self._get_record_bytes(index)[start:][:max_length] for index, start in zip(indices, starts, strict=True)
        ]
        records = np.concatenate([self._record_bytes[:0], *crops]).view(RECORD_DTYPE)[:, 0]
        return PackedResidues(
            coords=records["coords"].copy(),
            residue_numbers=records["residue_numbers"].copy(),
            sequence=records["letter"].copy().tobytes().decode(),
            lengths=tuple(map(len, crops)),
        )

    def get_lengths(self, split: str) -> list[int]:
        """Return the residue count of each chain in `split`."""
        return self.chain_lengths[self.splits[split]].tolist()

    def subsample_training_split(self, fraction: float) -> None:
        """Keep `fraction` of the training chains. The chains of a smaller fraction are in every larger one."""
        shuffled_indices = np.random.default_rng(0).permutation(self.splits[TRAIN])
        chain_count = max(1, round(fraction * len(shuffled_indices)))
        self.splits[TRAIN] = sorted(shuffled_indices[:chain_count].tolist())

    def _get_record_bytes(self, index: int) -> NDArray[np.uint8]:
        entry = self._entries[index]
        record_bytes = self._record_bytes[entry.start : entry.start + entry.length]
        if index not in self._verified_indices:
            if zlib.crc32(record_bytes.data) != entry.crc32:
                raise InputError(f"{self.directory}: {_CORRUPT_MESSAGE} (checksum mismatch for {entry.name})")
            self._verified_indices.add(index)
        return record_bytes
