import torch

from aminoaseed.models.layers.dilated import DilatedStack
from aminoaseed.models.layout import build_layout


def build_stack(block_count):
    torch.manual_seed(0)
    stack = DilatedStack(8, block_count)
    for block in stack.blocks:
        torch.nn.init.normal_(block.down.weight)
    return stack


def test_packed_chains_equal_separate_chains():
    stack = build_stack(6)
    lengths = [40, 1, 16, 3]
    states = torch.randn(sum(lengths), 8)
    expected = [stack(chain_states, build_layout([len(chain_states)])) for chain_states in states.split(lengths)]
    torch.testing.assert_close(stack(states, build_layout(lengths)), torch.cat(expected))


def test_receptive_field_is_the_sum_of_the_dilations():
    states = torch.randn(41, 8, requires_grad=True)
    build_stack(3)(states, build_layout([41]))[20].sum().backward()
    assert states.grad.any(1).nonzero().flatten().tolist() == list(range(20 - 7, 20 + 8))
