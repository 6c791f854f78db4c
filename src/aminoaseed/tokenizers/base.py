"""The base class of all tokenizers, and the capabilities that each declares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.conversion import convert_to_chains
from aminoaseed.tokenizers.anchors import select_anchors
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.utils.errors import InputError

if TYPE_CHECKING:
    import torch

    from aminoaseed.tokenizers.module import TokenizerModule


@dataclass(frozen=True)
class LoadOptions:
    """Hold the arguments of `load_tokenizer` for a tokenizer's constructor.

    Args:
        name: The source as the user typed it, without `:levels=N` or `:geometry`.
        label: A short name for tables.
        weights_path: The file or directory of the weights, if the tokenizer has any.
        levels: The number of tokens for each residue.
        geometry: Whether to encode the geometry stream, if the tokenizer has a codec.
        device: The torch device, or None for the fastest available.
        precision: "fp32" or "bf16".
        compile: Whether to run the encoder through `torch.compile`.
    """

    name: str
    label: str
    weights_path: Path = Path()
    levels: int = 1
    geometry: bool = True
    device: "str | torch.device | None" = None
    precision: str = "fp32"
    compile: bool = False


@dataclass(frozen=True, kw_only=True)
class TokenizerInfo:
    """Declare the identity and capabilities of a tokenizer.

    Args:
        name: The argument of `load_tokenizer` that opens it. A relative path stays relative.
        label: A short name for tables.
        id: A digest that changes whenever the output does.
        id_is_stable: False if nothing reveals a change of weights. Then `id` is random and no output may be cached.
        producer_id: For a token file or a plug-in without a stable id, the identity of the model behind its tokens.
        codebook_size: The number of ids on each level, or None for a continuous tokenizer.
        levels: The number of tokens for each residue.
        letters: The letter of each id, for FASTA output.
        decodes: Whether `decode` accepts `tokens`, or `vectors` for a continuous tokenizer.
        has_latents: Whether `latents` is available.
        is_codec: Whether its tokens are the ids of a geometry codec.
        is_plugin: Whether it runs the user's code.
        reads_structures: False for a token file, which finds chains by name.
        validation: Metrics that training measured on validation chains.
    """

    name: str
    label: str
    id: str
    id_is_stable: bool = True
    producer_id: str | None = None
    codebook_size: int | None = None
    levels: int = 1
    letters: str | None = None
    decodes: bool = False
    has_latents: bool = False
    is_codec: bool = False
    is_plugin: bool = False
    reads_structures: bool = True
    validation: dict[str, float] = field(default_factory=dict)

    @property
    def model_id(self) -> str:
        """The identity that a saved probe checks. Token files that one model wrote have the same."""
        return self.producer_id or self.id


class Tokenizer(ABC):
    """Turn chains into encodings and, if `info.decodes` or `codec` is set, encodings into chains.

    A subclass sets `info` and defines `encode_batch`. It overrides `decode_batch` if it declares `decodes`, and
    `compute_latents` if it declares `has_latents`.

    Attributes:
        info: The identity and capabilities.
        codebooks: `[levels, codebook_size, vector_dim]`. A residue's vector is the sum of one row from each level.
        codec: The tokenizer of the `geometry` stream, if there is one.
        residue_batch_size: The number of residues for each call of `encode` or `decode` in a job on many files.
    """

    info: TokenizerInfo
    codebooks: NDArray[np.float32] | None = None
    codec: Tokenizer | None = None
    residue_batch_size = 4096

    @property
    def codebook(self) -> NDArray[np.float32] | None:
        """The `[codebook_size, vector_dim]` vectors of the first level."""
        return None if self.codebooks is None else self.codebooks[0]

    @property
    def learned_codebook(self) -> NDArray[np.float32] | None:
        """The `[codebook_size, code_dim]` codes of the first level, without features that are derived from them."""
        return self.codebook

    @property
    def module(self) -> TokenizerModule:
        """The tokenizer as an `nn.Module` on padded batches. Only trained autoencoders have one."""
        raise InputError(f"{self.info.name} has no module, because it is not a trained autoencoder")

    def encode(self, chains: Iterable[Chain]) -> list[Encoding]:
        """Encode each chain independently of the others.

        Args:
            chains: Chains or biotite atom arrays, or a single one of these.

        Returns:
            One encoding for each chain, in order. An atom array gives one for each of its protein chains.
        """
        return self.encode_batch(convert_to_chains(chains))

    def decode(self, encodings: Encoding | Iterable[Encoding]) -> list[Chain]:
        """Decode `encodings`, and return one chain for each. Those with `anchors` return to their input positions."""
        batch = [encodings] if isinstance(encodings, Encoding) else list(encodings)
        if not all(isinstance(encoding, Encoding) for encoding in batch):
            raise TypeError("decode takes a list of aminoaseed.Encoding; for bare ids, pass [Encoding(tokens=ids)]")
        backbones = self.decode_batch(batch)
        return [encoding.create_chain(coords) for encoding, coords in zip(batch, backbones, strict=True)]

    def latents(self, chains: Iterable[Chain]) -> list[NDArray[np.float32]]:
        """Return the `[L, code_dim]` encoder output before quantization for each of `chains`."""
        if not self.info.has_latents:
            raise InputError(f"{self.info.name} has no latents")
        return self.compute_latents(convert_to_chains(chains))

    @abstractmethod
    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        """Return one encoding for each of `chains`, built with `create_encoding`."""

    def decode_batch(self, encodings: list[Encoding]) -> list[NDArray[np.float32]]:
        """Return the `[L, 4, 3]` coordinates of N, CA, C and O for each of `encodings`, in any frame."""
        raise InputError(f"{self.info.name} has no decoder")

    def compute_latents(self, chains: list[Chain]) -> list[NDArray[np.float32]]:
        """Return the `[L, code_dim]` latents for each of `chains`."""
        raise NotImplementedError(f"{type(self).__name__} declares has_latents and must define compute_latents")

    def with_paper_protocol(self) -> Tokenizer:
        """Return this tokenizer with the inputs and vectors that StructTokenBench used, or itself if none differ."""
        return self

    def create_encoding(self, chain: Chain, tokens: NDArray[np.int64] | None = None, **fields: Any) -> Encoding:
        """Create the encoding of `chain` from `tokens` and other `fields`, with this tokenizer's vectors and id."""
        if tokens is not None and self.codebooks is not None and "vectors" not in fields:
            fields["vectors"] = self.look_up_vectors(tokens)
        if self.info.decodes or "geometry" in fields:
            fields["anchors"] = select_anchors(chain.coords)
        return Encoding.from_chain(
            chain,
            tokens=tokens,
            tokenizer_id=self.info.id if self.info.id_is_stable else None,
            tokenizer_name=self.info.name,
            codebook_size=self.info.codebook_size,
            letters=self.info.letters,
            **fields,
        )

    def create_bare_encoding(self, chain: Chain, values: NDArray[Any]) -> Encoding:
        """Create the input on which the decoder is scored, without the sequence, numbering or anchors.

        Args:
            chain: The chain that was encoded.
            values: Its tokens or, for a continuous tokenizer, its vectors. They may have been corrupted.
        """
        if self.info.codebook_size is None:
            return Encoding(vectors=values)
        vectors = None if self.codebooks is None else self.look_up_vectors(values)
        return Encoding(tokens=values, vectors=vectors)

    def look_up_vectors(self, tokens: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return the `[L, vector_dim]` vectors of `[L]` or `[L, levels]` `tokens`."""
        if self.codebooks is None:
            raise InputError(f"{self.info.name} has no codebook")
        tokens_by_level = tokens.reshape(len(tokens), len(self.codebooks)).T
        vectors: NDArray[np.float32] = self.codebooks[0][tokens_by_level[0]]
        for codebook, level_tokens in zip(self.codebooks[1:], tokens_by_level[1:], strict=True):
            vectors += codebook[level_tokens]
        return vectors

    def compute_bits_per_residue(self, encoding: Encoding) -> float | None:
        """Return the bits for each residue in the tokens of `encoding`, or None for a continuous tokenizer."""
        if self.info.codebook_size is None:
            return None
        return math.log2(self.info.codebook_size) * self.info.levels

    def describe_accuracy(self) -> str:
        """Return a sentence on the accuracy of the decoder."""
        if "rmsd" not in self.info.validation:
            return "The accuracy of this decoder on validation chains is not recorded."
        template = "On {chains:.0f} validation chains this decoder had a mean backbone RMSD of {rmsd:.2f} Å"
        return f"{template} and an lDDT of {{lddt:.2f}}.".format_map(self.info.validation)

    def check_training_tokens(self, chains: list[Chain]) -> None:  # noqa: B027
        """Raise an InputError if training would assign other tokens to `chains` than `encode` does."""

    def write_weights(self, output_directory: Path) -> None:
        """Write an export that `load_tokenizer` opens into `output_directory`."""
        raise InputError(f"{self.info.name} cannot be exported, because it is not a trained autoencoder")
