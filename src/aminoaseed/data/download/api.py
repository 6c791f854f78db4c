"""Resolve download targets, and download them."""

import filecmp
import logging
import os
import threading
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from aminoaseed.data.chain_lists import read_chain_list
from aminoaseed.data.download.resources import (
    RESOURCES,
    BaselineWeights,
    Resource,
    copy_atomically,
    require_output_directory,
)
from aminoaseed.data.download.structures import RemoteStructure, parse_structure_id
from aminoaseed.data.download.transfer import DownloadError, ServiceUnavailableError, call_with_retries
from aminoaseed.structures.io.file_types import get_structure_name, is_structure_file
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError, format_suggestion
from aminoaseed.utils.files import check_overwrite, get_presets_directory, write_atomically
from aminoaseed.utils.tables import TABLE_SUFFIXES

CONNECTION_COUNT = 4
MAX_CONSECUTIVE_OUTAGE_COUNT = 8
"""After this many structures in a row fail on transient errors, the remaining ones are not requested."""

logger = logging.getLogger(__name__)


@dataclass
class DownloadReport:
    """Describe the result of `download_data`.

    Attributes:
        downloaded_paths: The files and directories that were written.
        existing_paths: Those that were already present, and were not requested again.
        failures: The error message of each target or list row that failed.
    """

    downloaded_paths: list[Path] = field(default_factory=list)
    existing_paths: list[Path] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def add_failure(self, name: str, message: str) -> None:
        """Record and log that `name` failed with `message`."""
        logger.warning("Failed to download %s: %s", name, message)
        self.failures[name] = message


@dataclass
class _DownloadPlan:
    resources: dict[str, Resource] = field(default_factory=dict)
    structures: dict[str, RemoteStructure] = field(default_factory=dict)
    """By file name, so that two chains of one entry are one download."""
    shipped_lists: list[Path] = field(default_factory=list)
    invalid_rows: dict[str, str] = field(default_factory=dict)


def download_data(
    targets: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    output_directory: str | os.PathLike[str] | None = None,
) -> DownloadReport:
    """Download structures, datasets or weights. A repeated call resumes, and keeps the files that are present.

    Args:
        targets: One or more of: a PDB id; a UniProt accession or AlphaFold DB id; the path of a list of such ids; the
            training list of a shipped tokenizer, such as `compact-chains`; a key of `RESOURCES`.
        output_directory: Where to write. It is optional for the weights of baselines, which go to the cache directory
            and are then copied here.

    Returns:
        The paths and the failures. One target that fails does not stop the others.

    Raises:
        InputError: A target is unknown, or an output path holds something else.
        DownloadError: A structure database is unavailable.

    Example:
        >>> download_data(["1ake", "4ake", "P69905"], "structures").failures
        {}
    """
    directory = None if output_directory is None else Path(output_directory).expanduser()
    plan = _plan_downloads([targets] if isinstance(targets, str | os.PathLike) else targets)
    resource_paths = {name: resource.get_path(directory) for name, resource in plan.resources.items()}
    for name, path in resource_paths.items():
        plan.resources[name].validate_existing(path)
    if plan.structures:
        require_output_directory(directory)

    report = DownloadReport()
    for name, message in plan.invalid_rows.items():
        report.add_failure(name, message)
    for name, path in resource_paths.items():
        _download_resource(name, plan.resources[name], path, directory, report)
    if directory is not None:
        for list_path in plan.shipped_lists:
            _copy_to_directory(list_path, directory, report)
        _download_structures(list(plan.structures.values()), directory, report)
    return report


def get_shipped_lists() -> dict[str, Path]:
    """Return the training list of each shipped tokenizer by target name, such as `compact-chains`."""
    preset_directory = get_presets_directory()
    return {path.stem: path for path in sorted(preset_directory.glob("*-chains.csv"))}


def _plan_downloads(targets: Iterable[str | os.PathLike[str]]) -> _DownloadPlan:
    plan = _DownloadPlan()
    shipped_lists = get_shipped_lists()
    for target in targets:
        if not isinstance(target, str):
            _add_list(plan, Path(target).expanduser())
        elif target.lower() in RESOURCES:
            plan.resources[target.lower()] = RESOURCES[target.lower()]
        elif target.lower() in shipped_lists:
            plan.shipped_lists.append(shipped_lists[target.lower()])
            _add_list(plan, shipped_lists[target.lower()])
        elif Path(target).expanduser().is_file():
            _add_list(plan, Path(target).expanduser())
        else:
            for text in target.replace(",", " ").split() or [target]:
                _add_id(plan, text, [*RESOURCES, *shipped_lists])
    return plan


def _add_id(plan: _DownloadPlan, text: str, known_names: list[str]) -> None:
    # A misspelled list such as `1abc.txt` would otherwise parse as the chain `txt` of the entry 1abc.
    is_list_name = text.lower().endswith((*TABLE_SUFFIXES, ".lst", ".list"))
    structure = None if is_list_name else parse_structure_id(text)
    if structure is None:
        suggestion = format_suggestion(text, known_names)
        raise InputError(f"{text!r} is not a PDB id, a UniProt accession, a file or a named download. {suggestion}")
    plan.structures[structure.file_name] = structure


def _add_list(plan: _DownloadPlan, path: Path) -> None:
    if is_structure_file(path):
        raise InputError(f"{path} is a structure file, not a list of ids")
    valid_row_count = 0
    for row in read_chain_list(path):
        name = get_structure_name(Path(row.structure.replace("\\", "/")))
        structure = parse_structure_id(name, allow_suffix=True)
        if structure is None:
            plan.invalid_rows[row.structure] = f"this row of {path.name} is not a PDB id or a UniProt accession"
            continue
        plan.structures[structure.file_name] = structure
        valid_row_count += 1
    if not valid_row_count:
        raise InputError(f"{path}: no row is a PDB id or a UniProt accession")


def _is_present(path: Path) -> bool:
    if path.is_dir():
        return any(path.iterdir())
    return path.exists() and path.stat().st_size > 0


def _download_resource(
    name: str, resource: Resource, path: Path, directory: Path | None, report: DownloadReport
) -> None:
    if _is_present(path):
        report.existing_paths.append(path)
    else:
        logger.info("Downloading %s to %s", name, path)
        try:
            resource.download(path)
        except DownloadError as error:
            report.add_failure(name, str(error))
            return
        report.downloaded_paths.append(path)
    if isinstance(resource, BaselineWeights) and directory is not None:
        _copy_to_directory(path, directory, report)


def _copy_to_directory(source: Path, directory: Path, report: DownloadReport) -> None:
    destination = directory / source.name
    check_overwrite(destination, partial(filecmp.cmp, source, shallow=False), f"a copy of {source.name}")
    if _is_present(destination):
        report.existing_paths.append(destination)
        return
    copy_atomically(source, destination)
    report.downloaded_paths.append(destination)


def _download_structures(structures: list[RemoteStructure], directory: Path, report: DownloadReport) -> None:
    missing_structures = []
    for structure in structures:
        if _is_present(directory / structure.file_name):
            report.existing_paths.append(directory / structure.file_name)
        else:
            missing_structures.append(structure)

    outage_count = 0
    with closing(_fetch_concurrently(missing_structures)) as results:
        for structure, result in track_progress(results, "Downloading structures", len(missing_structures)):
            outage_count = outage_count + 1 if isinstance(result, ServiceUnavailableError) else 0
            if outage_count == MAX_CONSECUTIVE_OUTAGE_COUNT:
                raise DownloadError(f"{outage_count} downloads in a row failed: {result!s}. Run again to resume.")
            if isinstance(result, DownloadError):
                report.add_failure(get_structure_name(Path(structure.file_name)), str(result))
                continue
            with write_atomically(directory / structure.file_name) as temporary_path:
                temporary_path.write_bytes(result)
            report.downloaded_paths.append(directory / structure.file_name)


def _fetch_concurrently(structures: list[RemoteStructure]) -> Generator[tuple[RemoteStructure, bytes | DownloadError]]:
    """Yield each structure with its content or its error. No attempt starts after the generator is closed.

    The threads are daemons and write no file, so an interruption neither waits for them nor leaves a partial file.
    """
    cancelled = threading.Event()

    def fetch_structure(structure: RemoteStructure) -> tuple[RemoteStructure, bytes | DownloadError]:
        try:
            return structure, call_with_retries(structure.fetch_content, cancelled)
        except DownloadError as error:
            return structure, error

    with ThreadPool(CONNECTION_COUNT) as pool:
        try:
            yield from pool.imap_unordered(fetch_structure, structures)
        finally:
            cancelled.set()
