"""Linear layers through oneDNN on a CPU with AVX-512. No other module calls oneDNN.

PyTorch sends float32 products to MKL, which on AMD processors with AVX-512 runs at under half of oneDNN's rate. With
AVX2 alone, MKL is a fifth faster.
"""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

# Packed batches rarely repeat a shape. At their default capacity of 1,024 kernels, oneDNN's two caches then fragment
# the heap: training a small model grows to 3 GB and slows by a third.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "8")

SUPPORTED_DTYPES: set[torch.dtype] = set()
if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512":
    SUPPORTED_DTYPES.add(torch.float32)
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        SUPPORTED_DTYPES.add(torch.bfloat16)

MIN_MULTIPLICATION_COUNT = 1 << 25
"""oneDNN builds a kernel for each new shape, which costs more than it saves on smaller products."""

Weights = tuple[Tensor, Tensor | None]
"""The weight and the bias of a linear layer."""


def is_applicable(inputs: Tensor, weight: Tensor, dtype: torch.dtype) -> bool:
    """Return whether oneDNN should multiply `inputs` by the transposed `weight` in `dtype`."""
    return (
        inputs.is_cpu
        and not torch.compiler.is_compiling()
        and inputs.numel() * len(weight) >= MIN_MULTIPLICATION_COUNT
        and dtype in SUPPORTED_DTYPES
        and bool(torch.backends.mkldnn.enabled)
    )


def disable_onednn() -> AbstractContextManager[None]:
    """Return a context in which all products use PyTorch's standard operators."""
    context: AbstractContextManager[None] = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    return context


def apply_linear(inputs: Tensor, weights: Weights, dtype: torch.dtype) -> Tensor:
    """Apply the linear layer `weights` to the last axis of `inputs` in `dtype`, with gradients."""
    rows = inputs.reshape(-1, inputs.shape[-1]).to(dtype)
    outputs: Tensor = _LinearFunction.apply(rows, *_cast_weights(weights, dtype))
    return outputs.reshape(*inputs.shape[:-1], -1)


def apply_swiglu(inputs: Tensor, gate: Weights, up: Weights, dtype: torch.dtype) -> Tensor:
    """Compute `silu(gate(inputs)) * up(inputs)` in `dtype` with two fused kernels, without gradients."""
    rows = inputs.reshape(-1, inputs.shape[-1]).to(dtype)
    gates = torch.ops.mkldnn._linear_pointwise(rows, *_cast_weights(gate, dtype), "swish", [], "")
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(rows, gates, *_cast_weights(up, dtype), "mul")
    return outputs.reshape(*inputs.shape[:-1], -1)


def _cast_weights(weights: Weights, dtype: torch.dtype) -> Weights:
    weight, bias = weights
    return weight.to(dtype), None if bias is None else bias.to(dtype)


def _multiply(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # With any other strides oneDNN falls back to its reference kernel, which is a thousand times slower.
    if not weight.T.is_contiguous():
        weight = weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class _LinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _multiply(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        (gradient,) = gradients
        rows, weight = ctx.saved_tensors
        needs_rows, needs_weight, needs_bias = ctx.needs_input_grad
        rows_gradient = _multiply(gradient, weight.T) if needs_rows else None
        bias_gradient = gradient.sum(0) if needs_bias else None
        # The left operand is copied to transpose it, so it should be the narrower one.
        if not needs_weight:
            weight_gradient = None
        elif gradient.shape[1] <= rows.shape[1]:
            weight_gradient = _multiply(gradient.T, rows.T)
        else:
            weight_gradient = _multiply(rows.T, gradient.T).T
        return rows_gradient, weight_gradient, bias_gradient
