"""The control that measures the score of a tokenizer without information."""

import numpy as np
from numpy.typing import ArrayLike

from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import LoadOptions
from aminoaseed.tokenizers.baselines.alphabet import AlphabetTokenizer


class ConstantTokenizer(AlphabetTokenizer):
    """Assign the same state to every residue."""

    def __init__(self, options: LoadOptions) -> None:
        super().__init__(options.name, [[1.0]])

    def assign_states(self, chain: Chain) -> ArrayLike:
        return np.zeros(len(chain))
