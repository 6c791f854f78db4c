"""Run `GraphedTrainingStep` on the CPU, with a stand-in for CUDA graphs. tests/cuda runs it with real ones."""

from contextlib import contextmanager
from unittest.mock import MagicMock

import pytest
import torch
from models.model_support import build_config, build_example_batch, compute_gradients, sum_losses
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from aminoaseed.models.acceleration.cuda_graphs import GraphedTrainingStep
from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.batch import pad_batch
from aminoaseed.models.features import neighbors
from aminoaseed.models.layers import geometric_attention


class RecordedGraph(TorchDispatchMode):
    """Record operators, and replay them on the same tensors with the same Python scalars, as a CUDA graph does."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            aliases = tree_map_only(torch.Tensor, torch.detach, (arguments, keywords or {}, result))
            self.calls.append((operator, *aliases))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, arguments, keywords, recorded in self.calls:
            for target, source in zip(
                tree_leaves(recorded), tree_leaves(operator(*arguments, **keywords)), strict=True
            ):
                if target is not None and target.data_ptr() != source.data_ptr():
                    target.copy_(source)


@contextmanager
def capture_graph(graph, **options):
    with graph:
        yield


@pytest.fixture(autouse=True)
def replace_cuda(monkeypatch):
    for name in ("Stream", "stream", "current_stream", "graph_pool_handle", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", capture_graph)

    def find_neighbors(batch, count):
        return neighbors.find_neighbors_by_brute_force(batch.coords[:, 1], batch.layout, count)

    monkeypatch.setattr(geometric_attention, "find_neighbors", find_neighbors)


def check_training_steps(network, batch_lengths):
    """Compare the gradients of each step with those of a plain backward pass, and return the step object."""
    graphed_step = GraphedTrainingStep(network, lambda output: {"loss": sum_losses(output)})
    for lengths in batch_lengths:
        batch = build_example_batch(*lengths)
        expected = 0.5 * compute_gradients(network, batch)
        network.zero_grad()
        (0.5 * graphed_step(pad_batch(batch))["loss"]).backward()
        actual = torch.cat([parameter.grad.flatten() for parameter in network.parameters()])
        assert (actual - expected).norm() < 1e-2 * expected.norm()
        torch.optim.SGD(network.parameters(), 0.01).step()
    return graphed_step


def build_capturable_network():
    """Return a design whose CPU path uses only torch operators."""
    config = build_config("geometric", "fsq", "relative_frame")
    config.decoder.options = {"losses": ["fape", "local_fape", "distance"]}
    torch.manual_seed(0)
    return Autoencoder(config)


def test_replay_follows_new_batches_and_weights():
    graphed_step = check_training_steps(build_capturable_network(), [(70, 30), (20, 85), (55, 60), (99, 2)])
    assert graphed_step.graph_count == 1


def test_failed_capture_falls_back_to_eager_steps(monkeypatch):
    monkeypatch.setattr(torch.cuda, "graph", MagicMock(side_effect=RuntimeError("operation not permitted")))
    graphed_step = check_training_steps(build_capturable_network(), [(70, 30), (20, 85), (55, 60)])
    assert graphed_step.graph_count == 0
    assert torch.cuda.graph.call_count == 1
