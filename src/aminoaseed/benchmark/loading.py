"""Loading and labeling of the tokenizers that a benchmark compares."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.config import CONTINUOUS, IDS, BenchConfig
from aminoaseed.results.benchmark_files import CONTROLS
from aminoaseed.structures.examples import example_chains
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.diagnostics import find_invariance_violations
from aminoaseed.tokenizers.registry import load_tokenizer
from aminoaseed.utils.errors import InputError

TokenizerSource = str | os.PathLike[str] | Tokenizer
"""A loaded tokenizer, an argument of `load_tokenizer`, or the text `LABEL=ARGUMENT`."""

_LABELED_SOURCE = re.compile(r"(?P<label>[^=/\\:]+)=(?P<source>.+)")
_INVARIANCE_CHAIN_COUNT = 3
logger = logging.getLogger(__name__)


class _LabeledTokenizer(NamedTuple):
    label: str
    tokenizer: Tokenizer
    has_explicit_label: bool


@contextmanager
def load_candidates(
    sources: Sequence[TokenizerSource],
    config: BenchConfig,
    device: torch.device,
    precision: str = "fp32",
    include_codecs: bool = False,
    include_controls: bool = False,
) -> Iterator[list[BenchmarkCandidate]]:
    """Load tokenizers as candidates with unique labels. Temporary caches are deleted when the context exits.

    Args:
        sources: The tokenizers to load.
        config: The settings, of which the protocol, the representation and the cache apply.
        device: The device for tokenizers that are not loaded yet.
        precision: `fp32` or `bf16`, for tokenizers that are not loaded yet.
        include_codecs: Append each tokenizer's geometry codec as a candidate.
        include_controls: Append the controls.
    """
    labeled_tokenizers = [_load_labeled_tokenizer(source, device, precision) for source in dict.fromkeys(sources)]
    with TemporaryDirectory(prefix="aminoaseed-") as temporary_directory:
        candidates: dict[str, BenchmarkCandidate] = {}
        for label, (_, tokenizer, _) in zip(_assign_labels(labeled_tokenizers), labeled_tokenizers, strict=True):
            if config.evaluation_protocol.uses_paper_tokenizers:
                tokenizer = tokenizer.with_paper_protocol()
            cache_directory = config.cache_directory if tokenizer.info.id_is_stable else Path(temporary_directory)
            candidates[label] = BenchmarkCandidate(label, tokenizer, cache_directory, device, precision)
            _log_warnings(candidates[label], config)
        if include_codecs:
            _add_codecs(candidates, config, device)
        if include_controls:
            for name in CONTROLS:
                candidates.setdefault(name, BenchmarkCandidate(name, load_tokenizer(name), is_control=True))
        yield list(candidates.values())


def _load_labeled_tokenizer(source: TokenizerSource, device: torch.device, precision: str) -> _LabeledTokenizer:
    if isinstance(source, Tokenizer):
        return _LabeledTokenizer(source.info.label, source, has_explicit_label=False)
    label = None
    if isinstance(source, str) and not Path(source).exists() and (match := _LABELED_SOURCE.fullmatch(source)):
        label, source = match["label"], match["source"]
    tokenizer = load_tokenizer(source, geometry=False, device=device, precision=precision)
    return _LabeledTokenizer(label or tokenizer.info.label, tokenizer, has_explicit_label=label is not None)


def _assign_labels(labeled_tokenizers: Sequence[_LabeledTokenizer]) -> list[str]:
    """Return unique labels. A default label that is ambiguous or names a control becomes the tokenizer's path."""
    label_counts = Counter(item.label for item in labeled_tokenizers)
    labels: list[str] = []
    for label, tokenizer, has_explicit_label in labeled_tokenizers:
        if label in CONTROLS and tokenizer.info.id != load_tokenizer(label).info.id:
            if has_explicit_label:
                raise InputError(f"the label {label!r} is reserved for a control; choose another LABEL=TOKENIZER")
            label = f"./{label}" if tokenizer.info.name == label else tokenizer.info.name
        elif label_counts[label] > 1 and not has_explicit_label:
            label = tokenizer.info.name
        if label in labels:
            raise InputError(f"two tokenizers have the label {label!r}; name them with --tokenizer LABEL=TOKENIZER")
        labels.append(label)
    return labels


def _log_warnings(candidate: BenchmarkCandidate, config: BenchConfig) -> None:
    if candidate.tokenizer.info.is_plugin:
        for violation in find_invariance_violations(candidate.tokenizer, example_chains(_INVARIANCE_CHAIN_COUNT)):
            logger.warning("Warning: %s: %s", candidate.label, violation)
    requested = config.representation
    actual = candidate.resolve_representation(requested, config)
    if requested in (CONTINUOUS, IDS) and actual != requested:
        logger.warning("Warning: %s has no representation=%s, so %s is scored.", candidate.label, requested, actual)


def _add_codecs(candidates: dict[str, BenchmarkCandidate], config: BenchConfig, device: torch.device) -> None:
    for candidate in list(candidates.values()):
        codec = candidate.tokenizer.codec
        if codec is None or any(other.tokenizer.info.id == codec.info.id for other in candidates.values()):
            continue
        label = f"{candidate.label.partition(':levels=')[0]}:geometry"
        candidates.setdefault(label, BenchmarkCandidate(label, codec, config.cache_directory, device))
