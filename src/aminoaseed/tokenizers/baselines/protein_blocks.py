"""The Protein Blocks alphabet (de Brevern et al., 2000), as biotite assigns it."""

from importlib.metadata import version
from typing import Any

import numpy as np
from biotite.structure import AtomArray
from biotite.structure.alphabet import pb
from numpy.typing import ArrayLike

from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import LoadOptions
from aminoaseed.tokenizers.baselines.alphabet import AlphabetTokenizer


class ProteinBlocksTokenizer(AlphabetTokenizer):
    """Assign one of 16 blocks, whose vector holds the sines and cosines of its 8 angles, or a 17th at chain ends."""

    def __init__(self, options: LoadOptions) -> None:
        angles = np.deg2rad(pb.PB_ANGLES)
        block_vectors = np.hstack([np.sin(angles), np.cos(angles)])
        # The 17th vector has the norm of the others and is orthogonal to them.
        codebook = np.pad(block_vectors, ((0, 1), (0, 1)))
        codebook[-1, -1] = np.sqrt(angles.shape[1])
        letters = "".join(pb.ProteinBlocksSequence.alphabet.get_symbols())
        super().__init__(options.name, codebook, letters, version("biotite"))

    def assign_states(self, chain: Chain) -> ArrayLike:
        atoms: AtomArray[Any] = AtomArray(3 * len(chain))
        atoms.coord = chain.coords[:, :3].reshape(-1, 3)
        atoms.res_id = np.repeat(np.arange(len(chain)), 3)
        atoms.atom_name = np.tile(["N", "CA", "C"], len(chain))
        atoms.res_name[:] = "GLY"
        sequences, _ = pb.to_protein_blocks(atoms)
        return np.asarray(sequences[0].code)
