"""Named downloads: the authors' release, pretraining list and checkpoints, and the weights of baselines."""

import hashlib
import json
import shutil
import zipfile
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from aminoaseed.data.download.transfer import fetch_large_file, find_drive_file_url, format_drive_url
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import check_overwrite, has_prefix, write_atomically

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError)
_PRETRAINING_LIST_MEMBER = "filtered_chain_data_cache-sampled10.json"
_PRETRAINING_LIST_HEADER = "# The pretraining chains of StructTokenBench"
_CHECKPOINT_FILE = "mp_rank_00_model_states.pt"


class Resource(ABC):
    """Define a download that has a name instead of an id. The modules that need torch are imported on use."""

    @abstractmethod
    def get_path(self, output_directory: Path | None) -> Path:
        """Return the file or directory that `download` writes."""

    @abstractmethod
    def download(self, path: Path) -> None:
        """Write the resource to `path` atomically."""

    def validate_existing(self, path: Path) -> None:
        """Raise InputError if `path` exists and is something other than this resource."""
        check_overwrite(path, self.is_valid, "the result of this download")

    @abstractmethod
    def is_valid(self, path: Path) -> bool:
        """Return whether the existing `path` holds this resource. An InputError counts as False."""


@dataclass(frozen=True)
class BenchmarkRelease(Resource):
    """Define the authors' zip archive of StructTokenBench, which is the Google Drive file `file_id`."""

    file_id: str

    def get_path(self, output_directory: Path | None) -> Path:
        return require_output_directory(output_directory) / "structtokenbench"

    def is_valid(self, path: Path) -> bool:
        from aminoaseed.data.tasks.structtokenbench import find_release_root

        return find_release_root(path) is not None

    def download(self, path: Path) -> None:
        with (
            fetch_large_file(format_drive_url(self.file_id), path.name) as archive_path,
            write_atomically(path) as temporary_directory,
        ):
            with (
                wrap_errors(archive_path, "it is not a zip file", *_ZIP_ERRORS),
                zipfile.ZipFile(archive_path) as archive,
            ):
                members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
                for member in track_progress(members, "Extracting"):
                    archive.extract(member, temporary_directory)
            if not self.is_valid(temporary_directory):
                raise InputError("the archive does not have the layout of the release")


@dataclass(frozen=True)
class PretrainingList(Resource):
    """Define the list of the paper's pretraining chains, which is in the Google Drive zip archive `file_id`."""

    file_id: str

    def get_path(self, output_directory: Path | None) -> Path:
        return require_output_directory(output_directory) / "pretraining-chains.txt"

    def is_valid(self, path: Path) -> bool:
        return has_prefix(path, _PRETRAINING_LIST_HEADER)

    def download(self, path: Path) -> None:
        with fetch_large_file(format_drive_url(self.file_id), path.name) as archive_path:
            message = f"it is not a zip file with a valid {_PRETRAINING_LIST_MEMBER}"
            errors = (*_ZIP_ERRORS, KeyError, json.JSONDecodeError)
            with wrap_errors(archive_path, message, *errors), zipfile.ZipFile(archive_path) as archive:
                members = {PurePosixPath(name).name: name for name in archive.namelist()}
                chain_names = sorted(json.loads(archive.read(members[_PRETRAINING_LIST_MEMBER])))
            with write_atomically(path) as temporary_path:
                temporary_path.write_text("\n".join([_PRETRAINING_LIST_HEADER, *chain_names, ""]))


class _TorchFile(Resource):
    @abstractmethod
    def find_url(self) -> str:
        """Return the address of the file."""

    def is_valid(self, path: Path) -> bool:
        from aminoaseed.models.checkpoints.convert import read_tensors

        return bool(read_tensors(path))

    def download(self, path: Path) -> None:
        with fetch_large_file(self.find_url(), path.name) as downloaded_path:
            if not self.is_valid(downloaded_path):
                raise InputError("it does not hold the expected weights")
            copy_atomically(downloaded_path, path)


@dataclass(frozen=True)
class Checkpoint(_TorchFile):
    """Define a checkpoint of the authors. Only the weights are taken from the Google Drive folder `folder_id`."""

    file_name: str
    folder_id: str

    def get_path(self, output_directory: Path | None) -> Path:
        return require_output_directory(output_directory) / self.file_name

    def find_url(self) -> str:
        return find_drive_file_url(self.folder_id, _CHECKPOINT_FILE)


@dataclass(frozen=True)
class BaselineWeights(_TorchFile):
    """Define the weights of the tokenizer `name`, which go to the cache directory where it looks for them.

    Attributes:
        sha256: The checksum of the file, if it is known.
    """

    name: str
    url: str
    sha256: str | None = None

    def get_path(self, output_directory: Path | None) -> Path:
        from aminoaseed.tokenizers.registry import get_cached_weights_path

        return get_cached_weights_path(self.name)

    def find_url(self) -> str:
        return self.url

    def is_valid(self, path: Path) -> bool:
        if self.sha256 is None:
            return super().is_valid(path)
        return hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


RESOURCES: dict[str, Resource] = {
    "structtokenbench": BenchmarkRelease("1wJ4dSNdMyuF0985ET4UuwViHgV-clF4K"),
    "pretraining-list": PretrainingList("1UGPbnxeNwlg1jt514J6Foo07pQJEizHy"),
    "aminoaseed-checkpoint": Checkpoint("aminoaseed.pt", "1s6mz6MQ7x1XLjt4veET7QT5fZ43_xO7n"),
    "vanillavq-checkpoint": Checkpoint("vanillavq.pt", "1hl7gAe_Hn1pYQ3ow790ArISVbJ2lmJ8b"),
    "proteinmpnn": BaselineWeights(
        "proteinmpnn",
        "https://raw.githubusercontent.com/dauparas/ProteinMPNN/main/vanilla_model_weights/v_48_020.pt",
        sha256="c9cb4a671d79604111231f8dbfc7c590e06f1197453b7a6854ac6661a642f5bd",
    ),
    "mif": BaselineWeights("mif", "https://zenodo.org/record/6573779/files/mif.pt?download=1"),
}


def require_output_directory(output_directory: Path | None) -> Path:
    """Return `output_directory`, or raise InputError if it is None."""
    if output_directory is None:
        raise InputError("this download needs an output directory; pass -o DIRECTORY")
    return output_directory


def copy_atomically(source: Path, destination: Path) -> None:
    """Copy the file `source` so that `destination` is either complete or unchanged."""
    with write_atomically(destination) as temporary_path:
        shutil.copyfile(source, temporary_path)
