"""The tokens of one chain, with the metadata that a token file stores beside them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.anchors import restore_pose
from aminoaseed.utils.errors import InputError

_CHAIN_FIELDS = ("name", "chain_id", "model", "residue_numbers", "insertion_codes", "residue_names")
_PER_RESIDUE_FIELDS = (
    "vectors",
    "geometry",
    "sequence",
    "residue_numbers",
    "insertion_codes",
    "residue_names",
    "plddt",
    "low_confidence",
)


@dataclass(frozen=True, eq=False)
class Encoding:
    """Hold the tokens of one chain of `L` residues. `Encoding(tokens=ids)` is enough to decode.

    Args:
        tokens: `[L]` ids, or `[L, levels]` for a tokenizer with several levels.
        vectors: `[L, vector_dim]` code vectors, or the output of a continuous tokenizer.
        geometry: `[L]` ids of the geometry codec.
        jumps: `[jump_count, 7]` escape codes of the geometry codec.
        name: The name of the structure.
        chain_id: The author's chain id.
        sequence: The amino acids, as `L` letters.
        residue_numbers: `[L]` author residue numbers.
        insertion_codes: `[L]` insertion codes.
        residue_names: `[L]` residue names.
        tokenizer_id: The `info.id` of the tokenizer, or None if that id is not stable.
        geometry_rmsd: The RMSD in Å of the backbone that `geometry` and `jumps` decode to.
        geometry_codebook: The `[codebook_size, 6]` table that `geometry` indexes.
        anchors: `[anchor_count, 3]` input coordinates, onto which the decoded chain is superimposed.
        model: The number of the model or trajectory frame.
        source: The path of the structure file.
        tokenizer_name: The `info.name` of the tokenizer.
        codebook_size: The number of ids on each level.
        letters: The letter of each id, for a tokenizer that has letters.
        plddt: `[L]` confidence values from 0 to 100.
        low_confidence: `[L]` mask of the residues whose pLDDT is below a threshold.
    """

    tokens: NDArray[np.int64] | None = None
    vectors: NDArray[np.float32] | None = None
    geometry: NDArray[np.int64] | None = None
    jumps: NDArray[np.int64] | None = None
    name: str = ""
    chain_id: str = "A"
    sequence: str | None = None
    residue_numbers: NDArray[np.int64] | None = None
    insertion_codes: NDArray[np.str_] | None = None
    residue_names: NDArray[np.str_] | None = None
    tokenizer_id: str | None = None
    geometry_rmsd: float | None = None
    geometry_codebook: NDArray[np.float16] | None = field(default=None, repr=False)
    anchors: NDArray[np.float32] | None = field(default=None, repr=False)
    model: int = 1
    source: str = ""
    tokenizer_name: str | None = None
    codebook_size: int | None = None
    letters: str | None = None
    plddt: NDArray[np.float64] | None = None
    low_confidence: NDArray[np.bool_] | None = None

    def __post_init__(self) -> None:
        for name in ("tokens", "geometry", "jumps"):
            values = getattr(self, name)
            if values is not None:
                object.__setattr__(self, name, _convert_to_integers(values, name))
        if self.vectors is not None:
            object.__setattr__(self, "vectors", convert_to_array(self.vectors).astype(np.float32, copy=False))
        residue_count = len(self)
        for name in _PER_RESIDUE_FIELDS:
            values = getattr(self, name)
            if values is not None and len(values) != residue_count:
                raise InputError(f"{name} has {len(values)} entries for {residue_count} residues")

    def __len__(self) -> int:
        for values in (self.tokens, self.vectors, self.geometry):
            if values is not None:
                return len(values)
        return 0

    @property
    def label(self) -> str:
        """The name and chain id, for messages."""
        if not self.name:
            return "the encoding"
        return f"{self.name}_{self.chain_id}" if self.chain_id else self.name

    @property
    def levels(self) -> int:
        """The number of tokens for each residue."""
        return self.tokens.shape[1] if self.tokens is not None and self.tokens.ndim == 2 else 1

    @classmethod
    def from_chain(cls, chain: Chain, **fields: Any) -> Encoding:
        """Create an encoding with the identity and residues of `chain`, and the other `fields` as provided."""
        chain_fields = {name: getattr(chain, name) for name in _CHAIN_FIELDS}
        source = str(chain.source_path or "")
        return cls(sequence=chain.sequence, source=source, **chain_fields, **fields)

    def create_chain(self, coords: NDArray[np.float32]) -> Chain:
        """Create the chain of these residues from decoded `[L, 4, 3]` `coords`, superimposed on `anchors` if present.

        Bare ids give unknown residues that are numbered from 1.
        """
        if self.anchors is not None:
            coords = restore_pose(coords, self.anchors)
        chain_fields = {name: getattr(self, name) for name in _CHAIN_FIELDS}
        return Chain(self.sequence or "X" * len(self), coords, **chain_fields, check_geometry=False)


def convert_to_array(values: Any) -> NDArray[Any]:
    """Convert `values` to a NumPy array. They may be a tensor on any device, also in bf16 or with a gradient."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        values = tensor.float().numpy() if tensor.is_floating_point() else tensor.numpy()
    return np.asarray(values)


def _convert_to_integers(values: Any, name: str) -> NDArray[np.int64]:
    message = f"{name} must be a list of integers, or a list of such lists of equal length"
    try:
        array = convert_to_array(values)
    except ValueError:
        raise InputError(message) from None
    if array.ndim not in (1, 2) or (array.size and array.dtype.kind not in "iu"):
        raise InputError(message)
    return array.astype(np.int64, copy=False)
