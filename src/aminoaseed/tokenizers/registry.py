"""The tokenizers that have names, and `load_tokenizer`, which also opens paths, Hub repositories and plug-ins."""

import os
import pkgutil
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from aminoaseed.tokenizers.base import LoadOptions, Tokenizer
from aminoaseed.tokenizers.token_file import is_token_file
from aminoaseed.tokenizers.weights import (
    HUB_PREFIX,
    PublishedWeights,
    download_export,
    is_export_or_run,
    resolve_weights_path,
)
from aminoaseed.utils.errors import InputError, format_suggestion

if TYPE_CHECKING:
    import torch

DEFAULT_TOKENIZER = "compact"
_SHIPPED_DIRECTORY = Path(__file__).parents[1] / "weights"
_VARIANT_PATTERN = re.compile(r"(?P<source>.+)(?P<variant>:levels=[1-9]\d?|:geometry)", re.IGNORECASE)
_PLUGIN_PATTERN = re.compile(r"[\w.]+:\w+")


@dataclass(frozen=True)
class TokenizerRecord:
    """Register a baseline, whose module is imported only when it is loaded.

    Args:
        name: The name that `load_tokenizer` takes.
        target: `module:Class` in `aminoaseed.tokenizers.baselines`. The constructor takes `LoadOptions`.
        weights: The weights that it needs, if any. Then `name:WEIGHTS` selects other weights.
    """

    name: str
    target: str
    weights: PublishedWeights | None = None

    def create_tokenizer(self, options: LoadOptions) -> Tokenizer:
        """Import the class and construct it with `options`."""
        module_name = f"aminoaseed.tokenizers.baselines.{self.target}"
        constructor: Callable[[LoadOptions], Tokenizer] = pkgutil.resolve_name(module_name)
        return constructor(replace(options, label=self.name))


_ESM2_WEIGHTS = PublishedWeights(
    origin="an ESM-2 model of huggingface.co/facebook",
    repository="facebook/esm2_t6_8M_UR50D",
)
_ESM3_WEIGHTS = PublishedWeights(
    origin="data/weights/esm3_structure_encoder_v0.pth of huggingface.co/biohub/esm3-sm-open-v1",
    repository="biohub/esm3-sm-open-v1",
    file_name="data/weights/esm3_structure_encoder_v0.pth",
    required_tensors=("relative_positional_embedding.embedding.weight", "codebook.embeddings"),
)
# MIF-ST and the CA-only ProteinMPNN have the same layers as these two, but other inputs.
_MIF_WEIGHTS = PublishedWeights(
    origin="mif.pt of zenodo.org/record/6573779",
    file_name="mif.pt",
    required_tensors=("decoder_layers.0.norm.0.weight", "W_s.weight"),
)
_PROTEINMPNN_WEIGHTS = PublishedWeights(
    origin="vanilla_model_weights/v_48_020.pt of github.com/dauparas/ProteinMPNN",
    file_name="v_48_020.pt",
    required_tensors=("encoder_layers.0.W11.weight",),
    excluded_tensors=("W_v.weight",),
)
BASELINE_RECORDS = (
    TokenizerRecord("3di", "three_di:ThreeDiTokenizer"),
    TokenizerRecord("protein-blocks", "protein_blocks:ProteinBlocksTokenizer"),
    TokenizerRecord("amino-acid", "amino_acid:AminoAcidTokenizer"),
    TokenizerRecord("position", "position:PositionTokenizer"),
    TokenizerRecord("constant", "constant:ConstantTokenizer"),
    TokenizerRecord("esm2", "esm2:Esm2Tokenizer", _ESM2_WEIGHTS),
    TokenizerRecord("esm3", "esm3:Esm3Tokenizer", _ESM3_WEIGHTS),
    TokenizerRecord("mif", "mif:MifTokenizer", _MIF_WEIGHTS),
    TokenizerRecord("proteinmpnn", "proteinmpnn:ProteinMpnnTokenizer", _PROTEINMPNN_WEIGHTS),
)


def load_tokenizer(
    source: str | os.PathLike[str] | None = None,
    *,
    levels: int = 1,
    geometry: bool = True,
    device: "str | torch.device | None" = None,
    precision: str = "fp32",
    compile: bool = False,
) -> Tokenizer:
    """Load a tokenizer. docs/tokenizers.md lists the sources.

    Args:
        source: A name, `name:WEIGHTS`, a path, `hf://OWNER/NAME` or `module:object`, optionally followed by
            `:levels=N` or `:geometry`. A `Path` is always a file or directory. None selects the default tokenizer.
        levels: The number of tokens for each residue. A plug-in or a token file keeps the number that it has.
        geometry: Whether `encode` also returns the geometry stream, if the tokenizer has a codec.
        device: The torch device. None selects the fastest available.
        precision: "fp32" or "bf16". It applies to trained autoencoders.
        compile: Whether to run a trained encoder through `torch.compile`, which delays the first call.

    Raises:
        InputError: If `source` cannot be loaded or has not that many levels.
    """
    source = DEFAULT_TOKENIZER if source is None else source
    name, variant = _split_variant(source) if isinstance(source, str) else (_format_path(Path(source)), "")
    if variant.startswith(":levels="):
        levels = int(variant.removeprefix(":levels="))
    options = LoadOptions(
        name, name, levels=levels, geometry=geometry, device=device, precision=precision, compile=compile
    )
    tokenizer = _load_by_name(options) if isinstance(source, str) else _load_from_path(Path(source), options)
    if levels not in (1, tokenizer.info.levels):
        raise InputError(f"levels cannot be {levels!r}: {name} has {tokenizer.info.levels}")
    if variant != ":geometry":
        return tokenizer
    if tokenizer.codec is None:
        raise InputError(f"{name} has no geometry stream")
    return tokenizer.codec


def list_shipped_names() -> list[str]:
    """Return the names of the tokenizers whose weights are in the package."""
    return sorted(path.name for path in _SHIPPED_DIRECTORY.iterdir() if is_export_or_run(path))


def list_tokenizer_names() -> list[str]:
    """Return the names of all shipped tokenizers and baselines."""
    return [*list_shipped_names(), *(record.name for record in BASELINE_RECORDS)]


def get_shipped_directory(name: str) -> Path | None:
    """Return the export directory of the shipped tokenizer `name`, or None if there is no such tokenizer."""
    return _SHIPPED_DIRECTORY / name.lower() if name.lower() in list_shipped_names() else None


def get_cached_weights_path(name: str) -> Path:
    """Return the path at which the baseline `name` finds its weights after `aminoaseed download`."""
    record = _find_record(name)
    if record is None or record.weights is None:
        raise InputError(f"{name} is not a baseline with published weights")
    return record.weights.get_cache_path()


def resolve_recorded_source(recorded_source: str | None, recording_path: Path) -> str:
    """Convert the tokenizer name that a file records to a source that neither imports code nor downloads.

    Args:
        recorded_source: The `info.name` of the tokenizer.
        recording_path: The token file or probe that records it. A relative path is looked for in the working
            directory, and then in each directory above `recording_path`.
    """
    if recorded_source is None:
        raise InputError(f"{recording_path} does not record its tokenizer; pass --tokenizer")
    source, variant = _split_variant(recorded_source)
    record = _find_record(source)
    if get_shipped_directory(source) or (record and record.weights is None):
        return recorded_source
    prefix, path = "", Path(source).expanduser()
    if record and record.weights:
        prefix = f"{record.name}:"
        argument = source.partition(":")[2]
        path = record.weights.find_cached(argument) or Path(argument or source).expanduser()
    elif source.startswith(HUB_PREFIX):
        path = download_export(source, offline=True)
    for directory in (Path(), *recording_path.absolute().parents):
        if (directory / path).exists():
            return f"{prefix}{(directory / path).absolute()}{variant}"
    raise InputError(f"{recording_path} records the tokenizer {recorded_source}, which was not found; pass --tokenizer")


def _split_variant(source: str) -> tuple[str, str]:
    """Split the suffix `:levels=N` or `:geometry` from `source`."""
    match = _VARIANT_PATTERN.fullmatch(source)
    if match is None or Path(source).exists():
        return source, ""
    return match["source"], match["variant"].lower()


def _format_path(path: Path) -> str:
    """Format `path` so that `load_tokenizer` does not take the text for a built-in name."""
    return f"./{path}" if str(path).lower() in list_tokenizer_names() else str(path)


def _find_record(source: str) -> TokenizerRecord | None:
    name, separator, _ = source.lower().partition(":")
    for record in BASELINE_RECORDS:
        if record.name == name and (record.weights or not separator):
            return record
    return None


def _load_by_name(options: LoadOptions) -> Tokenizer:
    source = options.name
    path = Path(source).expanduser()
    if source.lower() in list_tokenizer_names():
        options = replace(options, name=source.lower())
        if is_export_or_run(path):
            warnings.warn(f"Using the built-in {source}; for the directory of that name, pass ./{source}", stacklevel=3)
    if shipped_directory := get_shipped_directory(source):
        return _load_from_path(shipped_directory, options)
    if record := _find_record(source):
        if record.weights:
            options = replace(options, weights_path=record.weights.find(record.name, source.partition(":")[2]))
        return record.create_tokenizer(options)
    if source.startswith(HUB_PREFIX):
        return _load_from_path(download_export(source), options, label=source.rpartition("/")[2])
    if path.exists():
        return _load_from_path(path, options)
    if _PLUGIN_PATTERN.fullmatch(source):
        from aminoaseed.tokenizers.plugin import Plugin

        return Plugin(source)
    suggestion = format_suggestion(source, list_tokenizer_names())
    raise InputError(f"{source}: no such tokenizer, file or directory. {suggestion}")


def _load_from_path(path: Path, options: LoadOptions, label: str | None = None) -> Tokenizer:
    from aminoaseed.models.checkpoints.convert import convert_checkpoint, read_tensors
    from aminoaseed.models.checkpoints.export import read_export
    from aminoaseed.tokenizers.precomputed import PrecomputedTokenizer
    from aminoaseed.tokenizers.trained import TrainedTokenizer

    path = path.expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    weights_path = resolve_weights_path(path)
    options = replace(options, weights_path=weights_path, label=label or _get_path_label(path))
    if weights_path.is_dir():
        return TrainedTokenizer(read_export(weights_path), options)
    if is_token_file(weights_path):
        return PrecomputedTokenizer(options)
    tensors = read_tensors(weights_path)
    for record in BASELINE_RECORDS:
        if record.weights and record.weights.matches_tensors(tensors):
            return record.create_tokenizer(options)
    return TrainedTokenizer(convert_checkpoint(weights_path, tensors), options)


def _get_path_label(path: Path) -> str:
    resolved_path = path.resolve()
    return resolved_path.parent.name if resolved_path.name == "export" else resolved_path.name
