"""A corpus as a directory of Parquet shards. The inputs alone determine each shard, so any rank can write any."""

import json
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from aminoaseed.corpus.encoding import ColumnOptions, EncodingStats, encode_structures, write_unless_empty
from aminoaseed.corpus.progress import report_fraction
from aminoaseed.structures.io.archives import is_archive
from aminoaseed.structures.io.omissions import Omission, OmissionKind
from aminoaseed.structures.io.streaming import InputPartition, StructureReader
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.token_file import SUCCESS_FILE
from aminoaseed.tokenizers.token_file.parquet import read_metadata
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import hash_json, remove_path, write_atomically
from aminoaseed.utils.ranks import RankInfo
from aminoaseed.utils.tables import write_table
from aminoaseed.utils.versioned_json import JsonFormat

FAILED_FILE = "_failed.csv"
SHARD_BYTES = 1 << 27
"""The input size of one shard. A killed rank loses the work of at most one shard."""
SHARD_FILE_COUNT = 2000
_JOB_FORMAT = JsonFormat(
    "the record of an encoding job",
    version=2,
    required_keys=("inputs", "shards"),
    migrations={1: lambda job: job | {"has_version_1_columns": True}},
)
_VERSION_1_STATISTICS_KEYS = {
    "files": "file_count",
    "chains": "chain_count",
    "residues": "residue_count",
    "total_rmsd": "rmsd_sum",
    "worst_rmsd": "max_rmsd",
}
logger = logging.getLogger(__name__)


class ShardedJob:
    """Encode input files into shards, resumably and on any number of ranks.

    Ranks never wait for each other. A shard is complete once its statistics file exists, and the last rank to finish
    sums those files.

    Args:
        output_directory: The directory of the shards. It must be new, empty or that of the same job.
        input_paths: The structure files and archives.
        settings: Everything else that determines the content of the shards.
    """

    def __init__(self, output_directory: Path, input_paths: Sequence[Path], settings: dict[str, Any]) -> None:
        self._output_directory = output_directory
        self._state_directory = output_directory / ".progress"
        self._job_path = self._state_directory / "job.json"
        file_states = {path: _get_size_and_mtime(path) for path in input_paths}
        sized_partitions = (item for path, (size, _) in file_states.items() for item in _partition_input(path, size))
        sized_shards = batch_by_size(sized_partitions, SHARD_BYTES, lambda item: item[1])
        self._shards = [[partition for partition, _ in shard] for shard in sized_shards]
        inputs_hash = hash_json([(str(path.absolute()), state) for path, state in file_states.items()])
        self._settings = settings | {"inputs": inputs_hash, "shards": len(self._shards)}
        self._settings_hash = hash_json(self._settings)
        self._has_version_1_columns = False
        self._open_directory()

    def write_shards(
        self, tokenizer: Tokenizer, reader: StructureReader, columns: ColumnOptions, rank_info: RankInfo
    ) -> None:
        """Write the missing shards of the rank in `rank_info`, with `tokenizer`, `reader` and `columns`."""
        assigned_indices = range(rank_info.rank, len(self._shards), rank_info.world_size)
        missing_indices = []
        for index in assigned_indices:
            statistics = self._read_statistics(index)
            if statistics is None:
                missing_indices.append(index)
                continue
            # A run that was killed has not printed its summary.
            source = str(self._get_shard_path(index))
            counts = statistics.omission_counts
            reader.omissions.add(Omission(OmissionKind[name], source, count) for name, count in counts.items())
        if len(missing_indices) < len(assigned_indices):
            written_count = len(assigned_indices) - len(missing_indices)
            logger.info("Resuming: %d of %d shards are already written.", written_count, len(assigned_indices))
        with report_fraction("Encoding") as set_fraction:
            for completed_count, index in enumerate(missing_indices):

                def set_shard_fraction(fraction: float, completed_count: int = completed_count) -> None:
                    set_fraction((completed_count + fraction) / len(missing_indices))

                # The same command may be running twice.
                with FileLock(self._state_directory / f"{index}.lock"):
                    if self._read_statistics(index) is None:
                        self._write_shard(index, tokenizer, reader, columns, set_shard_fraction)

    def finalize(self) -> EncodingStats | None:
        """Mark the job as complete and return its total statistics, or return None while a shard is missing."""
        total = EncodingStats()
        for index in range(len(self._shards)):
            statistics = self._read_statistics(index)
            if statistics is None:
                return None
            total.merge(statistics)
        if total.failed_files:
            rows = ({"source": str(path), "reason": reason} for path, reason in total.failed_files.items())
            write_table(self._output_directory / FAILED_FILE, ["source", "reason"], rows)
        if total.chain_count:
            (self._output_directory / SUCCESS_FILE).touch()
        else:
            # The directory holds no tokens, so a corrected command may reuse it.
            self._job_path.unlink(missing_ok=True)
        return total

    def _write_shard(
        self,
        index: int,
        tokenizer: Tokenizer,
        reader: StructureReader,
        columns: ColumnOptions,
        set_progress: Callable[[float], None],
    ) -> None:
        shard_path = self._get_shard_path(index)
        # The lock excludes another writer, so temporary files of any host are stale. The shard itself is incomplete.
        stale_paths = [shard_path, *self._output_directory.glob(f".{shard_path.name}.*.partial")]
        for path in (self._output_directory / SUCCESS_FILE, *stale_paths):
            remove_path(path)
        statistics = EncodingStats()
        structures = reader.read_partitions(self._shards[index], statistics.failed_files)
        encodings = encode_structures(tokenizer, structures, statistics, columns, set_progress)
        # Dataset loaders need the same columns in every shard.
        omitted_columns = ("model", "anchors") if self._has_version_1_columns else ()
        write_unless_empty(shard_path, encodings, columns, omitted_columns)
        failed_files = {str(path): reason for path, reason in statistics.failed_files.items()}
        with write_atomically(self._get_statistics_path(index)) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(statistics) | {"failed_files": failed_files}))

    def _get_shard_path(self, index: int) -> Path:
        return self._output_directory / f"part-{index:06d}.parquet"

    def _get_statistics_path(self, index: int) -> Path:
        return self._state_directory / f"{index}-{self._settings_hash}.json"

    def _read_statistics(self, index: int) -> EncodingStats | None:
        """Return the statistics of shard `index`, or None if they or the shard are missing, corrupt or incomplete."""
        try:
            content = dict(json.loads(self._get_statistics_path(index).read_bytes()))
            fields = {_VERSION_1_STATISTICS_KEYS.get(key, key): value for key, value in content.items()}
            if incomplete_count := fields.pop("incomplete_residues", 0):
                fields["omission_counts"] = {OmissionKind.INCOMPLETE_RESIDUES.name: incomplete_count}
            fields["failed_files"] = {Path(path): reason for path, reason in dict(fields["failed_files"]).items()}
            statistics = EncodingStats(**fields)
            row_count = read_metadata(self._get_shard_path(index)).num_rows if statistics.chain_count else 0
        except FileNotFoundError, ValueError, TypeError, KeyError:
            return None
        return statistics if row_count == statistics.chain_count else None

    def _open_directory(self) -> None:
        """Record the job in a new directory, or check that an existing directory records the same job."""
        directory = self._output_directory
        if directory.exists() and any(directory.iterdir()) and not self._state_directory.is_dir():
            raise InputError(f"{directory} holds other files; choose a new or empty output directory")
        self._state_directory.mkdir(parents=True, exist_ok=True)
        with FileLock(self._state_directory / "job.lock"):
            if not self._job_path.exists() and not any(directory.glob("part-*.parquet")):
                (directory / FAILED_FILE).unlink(missing_ok=True)
                _JOB_FORMAT.write(self._job_path, self._settings)
            recorded_settings = _JOB_FORMAT.read(self._job_path)
        self._has_version_1_columns = recorded_settings.pop("has_version_1_columns", False)
        for key in (*self._settings, *recorded_settings):
            value, recorded_value = self._settings.get(key), recorded_settings.get(key)
            if value != recorded_value:
                raise InputError(
                    f"Cannot resume {directory}: {key} is {value!r}, but .progress/job.json records "
                    f"{recorded_value!r}. Repeat the original command, or choose another output directory."
                )


def _get_size_and_mtime(path: Path) -> tuple[int, int]:
    """Return zeros for a missing `path`, which reading later reports by name."""
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_size, int(status.st_mtime)


def _partition_input(path: Path, size: int) -> Iterator[tuple[InputPartition, int]]:
    """Yield the partitions of the input `path` of `size` bytes, each with the bytes of a shard that it fills."""
    if size <= SHARD_BYTES or not is_archive(path):
        yield InputPartition(path), max(size, math.ceil(SHARD_BYTES / SHARD_FILE_COUNT))
        return
    partition_count = math.ceil(size / SHARD_BYTES)
    for index in range(partition_count):
        yield InputPartition(path, index, partition_count), SHARD_BYTES
