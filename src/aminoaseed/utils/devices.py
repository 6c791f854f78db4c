"""Selection of the torch device."""

import torch

from aminoaseed.utils.errors import wrap_errors


def resolve_device(name: str | torch.device | None, local_rank: int | None = None) -> torch.device:
    """Return the device `name`, or raise `InputError` if it is not available.

    Args:
        name: A torch device. None and "auto" select an accelerator if there is one, else the CPU.
        local_rank: The rank of this process on its node, which selects the GPU if `name` has no index.
    """
    if name is None or name == "auto":
        name = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    if local_rank is not None and str(name) == "cuda":
        name = f"cuda:{local_rank % max(1, torch.cuda.device_count())}"
    with wrap_errors(f"device {name}", "it is not available", RuntimeError, AssertionError, ImportError):
        return torch.empty(0, device=name).device


def has_native_bf16(device: torch.device) -> bool:
    """Return whether `device` has bfloat16 instructions. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
