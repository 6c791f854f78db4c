"""The base class of the baselines that assign a fixed alphabet."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import Tokenizer, TokenizerInfo
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.utils.files import hash_json


class AlphabetTokenizer(Tokenizer):
    """Assign each residue a state of a fixed alphabet. A subclass defines `assign_states`.

    Args:
        name: The name in the registry.
        codebook: The `[codebook_size, vector_dim]` vector of each state.
        letters: The letter of each state, if the alphabet has letters.
        version: Text that changes whenever the assignment may change.
    """

    def __init__(self, name: str, codebook: ArrayLike, letters: str | None = None, version: str = "") -> None:
        self.codebooks = np.asarray(codebook, dtype=np.float32)[None]
        self.info = TokenizerInfo(
            name=name, label=name, id=hash_json([name, version]), codebook_size=self.codebooks.shape[1], letters=letters
        )

    @abstractmethod
    def assign_states(self, chain: Chain) -> ArrayLike:
        """Return the `[L]` states of `chain`."""

    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        return [self.create_encoding(chain, np.asarray(self.assign_states(chain), dtype=np.int64)) for chain in chains]
