import copy

import pytest
import torch
from torch import nn

from aminoaseed.models.config import OptimizerConfig
from aminoaseed.models.optimization import compute_lr_factor, create_optimizer
from aminoaseed.training.config import load_config


def build_layers():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(16, 48), nn.Linear(48, 48), nn.Linear(48, 48), nn.Linear(48, 16), nn.Linear(16, 2))


def take_step(module, optimizers, seed):
    torch.manual_seed(seed)
    for parameter in module.parameters():
        parameter.grad = torch.randn_like(parameter)
    for optimizer in optimizers:
        optimizer.step()


def test_muon_matches_torch_muon_and_adamw():
    initial, actual, expected = build_layers(), build_layers(), build_layers()
    optimizer = create_optimizer(actual, OptimizerConfig(name="muon", lr=0.01, weight_decay=0.1))
    adamw_groups = [
        {"params": [expected[4].weight], "weight_decay": 0.1},
        {"params": [layer.bias for layer in expected], "weight_decay": 0},
    ]
    references = [
        torch.optim.Muon([layer.weight for layer in expected[:4]], 0.01, 0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(adamw_groups, 0.01, (0.9, 0.98)),
    ]
    for seed in range(3):
        take_step(actual, [optimizer], seed)
        take_step(expected, references, seed)
    for start, first, second in zip(initial.parameters(), actual.parameters(), expected.parameters(), strict=True):
        # torch orthogonalizes in bf16.
        assert (first - second).norm() < 0.05 * (second - start).norm()


def test_muon_resumes_from_its_state_dict():
    config = OptimizerConfig(name="muon", lr=0.01)
    original = build_layers()
    optimizer = create_optimizer(original, config)
    take_step(original, [optimizer], 0)
    resumed = copy.deepcopy(original)
    resumed_optimizer = create_optimizer(resumed, config)
    resumed_optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    take_step(original, [optimizer], 1)
    take_step(resumed, [resumed_optimizer], 1)
    torch.testing.assert_close(resumed.state_dict(), original.state_dict(), rtol=0, atol=0)


def test_paper_preset_has_the_published_schedule():
    config = load_config("paper")
    step_count = config.trainer["max_steps"]
    warmup_steps = int(config.optimizer.warmup_fraction * step_count)
    assert (step_count, warmup_steps, config.data.global_batch_size) == (108_530, 5_426, 32)
    steps = [0, warmup_steps, (warmup_steps + step_count) // 2, step_count]
    factors = [compute_lr_factor(step, step_count, warmup_steps, 0.1) for step in steps]
    assert factors == pytest.approx([0, 1, 0.5, 0.1])


def test_linear_schedule():
    factors = [compute_lr_factor(step, 110, 10, 0, schedule="linear") for step in (5, 10, 35, 110)]
    assert factors == pytest.approx([0.5, 1, 0.75, 0])
