"""Tokens or vectors that were computed elsewhere, served from a token file."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.pdb_ids import normalize_entry_name
from aminoaseed.tokenizers.base import LoadOptions, Tokenizer, TokenizerInfo
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.token_file import iterate_token_file
from aminoaseed.tokenizers.validation import (
    VECTOR_TOLERANCE,
    adopt_encoding,
    check_tokens,
    compute_fallback_id,
    convert_to_codebooks,
)
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import hash_file, hash_json


class PrecomputedTokenizer(Tokenizer):
    """Look chains up in a token file by `name` and `chain_id`. A chain that the file lacks gets an empty encoding.

    Args:
        options: Its `weights_path` is the token file. Code vectors may be in `<stem>.codebook.npy` beside it.
    """

    def __init__(self, options: LoadOptions) -> None:
        path = options.weights_path
        codebook_path = path.with_suffix(".codebook.npy")
        self._code_vectors: dict[int, NDArray[np.float32]] = {}
        self._has_summed_vectors = False
        with wrap_errors(path):
            encodings = self._read_encodings(path)
            sample = encodings[0]
            self.codebooks = self._load_codebooks(sample, codebook_path)
            codebook_size = sample.codebook_size if self.codebooks is None else self.codebooks.shape[1]
            if sample.tokens is None:
                codebook_size = None
            elif codebook_size is None:
                raise InputError(
                    f"provide the codebook size in a `codes` column, or the vectors in {codebook_path.name}"
                )
            codebook_hashes = [hash_file(codebook_path)] if codebook_path.exists() else []
            fallback_id = compute_fallback_id(sample.tokenizer_name, sample, codebook_size)
            self.info = TokenizerInfo(
                name=options.name,
                label=options.label,
                id=hash_json([hash_file(path), *codebook_hashes]),
                producer_id=sample.tokenizer_id or "-".join([fallback_id, *codebook_hashes]),
                codebook_size=codebook_size,
                levels=sample.levels,
                reads_structures=False,
            )
            self._encodings_by_name: dict[str, list[Encoding]] = defaultdict(list)
            for encoding in encodings:
                if encoding.tokens is not None:
                    check_tokens(encoding, self.info)
                self._encodings_by_name[normalize_entry_name(encoding.name)].append(encoding)

    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        with wrap_errors(self.info.name):
            return [adopt_encoding(self._find_encoding(chain), chain, self) for chain in chains]

    def _find_encoding(self, chain: Chain) -> Encoding:
        matches = self._encodings_by_name.get(normalize_entry_name(chain.name), [])
        matches = [encoding for encoding in matches if encoding.chain_id == chain.chain_id]
        if len(matches) > 1:
            matches = [encoding for encoding in matches if encoding.sequence in (None, chain.sequence)]
        # Models of one file, and files of one name in different directories, have the same name and chain id.
        matches = [encoding for encoding in matches if encoding.model == chain.model] or matches
        matches = [encoding for encoding in matches if encoding.source == str(chain.source_path)] or matches
        if not matches:
            return Encoding()
        if not all(_have_equal_values(matches[0], other) for other in matches[1:]):
            raise InputError(f"it has {len(matches)} different rows for {chain.label}; give the files distinct names")
        return matches[0]

    def _read_encodings(self, path: Path) -> list[Encoding]:
        """Read the rows that have residues, and move the vectors of tokens into `_code_vectors` to save memory."""
        encodings = []
        for encoding in filter(len, track_progress(iterate_token_file(path), f"Reading {path.name}")):
            if not encoding.name:
                raise InputError("every row needs a `name`, which is that of its structure file without suffixes")
            if encoding.tokens is not None and encoding.vectors is not None:
                if encoding.levels == 1:
                    self._collect_code_vectors(encoding.tokens.ravel().tolist(), encoding.vectors)
                else:
                    self._has_summed_vectors = True
                encoding = replace(encoding, vectors=None)
            encodings.append(encoding)
        if not encodings:
            raise InputError("it holds no tokens")
        _check_single_producer(encodings)
        return encodings

    def _collect_code_vectors(self, tokens: list[int], vectors: NDArray[np.float32]) -> None:
        if vectors.ndim != 2 or not np.isfinite(vectors).all():
            raise InputError("`vectors` must be finite and of shape [residues, width]")
        if next(iter(self._code_vectors.values()), vectors[0]).shape != vectors[0].shape:
            raise InputError("its rows differ in vector width")
        for token, vector in zip(tokens, vectors, strict=True):
            if token not in self._code_vectors:
                self._code_vectors[token] = vector.copy()
        if not np.allclose([self._code_vectors[token] for token in tokens], vectors, atol=VECTOR_TOLERANCE):
            raise InputError("one token has different vectors; for continuous vectors omit `tokens`")

    def _load_codebooks(self, sample: Encoding, codebook_path: Path) -> NDArray[np.float32] | None:
        if sample.tokens is not None and codebook_path.exists():
            with wrap_errors(codebook_path, "it is not a NumPy array", ValueError, EOFError):
                return convert_to_codebooks(np.load(codebook_path, allow_pickle=False), sample.levels)
        if self._has_summed_vectors:
            warnings.warn(
                f"Vectors that are summed over levels do not give the codebooks, so only ids are scored. To score "
                f"the vectors, save the [levels, codes, width] array as {codebook_path.name}.",
                stacklevel=2,
            )
        if not self._code_vectors or not sample.codebook_size:
            return None
        unused_code = np.zeros_like(next(iter(self._code_vectors.values())))
        return np.stack([self._code_vectors.get(token, unused_code) for token in range(sample.codebook_size)])[None]


def _check_single_producer(encodings: Sequence[Encoding]) -> None:
    values_by_property: dict[str, set[object]] = {
        "whether they have `tokens`": {encoding.tokens is None for encoding in encodings},
        "vector width": {None if encoding.vectors is None else encoding.vectors.shape[1:] for encoding in encodings},
        "`codes`": {encoding.codebook_size for encoding in encodings},
        "`tokenizer_id`": {encoding.tokenizer_id for encoding in encodings},
    }
    for description, values in values_by_property.items():
        if len(values) > 1:
            raise InputError(f"its rows differ in {description}")


def _have_equal_values(first: Encoding, second: Encoding) -> bool:
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in ("tokens", "vectors"))
