"""AdamW for stacked heads, with a learning rate and a gradient norm limit for each head."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim import AdamW

from aminoaseed.benchmark.probe.heads import StackedHeads
from aminoaseed.benchmark.probe.inputs import PADDING_ID, ProbeInputs

_BETAS = (0.9, 0.98)
_MAX_GRADIENT_NORM = 1.0


class StackGradients:
    """Hold the gradients of one stack of heads in buffers whose addresses are fixed, as a CUDA graph requires."""

    def __init__(self, heads: StackedHeads, inputs: ProbeInputs) -> None:
        self.heads = heads
        self.parameters = heads.get_trained_parameters(inputs)
        self.buffers = [torch.zeros_like(parameter) for parameter in self.parameters]

    def compute(self, loss: Tensor) -> None:
        """Write the gradients of the scalar `loss` to `buffers`, clipped to a norm of 1 for each head."""
        gradients = torch.autograd.grad(loss, self.parameters)
        norms = []
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            if parameter is self.heads.embedding_weight:
                gradient[:, PADDING_ID].zero_()
            norms.append(torch.linalg.vector_norm(gradient, dim=tuple(range(1, gradient.ndim))))
        head_norms = torch.linalg.vector_norm(torch.stack(norms), dim=0)
        scales = (_MAX_GRADIENT_NORM / (head_norms + 1e-6)).clamp(max=1)
        for gradient, buffer in zip(gradients, self.buffers, strict=True):
            torch.mul(gradient, scales.view(-1, *[1] * (gradient.ndim - 1)), out=buffer)


def create_per_head_adamw(
    stacks: Sequence[StackGradients], learning_rates: Sequence[float], weight_decay: float
) -> AdamW:
    """Return an optimizer over views of each head's weights, whose gradients are views of `StackGradients.buffers`.

    Args:
        stacks: The stacks of heads, already on their device.
        learning_rates: One peak rate for each head, in the order of `stacks`. Groups store it as `initial_lr`.
        weight_decay: The decay of matrices. Biases and norms do not decay.
    """
    heads = [(stack, head_index) for stack in stacks for head_index in range(stack.heads.head_count)]
    groups = []
    for (stack, head_index), learning_rate in zip(heads, learning_rates, strict=True):
        matrices: list[Tensor] = []
        vectors: list[Tensor] = []
        for parameter, buffer in zip(stack.parameters, stack.buffers, strict=True):
            view = parameter.detach()[head_index]
            view.grad = buffer[head_index]
            (matrices if view.ndim > 1 else vectors).append(view)
        groups.append({"params": matrices, "initial_lr": learning_rate, "weight_decay": weight_decay})
        groups.append({"params": vectors, "initial_lr": learning_rate, "weight_decay": 0.0})
    return AdamW(groups, betas=_BETAS, fused=True)
