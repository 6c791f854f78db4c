"""A tokenizer on disk: `weights.safetensors` and `tokenizer.json` in one directory."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

import aminoaseed
from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.config import DecoderConfig, EncoderConfig, ModelConfig, QuantizerConfig
from aminoaseed.models.registry import get_custom_modules
from aminoaseed.utils.errors import DivergenceError, InputError, wrap_errors
from aminoaseed.utils.files import write_atomically
from aminoaseed.utils.versioned_json import JsonFormat

DESCRIPTION = "tokenizer.json"
WEIGHTS = "weights.safetensors"
# Version 2 adds keys to `model`, all of which have defaults, and allows float16 parameters.
EXPORT_FORMAT = JsonFormat(
    "the description of an aminoaseed tokenizer",
    version=2,
    name="aminoaseed-tokenizer",
    required_keys=("fingerprint", "model", "step", "validation"),
)


@dataclass(frozen=True)
class SavedAutoencoder:
    """Hold a loaded network, its `tokenizer_id`, and the validation metrics of its weights (empty if unknown)."""

    network: Autoencoder
    fingerprint: str
    validation: dict[str, float] = field(default_factory=dict)


def compute_fingerprint(config: ModelConfig, weights: Mapping[str, Tensor]) -> str:
    """Hash `weights` and the keys of `config` that change the output without changing the shape of any weight.

    The result identifies a tokenizer in token files, so it must never change for an existing export.
    """
    settings: list[Any] = [config.encoder.neighbours, config.decoder.heads]
    for component in (config.encoder, config.quantizer, config.decoder):
        settings.append((component.target, component.options))
    return hash_weights(weights, json.dumps(settings, sort_keys=True))


def hash_weights(weights: Mapping[str, Tensor], settings: str = "") -> str:
    """Return the first 16 hex digits of the SHA-256 of `settings` and of the names and bytes of `weights`."""
    digest = hashlib.sha256(settings.encode())
    for name, tensor in sorted(weights.items()):
        content = tensor.detach().cpu().contiguous().flatten().view(torch.uint8)
        digest.update(name.encode())
        digest.update(content.numpy().data)
    return digest.hexdigest()[:16]


def build_autoencoder(config: ModelConfig, weights: Mapping[str, Tensor], has_decoder: bool = True) -> Autoencoder:
    """Build a frozen autoencoder on the CPU, in evaluation mode.

    Args:
        config: The `model` keys.
        weights: The complete state dict. float16 tensors are converted to float32.
        has_decoder: False if `weights` holds only an encoder and a codebook.

    Raises:
        InputError: A weight is not finite, is missing or has the wrong shape.
    """
    weights = {name: tensor.float() if tensor.dtype == torch.float16 else tensor for name, tensor in weights.items()}
    if name := _find_non_finite_weight(weights):
        raise InputError(f"the weight {name} is NaN or infinite")
    # Built-in components need no initial values. A custom one may hold tensors that are not in its state dict.
    device = torch.device("cpu" if get_custom_modules(config) else "meta")
    with torch.random.fork_rng(devices=[]), device:
        network = Autoencoder(config, has_decoder)
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        first_mismatch = str(error).splitlines()[1].strip()[:200]
        raise InputError(f"the weights do not fit the network ({first_mismatch})") from error
    return network.eval().requires_grad_(False)


def write_export(directory: Path, network: Autoencoder, step: int, validation: Mapping[str, float]) -> None:
    """Write an export atomically.

    Args:
        directory: The directory to create or replace.
        network: Its parameters are stored as `network.config.export_dtype`, and its buffers unchanged.
        step: The number of training steps.
        validation: The validation metrics of these weights.
    """
    # Under ZeRO all parameters are views of one buffer, which safetensors rejects.
    weights = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in network.state_dict().items()}
    if network.config.export_dtype == "float16":
        for name, _ in network.named_parameters():
            weights[name] = weights[name].half()
    if non_finite_name := _find_non_finite_weight(weights):
        raise DivergenceError(f"cannot export step {step}: the weight {non_finite_name} is NaN or infinite")
    description = {
        "aminoaseed_version": aminoaseed.__version__,
        "fingerprint": compute_fingerprint(network.config, weights),
        "step": step,
        "validation": dict(validation),
        "model": asdict(network.config),
    }
    with write_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        EXPORT_FORMAT.write(temporary_directory / DESCRIPTION, description)
        # Through Python, so that the file gets the usual permissions and a full disk raises OSError.
        (temporary_directory / WEIGHTS).write_bytes(save(weights))


def read_description(directory: Path) -> dict[str, Any]:
    """Return the content of `tokenizer.json` in the export `directory`."""
    return EXPORT_FORMAT.read(directory / DESCRIPTION)


def read_export(directory: Path) -> SavedAutoencoder:
    """Load the export in `directory`, after verifying its weights against their fingerprint."""
    with EXPORT_FORMAT.parse(directory / DESCRIPTION) as description:
        model = description["model"]
        components = {
            "encoder": EncoderConfig(**model["encoder"]),
            "quantizer": QuantizerConfig(**model["quantizer"]),
            "decoder": DecoderConfig(**model["decoder"]),
        }
        config = ModelConfig(**model | components)
    with wrap_errors(directory, f"{WEIGHTS} is corrupt", SafetensorError):
        weights = load_file(directory / WEIGHTS)
        if compute_fingerprint(config, weights) != description["fingerprint"]:
            raise InputError(f"{WEIGHTS} is corrupt, or is not the file that {DESCRIPTION} describes")
        network = build_autoencoder(config, weights)
    return SavedAutoencoder(network, description["fingerprint"], description["validation"])


def _find_non_finite_weight(weights: Mapping[str, Tensor]) -> str | None:
    return next((name for name, tensor in weights.items() if not tensor.float().sum().isfinite()), None)
