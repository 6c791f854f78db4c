"""Scaled dot-product attention within each of several packed chains."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from aminoaseed.models.layout import ChainLayout

Heads = Float[Tensor, "residues heads head_width"]
_HEAD_WIDTH_MULTIPLE = 8
_MIN_FLASH_ATTENTION_CAPABILITY = (8, 0)


def attend_within_chains(query: Heads, key: Heads, value: Heads, layout: ChainLayout) -> Heads:
    """Let each residue attend to all residues of its own chain.

    On CUDA this is one fused kernel, whatever the number of chains. Call it outside `compilable` regions.

    Args:
        query: `[residue_count, heads, head_width]`. It is cast to the dtype of `value`, as is `key`.
        key: The same shape.
        value: The same shape.
        layout: The chain boundaries.

    Returns:
        `[residue_count, heads, head_width]` in the dtype of `value`.
    """
    query = query.to(value.dtype)
    key = key.to(value.dtype)
    if value.is_cuda or value.is_meta:
        return _attend_fused(query, key, value, layout)
    chains = [tensor.transpose(0, 1)[None].split(list(layout.lengths), dim=2) for tensor in (query, key, value)]
    outputs = [F.scaled_dot_product_attention(*chain)[0].transpose(0, 1) for chain in zip(*chains, strict=True)]
    return torch.cat(outputs)


def _attend_fused(query: Heads, key: Heads, value: Heads, layout: ChainLayout) -> Heads:
    head_width = value.shape[2]
    scale = head_width**-0.5
    if padding := -head_width % _HEAD_WIDTH_MULTIPLE:
        query, key, value = (F.pad(tensor, (0, padding)) for tensor in (query, key, value))
    boundaries = (layout.offsets, layout.offsets, layout.max_length, layout.max_length)
    if _supports_flash_attention(value):
        # Importing it loads the compiler, which takes seconds.
        from torch.nn.attention.varlen import varlen_attn

        # cuDNN's kernel would build a plan for each new shape.
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            outputs = varlen_attn(query, key, value, *boundaries, scale=scale)
    else:
        # This kernel serves nested tensors in scaled_dot_product_attention. It has no public packed interface.
        inputs = [tensor.contiguous()[None] for tensor in (query, key, value)]
        results = torch.ops.aten._efficient_attention_forward(*inputs, None, *boundaries, 0.0, 0, True, scale=scale)
        outputs = results[0][0]
    assert isinstance(outputs, Tensor)
    return outputs[..., :head_width] if padding else outputs


def _supports_flash_attention(value: Heads) -> bool:
    if value.is_meta:
        return True
    is_recent = torch.cuda.get_device_capability(value.device) >= _MIN_FLASH_ATTENTION_CAPABILITY
    return is_recent and value.dtype != torch.float32 and value.shape[2] <= 256
