"""Operations that several quantizers share."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from aminoaseed.models.layers.basic import disable_autocast, linear
from aminoaseed.models.outputs import Latents

_CPU_SCORE_CHUNK_SIZE = 1 << 20
_GPU_SCORE_CHUNK_SIZE = 1 << 28


def find_nearest_codes(
    latents: Latents, codebook: Float[Tensor, "codes code_width"], bias: Tensor | float = 0
) -> Int[Tensor, " residues"]:
    """Find the code that minimizes half the squared Euclidean distance plus its `bias`, in float32.

    Args:
        latents: `[residue_count, code_width]`.
        codebook: `[codebook_size, code_width]`.
        bias: A scalar, or one value for each code.

    Returns:
        `[residue_count]` indices into `codebook`.
    """
    score_chunk_size = _CPU_SCORE_CHUNK_SIZE if latents.is_cpu else _GPU_SCORE_CHUNK_SIZE
    indices = []
    with torch.no_grad(), disable_autocast(latents):
        score_offsets = -codebook.square().sum(1) / 2 - bias
        for chunk in latents.float().split(max(1, score_chunk_size // len(codebook))):
            scores = linear(chunk, codebook, score_offsets)
            # NumPy's argmax uses vector instructions and is ten times faster than torch's.
            indices.append(torch.from_numpy(scores.numpy().argmax(1)) if scores.is_cpu else scores.argmax(1))
    return torch.cat(indices)


def pass_straight_through(latents: Latents, codes: Latents) -> Latents:
    """Return the values of `codes` with the gradient of `latents`."""
    return codes.detach() + (latents - latents.detach())


def compute_masked_mean(values: Float[Tensor, "residues *shape"], mask: Bool[Tensor, " residues"]) -> Tensor:
    """Return the mean of the rows of `values` where `mask` is true, or zeros if there are none."""
    weights = mask / mask.sum().clamp(min=1)
    return (values * weights.view(-1, *[1] * (values.ndim - 1))).sum(0)


def compute_masked_mse(predicted: Latents, target: Latents, mask: Bool[Tensor, " residues"]) -> Tensor:
    """Return the mean squared difference of `predicted` and `target` over the rows where `mask` is true."""
    return compute_masked_mean((predicted - target).square().mean(1), mask)


def count_codes(indices: Int[Tensor, " residues"], mask: Bool[Tensor, " residues"], codebook_size: int) -> Tensor:
    """Return how often each of `codebook_size` codes occurs in the rows of `indices` where `mask` is true."""
    counts = torch.zeros(codebook_size, device=indices.device)
    return counts.index_add_(0, indices, mask.float())


def sum_across_ranks(values: Tensor) -> Tensor:
    """Replace `values` in place by their sum over all ranks, and return them."""
    if is_distributed():
        torch.distributed.all_reduce(values)
    return values


def is_distributed() -> bool:
    """Return whether this process is one of several ranks."""
    is_initialized = torch.distributed.is_available() and torch.distributed.is_initialized()
    return is_initialized and torch.distributed.get_world_size() > 1
