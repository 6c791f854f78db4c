"""Optimizers and learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.adamw import adamw

from aminoaseed.models.config import OptimizerConfig
from aminoaseed.models.parts import Quantizer
from aminoaseed.utils.devices import has_native_bf16

_MIN_MUON_SIZE = 16
_NEWTON_SCHULZ_STEP_COUNT = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ADAMW_UPDATE_RMS = 0.2


def create_optimizer(module: nn.Module, config: OptimizerConfig) -> Optimizer:
    """Create the optimizer that `config.name` selects for the trainable parameters of `module`."""
    return create_adamw(module, config) if config.name == "adamw" else MuonAdamW(module, config)


def create_adamw(module: nn.Module, config: OptimizerConfig) -> AdamW:
    """Create fused AdamW for `module` from `config`. Matrices get weight decay; biases and norms do not."""
    groups = _group_by_weight_decay(_list_trainable_parameters(module), config.weight_decay)
    optimizer = AdamW(groups, lr=config.lr, betas=(config.betas[0], config.betas[1]), fused=True)
    # Lightning does not clip gradients under mixed precision if the optimizer offers to unscale them itself.
    optimizer._step_supports_amp_scaling = False
    return optimizer


class MuonAdamW(Optimizer):
    """Update hidden weight matrices with Muon and all other parameters with AdamW.

    The Muon update equals that of `torch.optim.Muon` with `adjust_lr_fn="match_rms_adamw"`, so both share one
    learning rate. Matrices of one shape are orthogonalized together, so the kernel count does not grow with depth.

    Args:
        module: Its linear layers get Muon, except those of a quantizer and those with a side below 16.
        config: The `optimizer` keys.
    """

    def __init__(self, module: nn.Module, config: OptimizerConfig) -> None:
        muon_ids = {id(layer.weight) for layer in module.modules() if isinstance(layer, nn.Linear)}
        for quantizer in module.modules():
            if isinstance(quantizer, Quantizer):
                muon_ids -= {id(parameter) for parameter in quantizer.parameters()}
        matrices, other_parameters = [], []
        for parameter in _list_trainable_parameters(module):
            if id(parameter) in muon_ids and min(parameter.shape) >= _MIN_MUON_SIZE:
                matrices.append(parameter)
            else:
                other_parameters.append(parameter)
        groups = _group_by_weight_decay(other_parameters, config.weight_decay)
        groups.append({"params": matrices, "weight_decay": config.weight_decay, "uses_muon": True})
        defaults = {"lr": config.lr, "betas": tuple(config.betas), "momentum": config.momentum, "uses_muon": False}
        super().__init__(groups, defaults)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update all parameters that have a gradient, after calling `closure`, and return its result."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
            if parameters and group["uses_muon"]:
                self._apply_muon(parameters, group)
            elif parameters:
                self._apply_adamw(parameters, group)
        return loss

    def _get_state(self, parameters: list[Tensor], name: str) -> list[Tensor]:
        for parameter in parameters:
            state = self.state[parameter]
            if name not in state:
                state[name] = parameter.new_zeros(()) if name == "update_count" else torch.zeros_like(parameter)
        return [self.state[parameter][name] for parameter in parameters]

    def _apply_adamw(self, parameters: list[Any], group: dict[str, Any]) -> None:
        adamw(
            parameters,
            [parameter.grad for parameter in parameters],
            self._get_state(parameters, "exp_avg"),
            self._get_state(parameters, "exp_avg_sq"),
            [],
            self._get_state(parameters, "update_count"),
            fused=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )

    def _apply_muon(self, parameters: list[Any], group: dict[str, Any]) -> None:
        gradients = [parameter.grad for parameter in parameters]
        averages = self._get_state(parameters, "momentum_buffer")
        torch._foreach_lerp_(averages, gradients, 1 - group["momentum"])
        directions = torch._foreach_lerp(gradients, averages, group["momentum"])
        torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])

        indices_by_shape = defaultdict(list)
        for index, parameter in enumerate(parameters):
            indices_by_shape[parameter.shape].append(index)
        for shape, indices in indices_by_shape.items():
            updates = _orthogonalize(torch.stack([directions[index] for index in indices]))
            step_size = group["lr"] * _ADAMW_UPDATE_RMS * math.sqrt(max(shape))
            torch._foreach_add_([parameters[index] for index in indices], updates.unbind(), alpha=-step_size)


def compute_lr_factor(
    step: int, step_count: int, warmup_steps: int, min_factor: float, constant_steps: int = 0, schedule: str = "cosine"
) -> float:
    """Compute the learning rate of a step as a fraction of the peak rate.

    Args:
        step: The number of completed steps.
        step_count: The length of the schedule.
        warmup_steps: The length of the linear rise from 0.
        min_factor: The value at which the decay is clipped.
        constant_steps: The number of steps at the peak, after the warm-up.
        schedule: The shape of the decay to 0: `cosine` or `linear`.

    Returns:
        A factor from 0 to 1.
    """
    if step < warmup_steps:
        return step / warmup_steps
    decay_start = warmup_steps + constant_steps
    progress = min(1, max(0, step - decay_start) / max(1, step_count - decay_start))
    factor = (1 + math.cos(math.pi * progress)) / 2 if schedule == "cosine" else 1 - progress
    return max(min_factor, factor)


def _list_trainable_parameters(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _group_by_weight_decay(parameters: list[nn.Parameter], weight_decay: float) -> list[dict[str, Any]]:
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1], "weight_decay": weight_decay},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    return [group for group in groups if group["params"]]


def _orthogonalize(matrices: Float[Tensor, "count rows columns"]) -> Float[Tensor, "count rows columns"]:
    """Move all singular values of each matrix close to 1 by a Newton-Schulz iteration."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    estimate = matrices.mT if is_tall else matrices
    estimate = estimate / estimate.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if has_native_bf16(matrices.device):
        estimate = estimate.bfloat16()
    linear_term, cubic_term, quintic_term = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEP_COUNT):
        gram = estimate @ estimate.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic_term, alpha=quintic_term)
        estimate = torch.baddbmm(estimate, polynomial, estimate, beta=linear_term)
    estimate = estimate.mT if is_tall else estimate
    return estimate.to(matrices.dtype).contiguous()
