"""The control that measures what the residue type alone predicts."""

import numpy as np
from numpy.typing import ArrayLike

from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import LoadOptions
from aminoaseed.tokenizers.baselines.alphabet import AlphabetTokenizer

_LETTERS = "ACDEFGHIKLMNPQRSTVWYX"


class AminoAcidTokenizer(AlphabetTokenizer):
    """Assign the amino acid, with a one-hot vector. Nonstandard amino acids get the last state, X."""

    def __init__(self, options: LoadOptions) -> None:
        super().__init__(options.name, np.eye(len(_LETTERS)), _LETTERS)

    def assign_states(self, chain: Chain) -> ArrayLike:
        return [_LETTERS.index(letter if letter in _LETTERS else "X") for letter in chain.sequence]
