"""The job of `aminoaseed encode`: structure files to one token file or to a directory of shards."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from aminoaseed.corpus.encoding import ColumnOptions, EncodingStats, encode_structures, write_unless_empty
from aminoaseed.corpus.progress import report_fraction
from aminoaseed.corpus.shards import FAILED_FILE, ShardedJob
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.structures.io.options import DEFAULT_READ_OPTIONS, ReadOptions
from aminoaseed.structures.io.streaming import InputPartition, StructureReader
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.registry import load_tokenizer
from aminoaseed.tokenizers.token_file import FASTA_SUFFIXES, SUFFIXES, check_output_path
from aminoaseed.utils.devices import resolve_device
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import hash_file
from aminoaseed.utils.ranks import RankInfo, get_rank_info


@dataclass(frozen=True)
class EncodeSettings:
    """Configure `encode_files`.

    Args:
        tokenizer: The `source` of `load_tokenizer`, which also receives `levels`, `geometry`, `device`,
            `precision` and `compile`.
        columns: The optional columns to write.
        read_options: The chains and models to read.
        workers: The number of processes that read files.
    """

    tokenizer: str | os.PathLike[str] | None = None
    levels: int = 1
    geometry: bool = True
    device: str | None = None
    precision: str = "fp32"
    compile: bool = False
    columns: ColumnOptions = ColumnOptions()  # noqa: RUF009
    read_options: ReadOptions = DEFAULT_READ_OPTIONS
    workers: int = 0


@dataclass(frozen=True)
class EncodeResult:
    """Describe what `encode_files` wrote.

    Attributes:
        statistics: The totals of the job, or None if other ranks have not yet written their shards.
        failure_table_path: The table of failed inputs, for a directory of shards.
        rank_info: The rank of this process.
    """

    statistics: EncodingStats | None
    failure_table_path: Path | None
    rank_info: RankInfo


def encode_files(inputs: Iterable[str | os.PathLike[str]], output_path: Path, settings: EncodeSettings) -> EncodeResult:
    """Encode structure files. A file that fails is logged and skipped.

    Args:
        inputs: Structure files, directories, archives and lists of those.
        output_path: A token file, or a directory for shards. The ranks of `torchrun` or `srun` need a directory.
        settings: The tokenizer and the options.

    Raises:
        InputError: If an argument is invalid, or if no input gave a chain.
    """
    rank_info = get_rank_info()
    is_single_file = _validate_output(output_path, rank_info)
    input_paths = find_structure_files(inputs)
    is_fasta = is_single_file and output_path.suffix.lower() in FASTA_SUFFIXES
    tokenizer = _load_encoder(settings, rank_info)
    if is_fasta:
        _validate_fasta_settings(tokenizer, settings.columns)
    with closing(StructureReader(settings.workers, settings.read_options)) as reader:
        if is_single_file:
            statistics = _write_single_file(tokenizer, reader, input_paths, output_path, settings.columns)
            result = EncodeResult(statistics, None, rank_info)
        else:
            job = ShardedJob(output_path, input_paths, _describe_job(tokenizer, settings))
            job.write_shards(tokenizer, reader, settings.columns, rank_info)
            result = EncodeResult(job.finalize(), output_path / FAILED_FILE, rank_info)
    if result.statistics and not result.statistics.chain_count:
        raise InputError(f"no input gave a chain, so {output_path} was not written")
    return result


def _validate_output(output_path: Path, rank_info: RankInfo) -> bool:
    """Return True if `output_path` is a token file, and False if it is a directory of shards."""
    if output_path.is_dir() or not (output_path.exists() or output_path.suffix[1:].isalpha()):
        return False
    if output_path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{output_path}: the output must be a directory, or end in one of {', '.join(SUFFIXES)}")
    if rank_info.world_size > 1:
        raise InputError(f"{rank_info.world_size} ranks cannot write one file; pass a directory as the output")
    check_output_path(output_path)
    return True


def _load_encoder(settings: EncodeSettings, rank_info: RankInfo) -> Tokenizer:
    device = resolve_device(settings.device, rank_info.local_rank if rank_info.world_size > 1 else None)
    tokenizer = load_tokenizer(
        settings.tokenizer,
        levels=settings.levels,
        geometry=settings.geometry,
        device=device,
        precision=settings.precision,
        compile=settings.compile,
    )
    if not tokenizer.info.reads_structures:
        raise InputError(f"{tokenizer.info.name} is a token file, which can be benchmarked but cannot encode")
    return tokenizer


def _validate_fasta_settings(tokenizer: Tokenizer, columns: ColumnOptions) -> None:
    if tokenizer.info.letters is None:
        raise InputError(
            f"{tokenizer.info.name} has no letters, so it cannot write FASTA. "
            "Use an alphabet such as --tokenizer 3di, or write .parquet or .jsonl."
        )
    if columns != ColumnOptions():
        raise InputError("FASTA cannot hold --vectors, --plddt or --min-plddt; write .parquet or .jsonl")


def _write_single_file(
    tokenizer: Tokenizer,
    reader: StructureReader,
    input_paths: Sequence[Path],
    output_path: Path,
    columns: ColumnOptions,
) -> EncodingStats:
    statistics = EncodingStats()
    structures = reader.read_partitions([InputPartition(path) for path in input_paths], statistics.failed_files)
    with report_fraction("Encoding") as set_fraction:
        encodings = encode_structures(tokenizer, structures, statistics, columns, set_fraction)
        write_unless_empty(output_path, encodings, columns)
    return statistics


def _describe_job(tokenizer: Tokenizer, settings: EncodeSettings) -> dict[str, Any]:
    """Return the settings that a resumed job must match. The keys are stored in job.json."""
    description = {
        "weights": tokenizer.info.id if tokenizer.info.id_is_stable else tokenizer.info.name,
        "options": {"levels": settings.levels, "geometry": settings.geometry, "precision": settings.precision},
        "columns": asdict(settings.columns),
    }
    read_options = settings.read_options
    if read_options != DEFAULT_READ_OPTIONS:
        description["reading"] = {
            "chain_ids": read_options.chain_ids and list(read_options.chain_ids),
            "models": read_options.models,
            "topology": read_options.topology and hash_file(read_options.topology),
        }
    return description
