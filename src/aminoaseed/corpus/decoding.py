"""The job of `aminoaseed decode`: a token file to structure files."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.writing import fits_pdb_format, format_mmcif, format_pdb
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.geometry import GeometryTokenizer
from aminoaseed.tokenizers.registry import load_tokenizer, resolve_recorded_source
from aminoaseed.tokenizers.token_file import iterate_token_file
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import write_atomically

ORIGIN_REMARK = "Decoded from tokens by aminoaseed"
_MAX_STEM_BYTES = 200
_UNNAMED_CODEC_TOKENIZER = "compact"
"""The tokenizer of rows that have `geometry` but name no tokenizer. It is part of the file format."""


@dataclass(frozen=True)
class DecodeResult:
    """Describe what `decode_token_file` wrote.

    Attributes:
        chain_count: The number of decoded chains.
        file_count: The number of structure files.
        renamed_count: The number of files that got a numbered name, because another file has theirs.
        accuracy: A sentence on the accuracy of the decoder.
    """

    chain_count: int
    file_count: int
    renamed_count: int
    accuracy: str


def decode_token_file(
    token_path: Path,
    output_directory: Path,
    tokenizer_source: str | None = None,
    *,
    file_format: str = "pdb",
    split_chains: bool = False,
    device: str | None = None,
    precision: str = "fp32",
) -> DecodeResult:
    """Decode a token file to one structure file for each source structure. No existing file is replaced.

    Args:
        token_path: A token file, a directory of shards, or text with the ids of one chain on each line.
        output_directory: The directory of the structure files.
        tokenizer_source: The `source` of `load_tokenizer`. By default, the tokenizer that the file records.
        file_format: "pdb" or "cif". A structure that does not fit the PDB format is written as mmCIF.
        split_chains: Whether to write one file for each chain. A chain without `anchors` always gets its own file.
        device: The torch device.
        precision: "fp32" or "bf16".
    """
    first_encoding = next(iterate_token_file(token_path, vectors=False))
    has_geometry = first_encoding.geometry is not None
    tokenizer = _load_decoder(first_encoding, token_path, tokenizer_source, device, precision)
    # The first pass validates every row, and finds the rows of each structure even if they are not adjacent.
    scanned_encodings = track_progress(iterate_token_file(token_path, vectors=False), "Reading tokens")
    file_indices = _assign_file_indices(scanned_encodings, split_chains, requires_geometry=has_geometry)
    remaining_counts = Counter(file_indices)

    writer = _StructureWriter(output_directory, token_path, file_format)
    pending_chains: dict[int, list[Chain]] = defaultdict(list)
    decoded_rows = _decode_in_batches(tokenizer, iterate_token_file(token_path, vectors=False))
    tracked_rows = track_progress(decoded_rows, "Decoding", len(file_indices))
    for file_index, (encoding, chain) in zip(file_indices, tracked_rows, strict=True):
        pending_chains[file_index].append(chain)
        remaining_counts[file_index] -= 1
        if not remaining_counts[file_index]:
            writer.write_structure(pending_chains.pop(file_index), encoding.source, file_index)
    decoder = tokenizer.codec if has_geometry and tokenizer.codec else tokenizer
    return DecodeResult(len(file_indices), len(remaining_counts), writer.renamed_count, decoder.describe_accuracy())


def _load_decoder(
    first_encoding: Encoding, token_path: Path, source: str | None, device: str | None, precision: str
) -> Tokenizer:
    if source is None and first_encoding.geometry_codebook is not None:
        return GeometryTokenizer(first_encoding.geometry_codebook, str(token_path), token_path.name)
    if source is None:
        recorded_source = first_encoding.tokenizer_name
        if recorded_source is None and first_encoding.geometry is not None:
            recorded_source = _UNNAMED_CODEC_TOKENIZER
        source = resolve_recorded_source(recorded_source, token_path)
    levels = first_encoding.levels if first_encoding.geometry is None else 1
    return load_tokenizer(source, levels=levels, device=device, precision=precision)


def _assign_file_indices(encodings: Iterable[Encoding], split_chains: bool, requires_geometry: bool) -> list[int]:
    """Return the index of the output file of each of `encodings`. Files are numbered in order of appearance."""
    file_indices_by_key: dict[Hashable, int] = {}
    occurrence_counts: Counter[Hashable] = Counter()
    file_indices = []
    for row_number, encoding in enumerate(encodings, 1):
        if requires_geometry and encoding.geometry is None:
            raise InputError(f"row {row_number} has no `geometry`, which row 1 has; `tokens` cannot substitute for it")
        key: Hashable = row_number
        if not split_chains and encoding.anchors is not None and (encoding.source or encoding.name):
            # Molecules of one file can share a chain id, but not anchors. Without a path, a repeated chain id can
            # only mean another structure of the same name.
            anchors_hash = hash(encoding.anchors.tobytes()) if encoding.source else None
            identity = (encoding.source, encoding.name, encoding.chain_id, encoding.model, anchors_hash)
            occurrence_counts[identity] += 1
            key = (encoding.source, encoding.name, occurrence_counts[identity])
        file_indices.append(file_indices_by_key.setdefault(key, len(file_indices_by_key)))
    return file_indices


def _decode_in_batches(tokenizer: Tokenizer, encodings: Iterable[Encoding]) -> Iterator[tuple[Encoding, Chain]]:
    row_count = 0
    for batch in batch_by_size(encodings, tokenizer.residue_batch_size):
        try:
            chains = tokenizer.decode(batch)
        except InputError:
            # Bare ids have no name, so the message needs the number of the row that fails.
            for row_number, encoding in enumerate(batch, row_count + 1):
                with wrap_errors(f"row {row_number}"):
                    tokenizer.decode([encoding])
            raise
        row_count += len(batch)
        yield from zip(batch, chains, strict=True)


class _StructureWriter:
    """Write structures under unique names. An existing file is reused only if it has the same content."""

    def __init__(self, output_directory: Path, token_path: Path, file_format: str) -> None:
        self.renamed_count = 0
        self._output_directory = output_directory
        self._token_file_name = token_path.resolve().name
        self._file_format = file_format
        self._used_names: set[str] = set()
        self._name_counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def write_structure(self, chains: Sequence[Chain], source: str, file_index: int) -> None:
        """Write `chains`, which were encoded from the file `source`, as output number `file_index`."""
        remarks = [ORIGIN_REMARK, f"Token file: {self._token_file_name}"]
        if source:
            remarks.append(f"Source: {source}")
        is_pdb = self._file_format == "pdb" and fits_pdb_format(*chains)
        format_structure = format_pdb if is_pdb else format_mmcif
        with wrap_errors(chains[0].label):
            content = format_structure(*chains, remarks=remarks).encode(errors="replace")
        path = self._reserve_path(_build_stem(chains, file_index), ".pdb" if is_pdb else ".cif", content)
        if not path.exists():
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(content)

    def _reserve_path(self, stem: str, suffix: str, content: bytes) -> Path:
        while True:
            # Names are compared in lower case, because chains A and a would share a file on macOS and Windows.
            number = next(self._name_counters[f"{stem}{suffix}".lower()])
            path = self._output_directory / (f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}")
            if path.name.lower() not in self._used_names and _is_absent_or_equal(path, content):
                self._used_names.add(path.name.lower())
                self.renamed_count += number > 1
                return path


def _build_stem(chains: Sequence[Chain], file_index: int) -> str:
    """Return a file name without a suffix that stays inside the output directory, whatever the chains are named."""
    if not chains[0].name:
        return f"chain_{file_index + 1}"
    is_single_chain = len({chain.chain_id for chain in chains}) == 1
    stem = chains[0].label if is_single_chain else chains[0].name
    if len(chains) == 1 and chains[0].model != 1:
        stem += f"_model{chains[0].model}"
    stem = re.sub(r"[^\w.+-]", "_", stem).lstrip(".") or "_"
    return stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")


def _is_absent_or_equal(path: Path, content: bytes) -> bool:
    if not path.exists(follow_symlinks=False):
        return True
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
