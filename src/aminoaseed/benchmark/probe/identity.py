"""The check that a saved probe gets the tokenizer that it was trained on."""

import numpy as np
import torch
from torch import Tensor

from aminoaseed.benchmark.probe.saved import SavedProbe
from aminoaseed.structures.examples import example_chains
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.diagnostics import compute_changed_fraction
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.utils.errors import InputError

_SAMPLE_RESIDUE_COUNT = 64
_MAX_CHANGED_FRACTION = 0.1
"""The fraction of the sample that rounding on another device may change."""


def compute_sample_output(tokenizer: Tokenizer) -> Tensor | None:
    """Return the output that identifies the weights of a plug-in without an `id`.

    Returns:
        The tokens or vectors of the first residues of a bundled chain; None if `tokenizer` has a stable id or is
        not deterministic.
    """
    if tokenizer.info.id_is_stable:
        return None
    sample_output = _encode_sample(tokenizer)
    return sample_output if _are_outputs_close(sample_output, _encode_sample(tokenizer)) else None


def select_tokenizer_variant(saved: SavedProbe, tokenizer: Tokenizer) -> Tokenizer:
    """Return `tokenizer` or its paper variant, whichever `saved` was trained on; raise `InputError` if neither."""
    variants = [tokenizer, tokenizer.with_paper_protocol()]
    if saved.config.evaluation_protocol.uses_paper_tokenizers:
        variants.reverse()
    for variant in variants:
        if saved.model_id in (None, variant.info.model_id):
            _check_sample_output(saved, variant)
            return variant
    raise InputError(
        f"Tokenizer mismatch: the probe was trained on {saved.tokenizer_source} with id {saved.model_id}, but "
        f"{tokenizer.info.name} has id {tokenizer.info.model_id}. Pass the original tokenizer, or a token file that "
        "it wrote, with --tokenizer."
    )


def _check_sample_output(saved: SavedProbe, tokenizer: Tokenizer) -> None:
    if saved.sample_output is None or not tokenizer.info.reads_structures:
        return
    if not _are_outputs_close(saved.sample_output, _encode_sample(tokenizer)):
        raise InputError(
            f"Tokenizer mismatch: the output of {tokenizer.info.name} has changed since the probe was trained. "
            "Restore its weights, or train the probe again."
        )


def _encode_sample(tokenizer: Tokenizer) -> Tensor:
    (encoding,) = tokenizer.encode(example_chains(1))
    if encoding.tokens is None:
        return torch.tensor(np.asarray(encoding.vectors)[:_SAMPLE_RESIDUE_COUNT], dtype=torch.float32)
    return torch.tensor(encoding.tokens[:_SAMPLE_RESIDUE_COUNT], dtype=torch.int64)


def _are_outputs_close(first: Tensor, second: Tensor) -> bool:
    if first.shape != second.shape:
        return False
    return compute_changed_fraction([_create_encoding(first)], [_create_encoding(second)]) <= _MAX_CHANGED_FRACTION


def _create_encoding(output: Tensor) -> Encoding:
    return Encoding(vectors=output.numpy()) if output.is_floating_point() else Encoding(tokens=output.numpy())
