"""The files of a saved probe: `probe.json` and `probe.safetensors`."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from aminoaseed.benchmark.config import BenchConfig, ProbeConfig
from aminoaseed.benchmark.probe.fitted import FittedProbe, Standardization
from aminoaseed.data.tasks.task import TaskType
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import check_overwrite, write_atomically
from aminoaseed.utils.versioned_json import JsonFormat

METADATA_FILE = "probe.json"
WEIGHTS_FILE = "probe.safetensors"
# Version 1 has no checksum.
_FORMAT = JsonFormat(
    "a saved probe", version=2, name="aminoaseed-probe", migrations={1: lambda content: content | {"sha256": None}}
)
_HEAD_PREFIX = "best."


@dataclass(frozen=True)
class SavedProbe:
    """Hold a fitted probe with the task, tokenizer and settings that it was trained with.

    Attributes:
        tokenizer_source: The argument of `load_tokenizer` that opens the tokenizer.
        model_id: The tokenizer's `info.model_id`, or None if it has no stable identity.
        sample_output: The result of `compute_sample_output` for the tokenizer.
    """

    probe: FittedProbe
    task_name: str
    task_type: TaskType
    classes: list[str]
    tokenizer_source: str
    model_id: str | None
    config: BenchConfig
    sample_output: torch.Tensor | None


def check_probe_directory(directory: Path) -> None:
    """Raise `InputError` if saving a probe in `directory` would replace a file that is not part of a probe."""
    _FORMAT.check_overwrite(directory / METADATA_FILE)
    check_overwrite(directory / WEIGHTS_FILE, lambda _: (directory / METADATA_FILE).exists(), "part of a saved probe")


def write_probe(saved: SavedProbe, directory: Path) -> None:
    """Write `saved` to `directory`."""
    standardization = saved.probe.standardization
    tensors = {_HEAD_PREFIX + name: tensor for name, tensor in saved.probe.state.items()}
    tensors["centre"] = standardization.feature_mean
    tensors["spread"] = standardization.feature_std
    tensors["target_scale"] = torch.tensor([standardization.target_mean, standardization.target_std])
    if saved.sample_output is not None:
        tensors["sample_output"] = saved.sample_output
    weights = save(tensors)
    # The protocol's defaults are stored explicitly, so that the probe does not depend on later changes to them.
    settings = saved.config.get_scoring_settings()
    settings["probe"] = asdict(saved.config.probe_hyperparameters)
    settings["representation"] = saved.probe.representation
    metadata = {
        "task": saved.task_name,
        "kind": saved.task_type.value,
        "classes": saved.classes,
        "tokenizer": saved.tokenizer_source,
        "tokenizer_id": saved.model_id,
        "sha256": hashlib.sha256(weights).hexdigest(),
        "config": settings,
    }
    with write_atomically(directory / WEIGHTS_FILE) as temporary_path:
        temporary_path.write_bytes(weights)
        _FORMAT.write(directory / METADATA_FILE, metadata)


def read_probe(directory: Path) -> SavedProbe:
    """Return the probe in `directory`, or raise `InputError` if it is missing or corrupt."""
    with _FORMAT.parse(directory / METADATA_FILE) as metadata:
        settings = metadata["config"]
        config = BenchConfig(**settings | {"probe": ProbeConfig(**settings["probe"])})
        task = (metadata["task"], TaskType(metadata["kind"]), list(metadata["classes"]))
        tokenizer = (metadata["tokenizer"], metadata["tokenizer_id"])
        expected_checksum = metadata["sha256"]
    with wrap_errors(directory / WEIGHTS_FILE, "the file is corrupt", SafetensorError, KeyError, ValueError):
        weights = (directory / WEIGHTS_FILE).read_bytes()
        if expected_checksum not in (None, hashlib.sha256(weights).hexdigest()):
            raise InputError(f"the file is corrupt: its SHA-256 differs from the one in {METADATA_FILE}")
        tensors = load(weights)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise InputError("the file is corrupt: it contains NaN or infinite weights")
        target_mean, target_std = tensors.pop("target_scale").tolist()
        standardization = Standardization(tensors.pop("centre"), tensors.pop("spread"), target_mean, target_std)
    sample_output = tensors.pop("sample_output", None)
    state = {name.removeprefix(_HEAD_PREFIX): tensor for name, tensor in tensors.items()}
    probe = FittedProbe(state, standardization, config.evaluation_protocol, config.representation)
    return SavedProbe(probe, *task, *tokenizer, config, sample_output)
