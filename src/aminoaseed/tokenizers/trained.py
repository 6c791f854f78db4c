"""A trained autoencoder as a tokenizer."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from aminoaseed.models.acceleration.compilation import enable_compilation
from aminoaseed.models.batch import pack_chains
from aminoaseed.models.checkpoints.export import SavedAutoencoder, write_export
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import LoadOptions, Tokenizer, TokenizerInfo
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.geometry import GeometryTokenizer
from aminoaseed.tokenizers.module import TokenizerModule, sum_table_rows
from aminoaseed.tokenizers.validation import check_tokenizer_id, check_tokens
from aminoaseed.tokenizers.weights import EXPORT_FILES
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.devices import resolve_device
from aminoaseed.utils.errors import InputError

MAX_DECODED_RESIDUES = 40_000
"""The limit for one chain, slightly above the length of titin. Decoding time may be quadratic in the length."""
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
_CPU_RESIDUE_BATCH_SIZE = 4096
_GPU_RESIDUE_BATCH_SIZE = 32_768


class TrainedTokenizer(Tokenizer):
    """Encode and decode with a trained autoencoder and, if it has one, its geometry codec.

    Args:
        saved: The network and its identity. The tokenizer takes ownership of the network.
        options: The name, levels, device and precision.
    """

    codebooks: NDArray[np.float32]
    codec: GeometryTokenizer | None = None

    def __init__(self, saved: SavedAutoencoder, options: LoadOptions) -> None:
        autoencoder = saved.network
        levels = options.levels
        if options.precision not in _DTYPES:
            raise InputError(f"precision must be {' or '.join(_DTYPES)}, not {options.precision!r}")
        if not isinstance(levels, int) or not 1 <= levels <= autoencoder.quantizer.levels:
            raise InputError(f"levels cannot be {levels!r}: {options.name} has {autoencoder.quantizer.levels}")
        if autoencoder.geometry_codebook is not None:
            geometry_codebook = autoencoder.geometry_codebook.view(torch.float16).numpy()
            self.codec = GeometryTokenizer(geometry_codebook, f"{options.name}:geometry", f"{options.label}:geometry")
        self._encodes_geometry = options.geometry and self.codec is not None

        self._weights_path = options.weights_path
        self._compiles = options.compile
        self.device = resolve_device(options.device)
        self._batch_size = _CPU_RESIDUE_BATCH_SIZE if self.device.type == "cpu" else _GPU_RESIDUE_BATCH_SIZE
        self.residue_batch_size = 4 * self._batch_size
        self._module = TokenizerModule(autoencoder.to(self.device), levels, _DTYPES[options.precision])
        self._public_module: TokenizerModule | None = None
        self.codebooks = self._module.vector_tables.cpu().numpy().copy()
        self._learned_codebook = self._module.codebooks[0].cpu().numpy().copy()
        suffix = "" if levels == 1 else f":levels={levels}"
        self.info = TokenizerInfo(
            name=options.name + suffix,
            label=options.label + suffix,
            id=saved.fingerprint if levels == 1 else f"{saved.fingerprint}-{levels}",
            codebook_size=len(self._learned_codebook),
            levels=levels,
            decodes=autoencoder.decodes_tokens,
            has_latents=True,
            validation=saved.validation,
        )

    @property
    def learned_codebook(self) -> NDArray[np.float32]:
        return self._learned_codebook

    @property
    def module(self) -> TokenizerModule:
        """The tokenizer as an `nn.Module`. It is a copy, so moving or changing it does not affect `encode`."""
        if self._public_module is None:
            self._public_module = deepcopy(self._module)
        return self._public_module

    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        streams: list[dict[str, Any]] = [{}] * len(chains)
        if self.codec is None or not self._encodes_geometry:
            chain_fields = self._compute_tokens(chains)
        elif self.device.type == "cpu":
            chain_fields = self._compute_tokens(chains)
            streams = self.codec.encode_streams(chains)
        else:
            # The codec runs on the CPU without the GIL, concurrently with the network on the accelerator.
            with ThreadPoolExecutor(1) as executor:
                pending_streams = executor.submit(self.codec.encode_streams, chains)
                chain_fields = self._compute_tokens(chains)
                streams = pending_streams.result()
        return [
            self.create_encoding(chain, **fields, **stream)
            for chain, fields, stream in zip(chains, chain_fields, streams, strict=True)
        ]

    def compute_latents(self, chains: list[Chain]) -> list[NDArray[np.float32]]:
        chain_latents = []
        for batch_chains, latents in self._iterate_latents(chains):
            chain_latents += _split_by_chain(latents, batch_chains)
        return chain_latents

    def decode_batch(self, encodings: list[Encoding]) -> list[NDArray[np.float32]]:
        """Decode `geometry` if every one of `encodings` has it, and otherwise `tokens`."""
        if self.codec and all(encoding.geometry is not None for encoding in encodings):
            return [self.codec.decode_stream(encoding, self.info) for encoding in encodings]
        if self.codec and not self.info.decodes:
            raise InputError(
                f"{self.info.name} cannot decode `tokens`, which describe a residue's environment and not its "
                "position. Decoding needs `geometry`, which `encode` writes unless --no-geometry is set. "
                f"For bare geometry ids, use the tokenizer {self.codec.info.name}."
            )
        if not self.info.decodes:
            return super().decode_batch(encodings)
        backbones = []
        for batch in batch_by_size(encodings, self._batch_size):
            tokens = np.concatenate([self._validate_tokens(encoding) for encoding in batch])
            with torch.no_grad():
                coords = self._module.decode_tokens(torch.from_numpy(tokens).to(self.device), tuple(map(len, batch)))
            backbones += _split_by_chain(coords, batch)
        return backbones

    def with_paper_protocol(self) -> Tokenizer:
        """Return a variant whose vectors are the raw codebook C instead of Linear(C).

        A tokenizer with several levels, or whose vectors are not its codes, has no counterpart in the paper.
        """
        raw_codebook = self._module.autoencoder.quantizer.get_raw_codebook().detach().float()
        is_single_codebook = self.info.levels == 1 and self._module.vectors_are_codes
        if not is_single_codebook or torch.equal(raw_codebook, self._module.codebooks[0]):
            return self
        variant = self._create_paper_variant()
        variant._module.replace_vector_tables(raw_codebook[None])
        variant.codebooks = variant._module.vector_tables.cpu().numpy()
        variant._learned_codebook = variant.codebooks[0]
        return variant

    def check_training_tokens(self, chains: list[Chain]) -> None:
        batch = pack_chains(chains).to(self.device)
        with torch.no_grad():
            self._module.autoencoder.quantize(self._module.compute_latents(batch), batch.layout)

    def write_weights(self, output_directory: Path) -> None:
        autoencoder = self._module.autoencoder
        if not autoencoder.has_decoder:
            raise InputError(f"{self.info.name} cannot be exported, because it has only an encoder")
        if not self._weights_path.is_dir():
            write_export(output_directory, autoencoder, 0, self.info.validation)
            return
        output_directory.mkdir(parents=True)
        for name in EXPORT_FILES:
            if (self._weights_path / name).exists():
                shutil.copyfile(self._weights_path / name, output_directory / name)

    def _create_paper_variant(self) -> Self:
        variant = copy(self)
        variant.info = replace(self.info, id=f"{self.info.id}-paper")
        autoencoder = self._module.autoencoder
        # The memo makes both modules share the network.
        variant._module = deepcopy(self._module, {id(autoencoder): autoencoder})
        variant._public_module = None
        return variant

    def _compute_tokens(self, chains: list[Chain]) -> list[dict[str, Any]]:
        """Return the fields `tokens` and `vectors` of `Encoding` for each of `chains`."""
        chain_fields = []
        for batch_chains, latents in self._iterate_latents(chains):
            tokens = self._module.assign_tokens(latents).cpu()
            # One multithreaded lookup for the batch keeps up with a GPU, and NumPy's for each chain does not.
            vectors = sum_table_rows(torch.from_numpy(self.codebooks), tokens)
            split_tokens = _split_by_chain(tokens.squeeze(1), batch_chains)
            split_vectors = _split_by_chain(vectors, batch_chains)
            for chain_tokens, chain_vectors in zip(split_tokens, split_vectors, strict=True):
                chain_fields.append({"tokens": chain_tokens, "vectors": chain_vectors})
        return chain_fields

    def _iterate_latents(self, chains: list[Chain]) -> Iterator[tuple[list[Chain], Tensor]]:
        for batch_chains in batch_by_size(chains, self._batch_size):
            with torch.no_grad(), enable_compilation(self._compiles):
                latents = self._module.compute_latents(pack_chains(batch_chains).to(self.device))
            if not latents.sum().isfinite():
                labels = ", ".join(chain.label for chain in batch_chains)
                raise InputError(f"{self.info.name} returned latents that are not finite for {labels}")
            yield batch_chains, latents

    def _validate_tokens(self, encoding: Encoding) -> NDArray[np.int64]:
        """Return the tokens of `encoding` as `[L, levels]`."""
        check_tokenizer_id(encoding, self.info)
        check_tokens(encoding, self.info)
        if len(encoding) > MAX_DECODED_RESIDUES:
            raise InputError(f"{encoding.label} has {len(encoding):,} tokens; the limit is {MAX_DECODED_RESIDUES:,}")
        return np.asarray(encoding.tokens).reshape(len(encoding), -1)


def _split_by_chain(packed: Tensor, chains: Sequence[Chain] | Sequence[Encoding]) -> list[NDArray[Any]]:
    end_offsets = np.cumsum([len(chain) for chain in chains])
    return np.split(packed.cpu().numpy(), end_offsets[:-1])
