"""Chains packed end to end, which is the input of every model."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from numpy.typing import NDArray
from torch import Tensor

from aminoaseed.models.layout import ChainLayout, build_layout, copy_to_device
from aminoaseed.structures.chain import Chain

AMINO_ACID_CLASSES = 33
"""The size of ESM's vocabulary, which the paper's inverse-folding head predicts. Amino acids are ids 4 to 28."""
_ALPHABET = "LAGVSERTIDPKQNFYMHWCXBUZO"
_BYTE_TO_ID = np.full(256, 4 + _ALPHABET.index("X"))
_BYTE_TO_ID[list(_ALPHABET.encode())] = 4 + np.arange(len(_ALPHABET))

_MIN_RESIDUE_BUCKET_SIZE = 128
_MIN_TILE_BUCKET_SIZE = 256
_MIN_MAX_LENGTH = 512


class Batch(NamedTuple):
    """Hold chains that are packed end to end along the first axis.

    Attributes:
        coords: N, CA, C and O in Å.
        residue_numbers: The author's number of each residue.
        amino_acids: Ids from `encode_amino_acids`.
        layout: The chain, position and validity of each row.
        dataset_indices: The index of each chain in its dataset.
        labels: A label for each residue, NaN where there is none.
        extras: Further tensors that a dataset gives to its components. They are moved but never padded.
    """

    coords: Float[Tensor, "residues 4 3"]
    residue_numbers: Int[Tensor, " residues"]
    amino_acids: Int[Tensor, " residues"]
    layout: ChainLayout
    dataset_indices: tuple[int, ...] = ()
    labels: Float[Tensor, " residues"] | None = None
    extras: Mapping[str, Tensor] | None = None

    @property
    def backbone(self) -> Float[Tensor, "residues 3 3"]:
        """Return the coordinates of N, CA and C."""
        return self.coords[:, :3]

    @property
    def lengths(self) -> tuple[int, ...]:
        """Return the residue count of each chain."""
        return self.layout.lengths

    @property
    def residue_count(self) -> int:
        """Return the number of rows."""
        return len(self.coords)

    def map_tensors(self, function: Callable[[Tensor], Tensor]) -> Batch:
        """Return a batch with `function` applied to each tensor."""
        return self._replace(
            coords=function(self.coords),
            residue_numbers=function(self.residue_numbers),
            amino_acids=function(self.amino_acids),
            layout=self.layout.map_tensors(function),
            labels=None if self.labels is None else function(self.labels),
            extras=self.extras and {name: function(tensor) for name, tensor in self.extras.items()},
        )

    def list_tensors(self) -> list[Tensor]:
        """Return all tensors of the batch in a fixed order."""
        tensors = []

        def collect_tensor(tensor: Tensor) -> Tensor:
            tensors.append(tensor)
            return tensor

        self.map_tensors(collect_tensor)
        return tensors

    def to(self, device: torch.device | str) -> Batch:
        """Copy the batch to `device`, without waiting for a CUDA device's queued work."""
        return self.map_tensors(lambda tensor: copy_to_device(tensor, device))


def encode_amino_acids(sequence: str) -> NDArray[np.int64]:
    """Return the id of each one-letter code in `sequence`. An unknown letter gets the id of X."""
    return _BYTE_TO_ID[np.frombuffer(sequence.encode(), dtype=np.uint8)]


def build_batch(
    coords: NDArray[np.float32],
    residue_numbers: NDArray[np.int64],
    amino_acids: NDArray[np.int64],
    lengths: Sequence[int],
) -> Batch:
    """Build a batch on the CPU from arrays that are already concatenated.

    Args:
        coords: `[residue_count, 4, 3]` coordinates of N, CA, C and O.
        residue_numbers: `[residue_count]` author numbers.
        amino_acids: `[residue_count]` ids from `encode_amino_acids`.
        lengths: The residue count of each chain.

    Returns:
        A batch without padding.
    """
    return Batch(
        coords=torch.as_tensor(coords, dtype=torch.float32),
        residue_numbers=torch.as_tensor(residue_numbers, dtype=torch.int64),
        amino_acids=torch.as_tensor(amino_acids, dtype=torch.int64),
        layout=build_layout(lengths),
    )


def pack_chains(chains: Sequence[Chain]) -> Batch:
    """Concatenate `chains` into a batch on the CPU, without padding."""
    coords = np.concatenate([np.empty((0, 4, 3), np.float32), *(chain.coords for chain in chains)])
    residue_numbers = np.concatenate([np.empty(0, np.int64), *(chain.residue_numbers for chain in chains)])
    amino_acids = encode_amino_acids("".join(chain.sequence for chain in chains))
    return build_batch(coords, residue_numbers, amino_acids, [len(chain) for chain in chains])


def pad_batch(batch: Batch) -> Batch:
    """Append padding chains, so that batches with equally many chains have few distinct shapes.

    Args:
        batch: A non-empty batch without padding.

    Returns:
        A batch whose row count, `max_length` and `tile_count` are rounded up to a bucket. The padding chains repeat
        the first rows, so that every feature of them is finite.
    """
    residue_count = batch.residue_count
    max_length = max(_MIN_MAX_LENGTH, 1 << (batch.layout.max_length - 1).bit_length())
    bucket_size = _compute_bucket_size(residue_count, 16, _MIN_RESIDUE_BUCKET_SIZE)
    padding_chain_count = bucket_size // max_length + 1
    padded_count = _round_up(residue_count + padding_chain_count, bucket_size)
    padding_chains = np.array_split(np.arange(padded_count - residue_count), padding_chain_count)

    layout = build_layout(batch.lengths, [len(chain) for chain in padding_chains])
    tile_bucket_size = _compute_bucket_size(layout.tile_count, 8, _MIN_TILE_BUCKET_SIZE)
    layout = layout._replace(max_length=max_length, tile_count=_round_up(layout.tile_count, tile_bucket_size))
    device = batch.coords.device
    rows = torch.arange(padded_count, device=device) % residue_count
    return batch._replace(
        coords=batch.coords[rows],
        residue_numbers=batch.residue_numbers[rows],
        amino_acids=batch.amino_acids[rows],
        layout=layout.to(device),
        labels=None if batch.labels is None else batch.labels[rows],
    )


def _compute_bucket_size(count: int, buckets_per_octave: int, min_size: int) -> int:
    octave_start = 1 << (count.bit_length() - 1)
    return max(min_size, octave_start // buckets_per_octave)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
