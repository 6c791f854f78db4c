"""Location of weights: in a run directory, in the user's cache or on the Hugging Face Hub."""

import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from aminoaseed.models.checkpoints.run_directory import RunDirectory, get_checkpoint_step
from aminoaseed.utils.errors import InputError

HUB_PREFIX = "hf://"
_REPOSITORY_PATTERN = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\S+?))?/?")
_DEEPSPEED_FILE = "mp_rank_00_model_states.pt"
_DESCRIPTION_FILE = "tokenizer.json"
_WEIGHTS_FILE = "weights.safetensors"
EXPORT_FILES = (_DESCRIPTION_FILE, _WEIGHTS_FILE, "search.json")
"""The files of an export. The last, the calibration of structure search, is optional."""
_TRANSFORMERS_FILES = ("*.json", "*.safetensors", "vocab.txt")


@dataclass(frozen=True, kw_only=True)
class PublishedWeights:
    """Describe the weights of a baseline.

    Args:
        origin: Where they are published, for messages.
        repository: The Hugging Face repository that has them. Without one, `aminoaseed download` fetches them.
        file_name: The file that has them, or None for a `transformers` model directory.
        required_tensors: Tensor names that identify the file.
        excluded_tensors: Tensor names that identify an incompatible variant.
    """

    origin: str
    repository: str | None = None
    file_name: str | None = None
    required_tensors: tuple[str, ...] = ()
    excluded_tensors: tuple[str, ...] = ()

    def get_cache_path(self) -> Path:
        """Return the path to which `aminoaseed download` writes these weights."""
        return platformdirs.user_cache_path("aminoaseed") / "weights" / (self.file_name or "")

    def matches_tensors(self, tensor_names: Collection[str]) -> bool:
        """Return whether a file with `tensor_names` holds these weights."""
        has_required = all(name in tensor_names for name in self.required_tensors)
        has_excluded = any(name in tensor_names for name in self.excluded_tensors)
        return bool(self.required_tensors) and has_required and not has_excluded

    def find(self, name: str, argument: str) -> Path:
        """Return the path of the weights for the source `name:argument`, and download them if they are on the Hub."""
        path = self._locate(name, argument, offline=False)
        if self.required_tensors:
            from aminoaseed.models.checkpoints.convert import read_tensors

            if not self.matches_tensors(read_tensors(path)):
                raise InputError(f"{path} does not hold the weights of {name}, which are {self.origin}")
        return path

    def find_cached(self, argument: str) -> Path | None:
        """Return the path of the weights that `argument` selects, if they are on this machine."""
        with suppress(InputError):
            return self._locate("", argument, offline=True)
        return None

    def _locate(self, name: str, argument: str, offline: bool) -> Path:
        path = Path(argument).expanduser()
        if argument and path.exists():
            return path
        is_repository = self.file_name is None and _REPOSITORY_PATTERN.fullmatch(argument)
        if argument and not is_repository:
            raise InputError(f"{path}: no such file or directory")
        if self.repository:
            file_patterns = [self.file_name] if self.file_name else _TRANSFORMERS_FILES
            return _download_snapshot(argument or self.repository, file_patterns, offline) / (self.file_name or "")
        if not self.get_cache_path().exists():
            raise InputError(
                f"The weights of {name} are not in the cache. Run `aminoaseed download {name}`, or pass {name}:FILE, "
                f"where FILE is {self.origin}."
            )
        return self.get_cache_path()


def download_export(source: str, offline: bool = False) -> Path:
    """Download the tokenizer `hf://OWNER/NAME[@REVISION]` in `source`, and return its directory in the Hub cache.

    With `offline`, only that cache is read.
    """
    file_patterns = [*EXPORT_FILES, *(f"export/{name}" for name in EXPORT_FILES)]
    directory = _download_snapshot(source.removeprefix(HUB_PREFIX), file_patterns, offline)
    if not any(directory.glob(f"**/{_WEIGHTS_FILE}")):
        raise InputError(f"{source}: the repository holds no tokenizer that `aminoaseed export` wrote")
    return directory


def is_export_or_run(directory: Path) -> bool:
    """Return whether `directory` is an export or a training run."""
    return (directory / _DESCRIPTION_FILE).is_file() or RunDirectory(directory).identity.is_file()


def resolve_weights_path(path: Path) -> Path:
    """Return the export directory or the file of weights that `path` stands for."""
    if path.name in EXPORT_FILES and is_export_or_run(path.parent):
        path = path.parent
    if not path.is_dir():
        return path
    # A run is tried first: at the top of what `aminoaseed export` writes, tokenizer.json is the vocabulary.
    if run_export := _find_newest_export(RunDirectory(path)):
        return run_export
    if (path / _DESCRIPTION_FILE).exists():
        return path
    for file_path in (path / _DEEPSPEED_FILE, path / "checkpoint" / _DEEPSPEED_FILE):
        if file_path.exists():
            return file_path
    raise InputError(f"{path}: the directory holds no export and no checkpoint")


def _find_newest_export(run: RunDirectory) -> Path | None:
    from aminoaseed.models.checkpoints.export import read_description

    has_export = is_export_or_run(run.export)
    exported_step = read_description(run.export)["step"] if has_export else 0
    checkpoints = run.list_checkpoints()
    checkpoint_step = get_checkpoint_step(checkpoints[-1]) if checkpoints else 0
    if checkpoint_step > exported_step:
        warnings.warn(f"{run.path} has not finished; using its weights of step {checkpoint_step}", stacklevel=6)
        return RunDirectory(checkpoints[-1]).export
    return run.export if has_export else None


def _download_snapshot(reference: str, file_patterns: Collection[str], offline: bool) -> Path:
    """Download the files of `OWNER/NAME[@REVISION]` in `reference` that match `file_patterns`."""
    import huggingface_hub
    from huggingface_hub.utils import httpx

    match = _REPOSITORY_PATTERN.fullmatch(reference)
    if match is None:
        raise InputError(f"{HUB_PREFIX}{reference}: expected {HUB_PREFIX}OWNER/NAME or {HUB_PREFIX}OWNER/NAME@REVISION")
    try:
        directory = huggingface_hub.snapshot_download(
            match["repository"],
            revision=match["revision"],
            allow_patterns=list(file_patterns),
            local_files_only=offline,
        )
    except (OSError, ValueError, httpx.HTTPError) as error:
        if offline:
            raise InputError(f"{HUB_PREFIX}{reference} is not in the Hugging Face cache; pass --tokenizer") from error
        raise InputError(f"{HUB_PREFIX}{reference}: the download failed ({' '.join(str(error).split())})") from error
    return Path(directory)
