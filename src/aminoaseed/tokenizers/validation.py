"""Validation of encodings that come from a plug-in, a token file or the user."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import Tokenizer, TokenizerInfo
from aminoaseed.tokenizers.encoding import Encoding, convert_to_array
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import hash_json

VECTOR_TOLERANCE = 1e-4
_MAX_SEQUENCE_MISMATCH_FRACTION = 0.1
_MAX_UNMATCHED_FRACTION = 0.05


def check_tokens(encoding: Encoding, info: TokenizerInfo, label: str | None = None) -> None:
    """Raise an InputError unless the tokens of `encoding` fit the levels and codebook size in `info`.

    The message names `label`, or by default the encoding.
    """
    label = label or encoding.label
    tokens = encoding.tokens
    if tokens is None or not len(tokens):
        raise InputError(f"{label} must have at least one token")
    if info.codebook_size is None:
        raise InputError("tokens need a `codebook` of shape [codes, width], or at least the number of `codes`")
    if encoding.levels != info.levels:
        raise InputError(f"{label} has levels={encoding.levels} tokens for each residue; expected levels={info.levels}")
    invalid_tokens = tokens[(tokens < 0) | (tokens >= info.codebook_size)]
    if len(invalid_tokens):
        raise InputError(f"{label} has id {invalid_tokens[0]}, but ids run from 0 to {info.codebook_size - 1}")


def check_tokenizer_id(encoding: Encoding, info: TokenizerInfo) -> None:
    """Raise an InputError if `encoding` records other weights than those of the tokenizer with `info`."""
    if not encoding.tokenizer_id:
        return
    # The part after a hyphen names a variant of the same weights, such as the number of levels.
    if encoding.tokenizer_id.partition("-")[0] != info.id.partition("-")[0]:
        raise InputError(
            f"Tokenizer mismatch for {encoding.label}: tokenizer_id is {encoding.tokenizer_id!r}, but {info.name!r} "
            f"has id {info.id!r}. Pass the tokenizer that encoded it with --tokenizer."
        )


def convert_to_codebooks(values: object, levels: int) -> NDArray[np.float32]:
    """Convert `values` to `[levels, codebook_size, vector_dim]`. A table of two dimensions serves every level."""
    with wrap_errors("codebook", "it must be an array of numbers", ValueError, TypeError):
        codebooks = convert_to_array(values).astype(np.float32)
    shape = codebooks.shape
    if codebooks.ndim == 2:
        codebooks = np.repeat(codebooks[None], levels, axis=0)
    if codebooks.ndim != 3 or len(codebooks) != levels or not codebooks.size:
        raise InputError(f"the codebook has shape {shape}; expected [codes, width] or [{levels}, codes, width]")
    if not np.isfinite(codebooks).all():
        raise InputError("the codebook has values that are not finite")
    return codebooks


def compute_fallback_id(tokenizer_name: str | None, sample: Encoding, codebook_size: int | None) -> str:
    """Identify a model that has no id by its `tokenizer_name`, its `codebook_size` and the shape of a `sample`."""
    vector_dim = None
    if sample.tokens is None and sample.vectors is not None:
        vector_dim = sample.vectors.shape[-1]
    return hash_json([tokenizer_name, codebook_size, sample.levels, vector_dim])


def find_covered_positions(encoding: Encoding, chain: Chain) -> NDArray[np.int64]:
    """Return the index in `chain` of each row of `encoding`, or -1 where the chain has no such residue."""
    all_positions = np.arange(len(encoding))
    if encoding.residue_numbers is None:
        if len(encoding) not in (0, len(chain)):
            raise InputError(
                f"{chain.label} has {len(chain)} residues but {len(encoding)} rows; "
                "remove BOS and EOS, or provide residue_numbers to cover only some residues"
            )
        return all_positions
    residue_numbers = np.asarray(encoding.residue_numbers)
    insertion_codes = encoding.insertion_codes
    if np.array_equal(residue_numbers, chain.residue_numbers) and (
        insertion_codes is None or np.array_equal(insertion_codes, chain.insertion_codes)
    ):
        return all_positions
    if insertion_codes is None:
        insertion_codes = np.full(len(encoding), "")
    chain_residue_ids = zip(chain.residue_numbers.tolist(), chain.insertion_codes.tolist(), strict=True)
    positions = {residue_id: position for position, residue_id in enumerate(chain_residue_ids)}
    residue_ids = zip(residue_numbers.tolist(), insertion_codes, strict=True)
    return np.array([positions.pop(residue_id, -1) for residue_id in residue_ids], dtype=np.int64)


def adopt_encoding(encoding: Encoding, chain: Chain, tokenizer: Tokenizer) -> Encoding:
    """Validate an external `encoding` of `chain`, and return a copy that belongs to `tokenizer`.

    Returns:
        The rows that match a residue of `chain`, in the chain's order. The encoding is empty if none does.
    """
    empty_encoding = Encoding(name=chain.name, chain_id=chain.chain_id)
    if not len(encoding):
        return empty_encoding
    if encoding.tokens is not None and encoding.tokens.shape[1:] == (1,):
        encoding = replace(encoding, tokens=encoding.tokens[:, 0])
    _check_values(encoding, chain.label, tokenizer)
    rows, covered_chain = match_residues(encoding, chain)
    if covered_chain is None:
        return empty_encoding
    if encoding.tokens is not None:
        return tokenizer.create_encoding(covered_chain, encoding.tokens[rows])
    assert encoding.vectors is not None
    return tokenizer.create_encoding(covered_chain, vectors=encoding.vectors[rows])


def match_residues(encoding: Encoding, chain: Chain) -> tuple[NDArray[np.int64], Chain | None]:
    """Return the indices of the rows of `encoding` that match a residue of `chain`, and those residues, if any."""
    positions = find_covered_positions(encoding, chain)
    unmatched_count = np.count_nonzero(positions < 0)
    # With one row for each residue, an unmatched row means that the numbering is shifted.
    max_unmatched_count = 0 if len(encoding) == len(chain) else _MAX_UNMATCHED_FRACTION * len(encoding)
    if encoding.sequence is None and unmatched_count > max_unmatched_count:
        raise InputError(
            f"{unmatched_count} of the residue_numbers for {chain.label} are not in the structure; use its author "
            "numbers, or also provide `sequence` if the rows include residues that the structure lacks"
        )
    rows = np.argsort(positions)[unmatched_count:]
    if not len(rows):
        return rows, None
    covered_chain = chain[positions[rows]]
    if encoding.sequence is not None:
        pairs = zip(rows, covered_chain.sequence, strict=True)
        mismatches = [encoding.sequence[row] not in (letter, "X") for row, letter in pairs]
        if np.mean(mismatches) > _MAX_SEQUENCE_MISMATCH_FRACTION:
            raise InputError(f"the sequence for {chain.label} differs from the structure's; check residue_numbers")
    return rows, covered_chain


def _check_values(encoding: Encoding, label: str, tokenizer: Tokenizer) -> None:
    tokens, vectors = encoding.tokens, encoding.vectors
    codebook_size = tokenizer.info.codebook_size
    if vectors is not None and (vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all()):
        raise InputError(f"the vectors of {label} must be finite and of shape [residues, width]")
    if tokens is None:
        if codebook_size is not None:
            raise InputError(f"the vocabulary has {codebook_size} codes, but the encoding of {label} has no tokens")
        if vectors is None:
            raise InputError(f"the encoding of {label} has neither tokens nor vectors")
        return
    check_tokens(encoding, tokenizer.info, label)
    if vectors is not None and not _are_code_vectors(vectors, tokens, tokenizer):
        raise InputError("with tokens, vectors must be omitted or equal codebook[tokens], summed over the levels")


def _are_code_vectors(vectors: NDArray[np.float32], tokens: NDArray[np.int64], tokenizer: Tokenizer) -> bool:
    if tokenizer.codebooks is None:
        return False
    expected = tokenizer.look_up_vectors(tokens)
    return vectors.shape == expected.shape and np.allclose(vectors, expected, atol=VECTOR_TOLERANCE)
