"""The control that measures what the position in the chain alone predicts."""

import numpy as np
from numpy.typing import ArrayLike

from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import LoadOptions
from aminoaseed.tokenizers.baselines.alphabet import AlphabetTokenizer

_POSITION_COUNT = 700
_FREQUENCY_COUNT = 16


class PositionTokenizer(AlphabetTokenizer):
    """Assign the residue's index, at most 699, with a sinusoidal vector."""

    def __init__(self, options: LoadOptions) -> None:
        frequencies = np.geomspace(1, 1 / _POSITION_COUNT, _FREQUENCY_COUNT)
        angles = np.arange(_POSITION_COUNT)[:, None] * frequencies
        super().__init__(options.name, np.hstack([np.sin(angles), np.cos(angles)]))

    def assign_states(self, chain: Chain) -> ArrayLike:
        return np.arange(len(chain)).clip(max=_POSITION_COUNT - 1)
