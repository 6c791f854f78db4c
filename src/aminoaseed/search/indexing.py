"""Building an index, resuming it and adding to it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from aminoaseed.corpus.progress import report_fraction
from aminoaseed.search.index import (
    IndexManifest,
    SegmentReader,
    check_tokenizer_id,
    is_index,
    read_manifest,
    write_segment,
)
from aminoaseed.search.inputs import ChainSource, NamedChain, SearchInputs, UniqueNames
from aminoaseed.search.kernels.targets import Targets, concatenate_targets
from aminoaseed.search.model import SearchEncoder, load_search_tokenizer, open_thread_pool, resolve_thread_count
from aminoaseed.structures.io.options import DEFAULT_READ_OPTIONS, ReadOptions
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.registry import resolve_recorded_source
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import check_overwrite, hash_json, lock_directory

SEGMENT_RESIDUE_COUNT = 1 << 20
_RESIDUES_PER_THREAD = 16_384


@dataclass(frozen=True)
class IndexSummary:
    """Describe the result of `build_index`.

    Attributes:
        manifest: The index, with its `chain_count`, `residue_count` and `byte_count`.
        added_count: The number of chains that the call added.
        existing_count: The number of input chains that the index already had.
        failed_files: The reason for each input that was skipped.
    """

    manifest: IndexManifest
    added_count: int
    existing_count: int
    failed_files: dict[Path, str]


def build_index(
    inputs: SearchInputs,
    output_directory: str | os.PathLike[str],
    *,
    tokenizer: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    workers: int = 0,
    device: str | None = None,
    precision: str = "fp32",
    read_options: ReadOptions = DEFAULT_READ_OPTIONS,
) -> IndexSummary:
    """Create a search index, or add to an existing one the chains that it lacks.

    Args:
        inputs: Structure files, directories, archives or lists, or chains.
        output_directory: The index. A call that was interrupted resumes when it is repeated.
        tokenizer: A search tokenizer. None selects that of an existing index, or else the shipped one.
        threads: The number of threads that encode, or None for all cores.
        workers: The number of processes that read files.
        device: The torch device, or None for the fastest available.
        precision: "fp32" or "bf16".
        read_options: The chains and models to read.
    """
    directory = Path(output_directory).expanduser()
    check_overwrite(directory, is_index, "a search index")
    source = ChainSource(inputs, workers, read_options)
    if tokenizer is None and is_index(directory):
        tokenizer = resolve_recorded_source(read_manifest(directory).tokenizer, directory)
    loaded_tokenizer, _ = load_search_tokenizer(tokenizer, device, precision)
    return add_to_index(source, directory, loaded_tokenizer, resolve_thread_count(threads))


def add_to_index(source: ChainSource, directory: Path, tokenizer: Tokenizer, thread_count: int) -> IndexSummary:
    """Encode the new chains of `source` with `tokenizer` in `thread_count` threads, and commit them to `directory`."""
    with lock_directory(directory):
        if not is_index(directory):
            IndexManifest(tokenizer.info.name, tokenizer.info.id, tokenizer.info.codebook_size or 0).write(directory)
        manifest = read_manifest(directory)
        check_tokenizer_id(directory, manifest, tokenizer.info.name, tokenizer.info.id)
        previous_count = manifest.chain_count
        registry = _ChainRegistry(SegmentReader(directory, manifest))
        batches = _encode_batches(source, registry, SearchEncoder(tokenizer), thread_count)
        for group in batch_by_size(batches, SEGMENT_RESIDUE_COUNT, lambda batch: len(batch.targets.letters)):
            targets = concatenate_targets([batch.targets for batch in group])
            keys = [key for batch in group for key in batch.keys]
            names = [name for batch in group for name in batch.names]
            record = write_segment(directory, len(manifest.segments), targets, keys, names)
            manifest = replace(manifest, is_complete=False, segments=[*manifest.segments, record])
            manifest.write(directory)
        if manifest.chain_count == previous_count and not registry.existing_count:
            raise InputError("no input has a protein chain that can be indexed")
        manifest = replace(manifest, is_complete=True)
        manifest.write(directory)
    registry.names.log_renamed_chains()
    return IndexSummary(manifest, manifest.chain_count - previous_count, registry.existing_count, source.failed_files)


@dataclass(frozen=True)
class _EncodedBatch:
    targets: Targets
    keys: list[int]
    names: list[str]


class _ChainRegistry:
    """Track the keys and names in an index."""

    def __init__(self, reader: SegmentReader) -> None:
        self.existing_count = 0
        self._keys: set[int] = set()
        self.names = UniqueNames()
        for segment in map(reader.open_segment, range(len(reader.manifest.segments))):
            self._keys.update(segment.keys.tolist())
            self.names.used_names.update(segment.names)

    def add_new_chains(self, batch: list[NamedChain]) -> dict[int, NamedChain]:
        """Register the chains of `batch` that are not in the index, and return them by key, with unique names."""
        new_chains = {}
        for item in batch:
            key = int(hash_json([item.chain.label, item.chain.model, item.chain.digest]), 16)
            if key in self._keys:
                self.existing_count += 1
            else:
                self._keys.add(key)
                new_chains[key] = self.names.rename_chain(item)
        return new_chains


def _encode_batches(
    source: ChainSource, registry: _ChainRegistry, encoder: SearchEncoder, thread_count: int
) -> Iterator[_EncodedBatch]:
    with open_thread_pool(thread_count) as executor, report_fraction("Indexing") as set_progress:
        for batch in batch_by_size(source, thread_count * _RESIDUES_PER_THREAD, lambda item: len(item.chain)):
            if new_chains := registry.add_new_chains(batch):
                targets = encoder.encode_targets([item.chain for item in new_chains.values()], executor)
                yield _EncodedBatch(targets, list(new_chains), [item.name for item in new_chains.values()])
            set_progress(batch[-1].input_fraction)
