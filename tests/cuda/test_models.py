"""Compare each GPU path of the models with the CPU."""

import copy

import pytest
import torch
from models.model_support import (
    DESIGNS,
    STATIC_SHAPE_DESIGNS,
    build_example_batch,
    build_network,
    compute_gradients,
    sum_losses,
)

from aminoaseed.models.acceleration.compilation import enable_compilation
from aminoaseed.models.acceleration.cuda_graphs import GraphedTrainingStep
from aminoaseed.models.batch import pad_batch
from aminoaseed.models.layers.attention import attend_within_chains
from aminoaseed.models.layout import build_layout

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


def compute_relative_error(actual, expected):
    return ((actual.cpu().float() - expected.cpu()).norm() / expected.norm()).item()


def build_graphed_step(network):
    return GraphedTrainingStep(network, lambda output: {"loss": sum_losses(output)})


def collect_gradients(network):
    return torch.cat([parameter.grad.flatten() for parameter in network.parameters()])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.02), (torch.float16, 3e-3)])
@pytest.mark.parametrize("head_width", [6, 64])
def test_fused_attention_matches_cpu(dtype, tolerance, head_width):
    torch.manual_seed(0)
    layout = build_layout([300, 1, 17])
    inputs = torch.randn(3, 318, 2, head_width, requires_grad=True)
    expected = attend_within_chains(*inputs, layout)
    actual = attend_within_chains(*inputs.to("cuda", dtype), layout.to("cuda"))
    assert compute_relative_error(actual, expected) < tolerance
    gradients = [torch.autograd.grad(output.float().square().sum(), inputs)[0] for output in (actual, expected)]
    assert compute_relative_error(*gradients) < 2 * tolerance


@pytest.mark.parametrize("targets", DESIGNS, ids="-".join)
def test_losses_and_gradients_match_cpu(targets):
    network = build_network(*targets).eval()
    batch = build_example_batch(70, 3, 45)
    gpu_network = copy.deepcopy(network).cuda()
    expected_losses = network(batch).losses
    for name, loss in gpu_network(batch.to("cuda")).losses.items():
        assert loss.mean.item() == pytest.approx(expected_losses[name].mean.item(), rel=3e-3, abs=1e-5), name
    gradients = compute_gradients(gpu_network, batch.to("cuda"))
    assert compute_relative_error(gradients, compute_gradients(network, batch)) < 0.01


@pytest.mark.parametrize("targets", STATIC_SHAPE_DESIGNS, ids="-".join)
def test_graph_replay_follows_new_batches_and_weights(targets):
    network = build_network(*targets).eval().cuda()
    graphed_step = build_graphed_step(network)
    for lengths in [(70, 30), (20, 85), (55, 60), (99, 2)]:
        batch = build_example_batch(*lengths).to("cuda")
        network.zero_grad()
        (0.5 * graphed_step(pad_batch(batch))["loss"]).backward()
        assert compute_relative_error(collect_gradients(network), 0.5 * compute_gradients(network, batch)) < 0.01
        torch.optim.SGD(network.parameters(), 1e-3).step()
    assert graphed_step.graph_count == 1


@pytest.mark.parametrize("targets", STATIC_SHAPE_DESIGNS, ids="-".join)
def test_graphed_bf16_training_pass_does_not_synchronize(targets):
    graphed_step = build_graphed_step(build_network(*targets, token_replacement=0.1).cuda())
    batch = build_example_batch(70, 30)
    try:
        for sync_debug_mode in ("default", "default", "error"):
            torch.cuda.set_sync_debug_mode(sync_debug_mode)
            with torch.autocast("cuda", torch.bfloat16):
                loss = graphed_step(pad_batch(batch.to("cuda")))["loss"]
            loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert graphed_step.graph_count == 1
    assert loss.isfinite()


@pytest.mark.slow
def test_compiled_graphs_give_the_eager_gradients():
    network = build_network().cuda()
    graphed_step = build_graphed_step(network)
    for lengths in [(70, 30), (20, 85), (100, 90, 80), (100, 80, 95)]:
        batch = build_example_batch(*lengths).to("cuda")
        network.zero_grad()
        with enable_compilation():
            loss = graphed_step(pad_batch(batch))["loss"]
        loss.backward()
        assert compute_relative_error(collect_gradients(network), compute_gradients(network, batch)) < 0.01
    assert graphed_step.graph_count >= 1
