"""A user's own tokenizer, named as `module:object`."""

import inspect
import operator
import secrets
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.examples import example_chains
from aminoaseed.tokenizers.base import Tokenizer, TokenizerInfo
from aminoaseed.tokenizers.encoding import Encoding, convert_to_array
from aminoaseed.tokenizers.validation import (
    adopt_encoding,
    check_tokenizer_id,
    check_tokens,
    compute_fallback_id,
    convert_to_codebooks,
)
from aminoaseed.utils.errors import InputError, format_suggestion, wrap_errors
from aminoaseed.utils.files import hash_file, hash_json
from aminoaseed.utils.imports import import_user_module


class Plugin(Tokenizer):
    """Adapt the user's object, whose optional members declare its capabilities, and validate all that it returns.

    The object receives copies of its inputs, so it may modify them.

    Args:
        specification: `module:object`, where the object has `encode` or returns such an object when it is called.
    """

    def __init__(self, specification: str) -> None:
        module_name, _, object_name = specification.partition(":")
        module = import_user_module(module_name)
        self._name = specification
        self._implementation = _create_implementation(module, object_name, specification)
        sample_chains = example_chains(1)
        (sample,) = self._call_method("encode", sample_chains, Encoding)
        with wrap_errors(specification):
            self.codebooks = self._read_codebooks(sample.levels)
            codebook_size = self._read_codebook_size()
        self._vector_shape = sample.vectors.shape[1:] if sample.vectors is not None and len(sample) else None
        self.info = TokenizerInfo(
            name=specification,
            label=specification,
            # Without an `id` member nothing reveals a change of weights, so no earlier output may be reused.
            id=secrets.token_hex(8),
            id_is_stable=False,
            producer_id=compute_fallback_id(specification, sample, codebook_size),
            codebook_size=codebook_size,
            levels=sample.levels,
            decodes=self._has_method("decode"),
            has_latents=self._has_method("latents"),
            is_plugin=True,
        )
        sample = self._validate_encoding(sample, sample_chains[0])
        declared_id = getattr(self._implementation, "id", None)
        if declared_id is not None:
            stable_id = self._compute_id(str(declared_id), module, sample)
            self.info = replace(self.info, id=stable_id, id_is_stable=True, producer_id=None)

    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        encodings = self._call_method("encode", chains, Encoding)
        return [self._validate_encoding(encoding, chain) for encoding, chain in zip(encodings, chains, strict=True)]

    def decode_batch(self, encodings: list[Encoding]) -> list[NDArray[np.float32]]:
        if not self.info.decodes:
            return super().decode_batch(encodings)
        chains = self._call_method("decode", [self._restore_vectors(encoding) for encoding in encodings], Chain)
        if list(map(len, chains)) != list(map(len, encodings)):
            raise InputError(f"{self._name}: decode must return one residue for each token")
        return [chain.coords.copy() for chain in chains]

    def compute_latents(self, chains: list[Chain]) -> list[NDArray[np.float32]]:
        results = self._call_method("latents", chains, object)
        chain_latents = [convert_to_array(result).astype(np.float32) for result in results]
        for latents, chain in zip(chain_latents, chains, strict=True):
            if latents.ndim != 2 or len(latents) != len(chain) or not np.isfinite(latents).all():
                raise InputError(
                    f"{self._name}: the latents of {chain.label} must be finite and of shape [{len(chain)}, width]; "
                    f"the shape is {latents.shape}"
                )
        return chain_latents

    def _call_method(self, method_name: str, items: Sequence[Any], expected_type: type) -> list[Any]:
        method = getattr(self._implementation, method_name)
        with wrap_errors(f"{self._name}.{method_name}"):
            returned = method([deepcopy(item) for item in items])
            results = list(returned) if isinstance(returned, Iterable) else [None]
        if len(results) != len(items) or not all(isinstance(result, expected_type) for result in results):
            description = "array" if expected_type is object else f"aminoaseed.{expected_type.__name__}"
            raise InputError(f"{self._name}: {method_name} must return a list with one {description} for each input")
        return results

    def _validate_encoding(self, encoding: Encoding, chain: Chain) -> Encoding:
        with wrap_errors(self._name):
            encoding = adopt_encoding(encoding, chain, self)
            if encoding.vectors is not None and self._vector_shape not in (None, encoding.vectors.shape[1:]):
                raise InputError(
                    f"each vector of {chain.label} has shape {encoding.vectors.shape[1:]}, "
                    f"but those of another chain have shape {self._vector_shape}"
                )
        return encoding

    def _restore_vectors(self, encoding: Encoding) -> Encoding:
        """Validate the tokens of `encoding`, and add the vectors that token files and bare ids omit."""
        if encoding.tokens is None or self.info.codebook_size is None:
            return encoding
        if self.info.id_is_stable:
            check_tokenizer_id(encoding, self.info)
        check_tokens(encoding, self.info)
        if self.codebooks is None or encoding.vectors is not None:
            return encoding
        return replace(encoding, vectors=self.look_up_vectors(encoding.tokens))

    def _has_method(self, name: str) -> bool:
        if isinstance(self._implementation, Tokenizer):
            info = self._implementation.info
            return {"decode": info.decodes, "latents": info.has_latents}[name]
        return callable(getattr(self._implementation, name, None))

    def _read_codebooks(self, levels: int) -> NDArray[np.float32] | None:
        member_names = ("codebooks", "codebook") if levels > 1 else ("codebook", "codebooks")
        for member_name in member_names:
            values = getattr(self._implementation, member_name, None)
            if values is not None:
                return convert_to_codebooks(values, levels)
        return None

    def _read_codebook_size(self) -> int | None:
        if self.codebooks is not None:
            return int(self.codebooks.shape[1])
        declared_size = getattr(self._implementation, "codes", None)
        if declared_size is None:
            return None
        with wrap_errors("codes", "it must be an integer", TypeError):
            return operator.index(declared_size)

    def _compute_id(self, declared_id: str, module: ModuleType, sample: Encoding) -> str:
        """Hash the source and a sample output too, in case `declared_id` is not updated with the weights."""
        codebooks = self.codebook if self.info.levels == 1 else self.codebooks
        arrays = [None if array is None else array.tolist() for array in (sample.tokens, sample.vectors, codebooks)]
        source_hash = module.__file__ and hash_file(Path(module.__file__))
        return hash_json([self._name, declared_id, source_hash, arrays])


def _create_implementation(module: ModuleType, object_name: str, specification: str) -> Any:
    if not hasattr(module, object_name):
        public_names = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"{module.__name__} has no {object_name}. {format_suggestion(object_name, public_names)}")
    implementation = getattr(module, object_name)
    is_factory = isinstance(implementation, type) or (
        callable(implementation) and not hasattr(implementation, "encode")
    )
    if is_factory:
        with wrap_errors(
            specification, "it must be a tokenizer, or return one when called without arguments", TypeError
        ):
            inspect.signature(implementation).bind()
        implementation = implementation()
    if not callable(getattr(implementation, "encode", None)):
        raise InputError(f"{specification} needs a method encode(chains) that returns a list of aminoaseed.Encoding")
    return implementation
