"""Gated, dilated convolutions along packed chains. Their cost is linear in the chain length."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from aminoaseed.models.acceleration.compilation import compilable
from aminoaseed.models.layers.basic import Linear, cast_to_autocast_dtype, swiglu
from aminoaseed.models.layout import ChainLayout

States = Float[Tensor, "residues width"]
_DILATIONS = (1, 2, 4, 8, 16)


class DilatedBlock(nn.Module):
    """Update each residue from its own state and from half the state of one residue on each side.

    Args:
        width: The size of a state.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        input_width = width + 2 * (width // 2)
        hidden_width = 3 * width // 2
        self.norm = nn.LayerNorm(width)
        self.gate = Linear(input_width, hidden_width)
        self.up = Linear(input_width, hidden_width)
        self.down = Linear(hidden_width, width)
        nn.init.zeros_(self.down.weight)

    @compilable
    def forward(self, states: States, has_next: Bool[Tensor, " residues"], dilation: int) -> States:
        """Return the new `states`. `has_next` marks the rows whose chain continues for `dilation` more rows."""
        normalized = cast_to_autocast_dtype(self.norm(states))
        messages = normalized[:, : normalized.shape[1] // 2]
        from_next = messages.roll(-dilation, 0) * has_next[:, None]
        from_previous = (messages * has_next[:, None]).roll(dilation, 0)
        inputs = torch.cat([normalized, from_next, from_previous], 1)
        hidden = swiglu(inputs, (self.gate.weight, self.gate.bias), (self.up.weight, self.up.bias))
        return states + self.down(hidden)


class DilatedStack(nn.Module):
    """Apply blocks whose dilations cycle through the powers of two from 1 to 16.

    Args:
        width: The size of a state.
        block_count: The number of blocks.
    """

    def __init__(self, width: int, block_count: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(DilatedBlock(width) for _ in range(block_count))

    def forward(self, states: States, layout: ChainLayout) -> States:
        """Transform the `[residue_count, width]` `states` of the chains in `layout`."""
        for index, block in enumerate(self.blocks):
            dilation = _DILATIONS[index % len(_DILATIONS)]
            states = block(states, layout.has_offset(dilation), dilation)
        return states
