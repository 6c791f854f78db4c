"""Linear and feed-forward layers, and helpers for precision and constants."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.layers import onednn
from aminoaseed.models.layers.onednn import Weights


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `torch.nn.functional.linear(inputs, weight, bias)` with the fastest available kernel."""
    dtype = _get_compute_dtype(inputs)
    if onednn.is_applicable(inputs, weight, dtype):
        return onednn.apply_linear(inputs, (weight, bias), dtype)
    return F.linear(inputs, weight, bias)


def swiglu(inputs: Tensor, gate: Weights, up: Weights) -> Tensor:
    """Compute `silu(gate(inputs)) * up(inputs)`, where `gate` and `up` are each a weight and a bias."""
    dtype = _get_compute_dtype(inputs)
    if not torch.is_grad_enabled() and onednn.is_applicable(inputs, gate[0], dtype):
        return onednn.apply_swiglu(inputs, gate, up, dtype)
    inputs = inputs.to(dtype)
    return F.silu(linear(inputs, *gate)) * linear(inputs, *up)


class Linear(nn.Linear):
    """Apply `torch.nn.Linear` through `linear`."""

    def reset_parameters(self) -> None:
        """Initialize the parameters, except on the meta device, where sampling would import SymPy."""
        if not self.weight.is_meta:
            super().reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        """Map `[..., in_features]` to `[..., out_features]`."""
        return linear(input, self.weight, self.bias)


class FeedForward(nn.Module):
    """Apply layer normalization and a SwiGLU layer of `hidden_width` to vectors of `width`, with optional `bias`."""

    def __init__(self, width: int, hidden_width: int, bias: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate = Linear(width, hidden_width, bias=bias)
        self.up = Linear(width, hidden_width, bias=bias)
        self.down = Linear(hidden_width, width, bias=bias)

    def forward(self, states: Tensor) -> Tensor:
        """Return the residual update of `[..., width]` `states`."""
        hidden = swiglu(self.norm(states), (self.gate.weight, self.gate.bias), (self.up.weight, self.up.bias))
        return self.down(hidden)


class Head(nn.Module):
    """Predict `output_width` values from vectors of `width` through one hidden layer, with optional `bias`."""

    def __init__(self, width: int, output_width: int, bias: bool = True) -> None:
        super().__init__()
        self.hidden = Linear(width, width, bias=bias)
        self.norm = nn.LayerNorm(width)
        self.output = Linear(width, output_width, bias=bias)

    def compute_features(self, states: Tensor) -> Tensor:
        """Return the `[..., width]` input of the output layer for `states`."""
        return self.norm(F.gelu(self.hidden(states)))

    def forward(self, states: Tensor) -> Tensor:
        """Map `[..., width]` `states` to `[..., output_width]`."""
        return self.output(self.compute_features(states))


def multiply_small_matrices(left: Tensor, right: Tensor) -> Tensor:
    """Compute `left @ right` for a very short inner axis, as in rotations. Call it with autocast disabled."""
    if left.is_cpu or not torch.compiler.is_compiling():
        return left @ right
    # The compiler fuses elementwise products into their consumers, but not a batched matrix product.
    product = left[..., 0, None] * right[..., None, 0, :]
    for index in range(1, left.shape[-1]):
        product = product + left[..., index, None] * right[..., None, index, :]
    return product


def sample_standard_normal(*shape: int) -> Tensor:
    """Sample a tensor of `shape` on the CPU. On the meta device, sampling would import the compiler."""
    return torch.randn(shape, device="cpu")


def get_constant(values: tuple[Any, ...], like: Tensor) -> Tensor:
    """Return `values`, a nested tuple of numbers, as a cached read-only tensor on the device of `like`.

    A CUDA graph cannot copy from the host, so components use this function instead of `new_tensor`.
    """
    if torch.compiler.is_compiling():
        return torch.tensor(values, device=like.device)
    return _create_constant(values, repr(values), like.device)


def cast_to_autocast_dtype(inputs: Tensor) -> Tensor:
    """Cast `inputs` to the dtype that autocast would use in the next matrix product."""
    return inputs.to(_get_compute_dtype(inputs))


def disable_autocast(like: Tensor) -> torch.autocast:
    """Return a context without autocast on the device of `like`."""
    return torch.autocast(_get_autocast_device_type(like), enabled=False)


@cache
def _create_constant(values: tuple[Any, ...], representation: str, device: torch.device) -> Tensor:
    """`representation` keeps `(1, 2)` and `(1.0, 2.0)` apart in the cache."""
    with torch.inference_mode(False):
        return torch.tensor(values, device=device)


def _get_autocast_device_type(tensor: Tensor) -> str:
    return "cpu" if tensor.is_meta else tensor.device.type


def _get_compute_dtype(inputs: Tensor) -> torch.dtype:
    device_type = _get_autocast_device_type(inputs)
    return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else inputs.dtype
