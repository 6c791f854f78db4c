"""Reading of many structure files, in order, with a bounded number of them in memory."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from aminoaseed.structures.io.archives import Archive, is_archive
from aminoaseed.structures.io.atoms import ParsedFile
from aminoaseed.structures.io.file_types import has_archive_suffix
from aminoaseed.structures.io.formats.trajectory import is_trajectory
from aminoaseed.structures.io.omissions import OmissionSummary
from aminoaseed.structures.io.options import DEFAULT_READ_OPTIONS, ReadOptions
from aminoaseed.structures.io.reading import Structure, build_structure, open_trajectory, read_structure
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.errors import InputError, WorkerError

MIN_PARALLEL_FILE_COUNT = 200
"""The number of files that are read before workers start, so that a small job does not wait for them."""
_CHUNK_BYTES, _MIN_JOB_BYTES, _CHUNKS_PER_WORKER = 1 << 22, 1 << 17, 6
_ATOMS_PER_TRAJECTORY_JOB = 50_000
_MAX_ARCHIVE_DEPTH = 3

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputPartition:
    """Select a file, or part `index` of `count` equal parts of the members of an archive."""

    path: Path
    index: int = 0
    count: int = 1


@dataclass(frozen=True)
class _ReadJob:
    """Describe the work for one `Structure`.

    Attributes:
        content: None for a file on disk, the bytes of a member, frames of a trajectory, or the error of reading those.
        byte_count: An estimate of the size, for batching.
        fraction: The fraction of the input that is complete after this job.
    """

    path: Path
    content: bytes | ParsedFile | InputError | None
    byte_count: int = 0
    fraction: float = 1.0


type _ReadResult = tuple[Path, Structure | InputError]


class StructureReader:
    """Read files and archives. The worker processes and the last archive stay open between calls.

    Args:
        workers: The number of worker processes, or 0 to read in this process.
        options: The chains and models to read.

    Attributes:
        omissions: The totals of what was skipped or repaired. `close` logs them.
    """

    def __init__(self, workers: int = 0, options: ReadOptions = DEFAULT_READ_OPTIONS) -> None:
        self.omissions = OmissionSummary()
        self._worker_count = workers
        self._options = options
        self._serial_job_count = 0
        self._pool: ProcessPoolExecutor | None = None
        self._archive: Archive | None = None

    def read_partitions(self, partitions: Iterable[InputPartition], failures: dict[Path, str]) -> Iterator[Structure]:
        """Yield the structures of `partitions` in order. A long trajectory yields several with the same path.

        A file that gives no chain is logged, and added to `failures` with the reason.
        """
        try:
            for path, result in self._run_jobs(self._create_jobs(list(partitions))):
                if isinstance(result, Structure):
                    self.omissions.add(result.omissions)
                    yield result
                else:
                    logger.warning("Skipped %s", result)
                    failures[path] = str(result).removeprefix(f"{path}: ")
        except BrokenProcessPool:
            raise WorkerError("a process that reads files died, perhaps for lack of memory; try --workers 0") from None

    def close(self) -> None:
        """Stop the workers, close the archive, and log one line for each kind of omission."""
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        if self._archive:
            self._archive.close()
        self.omissions.log()

    def _create_jobs(self, partitions: list[InputPartition]) -> Iterator[_ReadJob]:
        sizes = [max(_get_file_size(partition.path) // partition.count, 1) for partition in partitions]
        total_size, completed_size = sum(sizes), 0
        for partition, size in zip(partitions, sizes, strict=True):
            for job in self._create_partition_jobs(partition, size):
                yield replace(job, fraction=(completed_size + job.fraction * size) / total_size)
            completed_size += size

    def _create_partition_jobs(self, partition: InputPartition, size: int) -> Iterator[_ReadJob]:
        path = partition.path
        try:
            if is_trajectory(path):
                yield from self._create_trajectory_jobs(path)
            elif is_archive(path):
                yield from self._create_archive_jobs(self._open_archive(path), partition)
            else:
                yield _ReadJob(path, None, size)
        except InputError as error:
            if partition.index == 0:
                yield _ReadJob(path, error)

    def _create_trajectory_jobs(self, path: Path) -> Iterator[_ReadJob]:
        trajectory, frame_count = open_trajectory(path, self._options)
        if frame_count == 0:
            raise InputError(f"{path}: the trajectory has no frames")
        for frames in batch_by_size(trajectory.models, _ATOMS_PER_TRAJECTORY_JOB, lambda frame: len(frame.atoms)):
            yield _ReadJob(path, replace(trajectory, models=frames), _CHUNK_BYTES, frames[-1].number / frame_count)

    def _create_archive_jobs(self, archive: Archive, partition: InputPartition, depth: int = 1) -> Iterator[_ReadJob]:
        start = len(archive.names) * partition.index // partition.count
        stop = len(archive.names) * (partition.index + 1) // partition.count
        for index, name in enumerate(archive.names[start:stop]):
            for job in self._create_member_jobs(archive, name, depth):
                yield replace(job, fraction=(index + job.fraction) / (stop - start))
        if partition.index < partition.count - 1:
            return
        self.omissions.add(archive.omissions)
        if archive.error:
            yield _ReadJob(archive.path, InputError(f"{archive.path}: {archive.error}"))
        elif not archive.names and depth == 1:
            message = f"{archive.path}: the archive holds no PDB, mmCIF or BinaryCIF files"
            yield _ReadJob(archive.path, InputError(message))

    def _create_member_jobs(self, archive: Archive, name: str, depth: int) -> Iterator[_ReadJob]:
        path = archive.get_member_path(name)
        try:
            content = archive.read_member(name)
            if not has_archive_suffix(name):
                yield _ReadJob(path, content, len(content))
            elif depth == _MAX_ARCHIVE_DEPTH:
                raise InputError(f"{path}: archives are nested more than {_MAX_ARCHIVE_DEPTH} deep")
            else:
                with closing(Archive(path, content)) as nested_archive:
                    yield from self._create_archive_jobs(nested_archive, InputPartition(path), depth + 1)
        except InputError as error:
            yield _ReadJob(path, error)

    def _open_archive(self, path: Path) -> Archive:
        if self._archive and self._archive.path != path:
            self._archive.close()
            self._archive = None
        if self._archive is None:
            self._archive = Archive(path)
        return self._archive

    def _run_jobs(self, jobs: Iterator[_ReadJob]) -> Iterator[_ReadResult]:
        while not self._worker_count or self._serial_job_count < MIN_PARALLEL_FILE_COUNT:
            job = next(jobs, None)
            if job is None:
                return
            self._serial_job_count += 1
            yield from _run_chunk([job], self._options)
        if self._pool is None:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._worker_count, context, _initialize_worker)
        pending: deque[Future[list[_ReadResult]]] = deque()
        for chunk in batch_by_size(jobs, _CHUNK_BYTES, lambda job: max(job.byte_count, _MIN_JOB_BYTES)):
            pending.append(self._pool.submit(_run_chunk, chunk, self._options))
            if len(pending) > _CHUNKS_PER_WORKER * self._worker_count:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def read_structures(
    files: Iterable[Path], failures: dict[Path, str], workers: int = 0, options: ReadOptions = DEFAULT_READ_OPTIONS
) -> Iterator[Structure]:
    """Yield the structures in `files`, then log one line for each kind of omission.

    Args:
        files: Structure files, trajectories and archives.
        failures: Receives the reason for each file that gives no chain.
        workers: The number of worker processes, or 0 to read in this process.
        options: The chains and models to read.
    """
    with closing(StructureReader(workers, options)) as reader:
        yield from reader.read_partitions(map(InputPartition, files), failures)


def _get_file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0  # Reading the file reports the error.


def _run_chunk(jobs: list[_ReadJob], options: ReadOptions) -> list[_ReadResult]:
    return [(job.path, _run_job(job, options)) for job in jobs]


def _run_job(job: _ReadJob, options: ReadOptions) -> Structure | InputError:
    if isinstance(job.content, InputError):
        return job.content
    try:
        if isinstance(job.content, ParsedFile):
            structure = build_structure(job.path, job.content, options)
        else:
            structure = read_structure(job.path, job.content, options)
    except InputError as error:
        return error
    return replace(structure, input_fraction=job.fraction)


def _initialize_worker() -> None:
    """Leave Ctrl-C to the parent process, and exit when the parent does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
