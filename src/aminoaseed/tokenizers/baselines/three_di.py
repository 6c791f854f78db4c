"""Foldseek's 3Di alphabet (van Kempen et al., 2024), as biotite assigns it."""

from importlib.metadata import version

import numpy as np
from biotite.structure.alphabet import I3DSequence
from biotite.structure.alphabet.encoder import Encoder
from numpy.typing import ArrayLike

from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import LoadOptions
from aminoaseed.tokenizers.baselines.alphabet import AlphabetTokenizer

_UNDEFINED_STATE = 2
_MIN_RESIDUE_COUNT = 3


class ThreeDiTokenizer(AlphabetTokenizer):
    """Assign one of 20 states, whose vector is its centroid of two values. Both ends of a chain get state 2."""

    def __init__(self, options: LoadOptions) -> None:
        self._encoder = Encoder()
        letters = "".join(I3DSequence.alphabet.get_symbols()).upper()
        # biotite has no public accessor for the centroids.
        super().__init__(options.name, self._encoder._CENTROIDS, letters, version("biotite"))

    def assign_states(self, chain: Chain) -> ArrayLike:
        if len(chain) < _MIN_RESIDUE_COUNT:
            return np.full(len(chain), _UNDEFINED_STATE)
        # biotite expands squared distances, whose float32 rounding depends on the distance from the origin.
        n, ca, c = chain.coords[:, :3].astype(np.float64).transpose(1, 0, 2)
        states = self._encoder.encode(ca, chain.cb.astype(np.float64), n, c)
        return np.asarray(states.filled())
