"""The positions of chains that are packed end to end along one axis."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, Shaped
from torch import Tensor

PAIR_TILE_SIZE = 16
"""Pair losses divide the residue pairs of each chain into square tiles with this many residues on a side."""


class ChainLayout(NamedTuple):
    """Describe which rows of a packed tensor belong to which chain.

    Padding consists of whole extra chains after the real ones. It therefore never reaches a real chain's output,
    and only losses and statistics need `mask`.

    Attributes:
        lengths: The residue count of each chain, on the host. Empty inside a CUDA graph.
        chain_index: The chain of each row.
        position: The index of each row within its chain.
        mask: False for the rows of padding chains.
        offsets: The first row of each chain, followed by the row count, as int32.
        max_length: An upper bound of the chain lengths.
        tile_count: An upper bound of the number of pair tiles in the real chains.
    """

    lengths: tuple[int, ...]
    chain_index: Int[Tensor, " residues"]
    position: Int[Tensor, " residues"]
    mask: Bool[Tensor, " residues"]
    offsets: Int[Tensor, " chains+1"]
    max_length: int
    tile_count: int

    @property
    def chain_count(self) -> int:
        """Return the number of chains, including padding chains."""
        return len(self.offsets) - 1

    @property
    def chain_lengths(self) -> Int[Tensor, " chains"]:
        """Return the residue count of each chain, on the device."""
        return self.offsets.diff().long()

    def map_tensors(self, function: Callable[[Tensor], Tensor]) -> ChainLayout:
        """Return a layout with `function` applied to each tensor."""
        return self._replace(
            chain_index=function(self.chain_index),
            position=function(self.position),
            mask=function(self.mask),
            offsets=function(self.offsets),
        )

    def to(self, device: torch.device | str) -> ChainLayout:
        """Copy the layout to `device`."""
        return self.map_tensors(lambda tensor: copy_to_device(tensor, device))

    def sum_by_chain(self, values: Float[Tensor, "residues *shape"]) -> Float[Tensor, "chains *shape"]:
        """Return the float32 sum of `values` over each chain. Index it with `chain_index` to broadcast it back."""
        values = values.to(torch.float64 if values.is_cpu else torch.float32)
        sums = values.new_zeros(self.chain_count, *values.shape[1:])
        return sums.index_add(0, self.chain_index, values).float()

    def average_by_chain(self, values: Float[Tensor, "residues *shape"]) -> Float[Tensor, "chains *shape"]:
        """Return the float32 mean of `values` over each chain."""
        return self.sum_by_chain(values) / _append_axes(self.chain_lengths, values)

    def has_offset(self, offset: int) -> Bool[Tensor, " residues"]:
        """Return whether the row `offset` rows further on belongs to the same chain."""
        return self.position.roll(-offset) - self.position == offset

    def shift_rows(self, values: Shaped[Tensor, "residues *shape"], offset: int) -> Shaped[Tensor, "residues *shape"]:
        """Return the row of `values` that is `offset` rows further on, or zeros beyond an end of the chain."""
        return values.roll(-offset, 0) * _append_axes(self.has_offset(offset), values)


def build_layout(lengths: Sequence[int], padding_lengths: Sequence[int] = ()) -> ChainLayout:
    """Build the layout of packed chains on the CPU.

    Args:
        lengths: The residue count of each real chain.
        padding_lengths: The residue count of each padding chain.

    Returns:
        A layout whose `max_length` and `tile_count` are exact.
    """
    all_lengths = np.array([*lengths, *padding_lengths], np.int64)
    offsets = np.concatenate([[0], all_lengths.cumsum()])
    chain_index = np.repeat(np.arange(len(all_lengths)), all_lengths)
    position = np.arange(len(chain_index)) - offsets[chain_index]
    tiles_per_side = -(-all_lengths[: len(lengths)] // PAIR_TILE_SIZE)
    return ChainLayout(
        lengths=tuple(all_lengths.tolist()),
        chain_index=torch.from_numpy(chain_index),
        position=torch.from_numpy(position),
        mask=torch.from_numpy(chain_index < len(lengths)),
        offsets=torch.from_numpy(offsets.astype(np.int32)),
        max_length=int(all_lengths.max(initial=0)),
        tile_count=int(np.square(tiles_per_side).sum()),
    )


def copy_to_device(tensor: Tensor, device: torch.device | str) -> Tensor:
    """Copy `tensor` to `device`. A copy from the host to a CUDA device does not wait for the device's queued work."""
    if tensor.is_cpu and torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _append_axes(vector: Tensor, like: Tensor) -> Tensor:
    return vector.view(-1, *[1] * (like.ndim - 1))
