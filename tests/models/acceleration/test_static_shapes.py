"""Check on the meta device, which takes the GPU's code paths, what CUDA graphs and compilation require."""

from collections import Counter

import pytest
import torch
from models.model_support import STATIC_SHAPE_DESIGNS, build_example_batch, build_network, compute_gradients, sum_losses
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from aminoaseed.models.acceleration.compilation import enable_compilation
from aminoaseed.models.batch import pad_batch


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()
        self.host_operators = set()
        self.dtypes = set()

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        tensors = [leaf for leaf in tree_leaves((arguments, keywords, result)) if isinstance(leaf, torch.Tensor)]
        self.counts[operator] += 1
        self.dtypes |= {tensor.dtype for tensor in tensors}
        if any(tensor.is_cpu and tensor.ndim > 0 for tensor in tensors):
            self.host_operators.add(operator)
        return result


def build_meta_batch(*lengths):
    batch = pad_batch(build_example_batch(*lengths)).to("meta")
    return batch._replace(layout=batch.layout._replace(lengths=()))


def record_training_pass(network, batch):
    with OperatorRecorder() as recorder:
        compute_gradients(network, batch)
    return recorder


@pytest.mark.parametrize("targets", STATIC_SHAPE_DESIGNS, ids="-".join)
def test_gpu_pass_has_constant_operator_count_and_no_host_tensor_or_float64(targets):
    network = build_network(*targets, token_replacement=0.1).to("meta")
    assert network.supports_static_shapes
    with torch.no_grad():
        network(build_meta_batch(20))  # Creates the cached constants.
    few_chains = record_training_pass(network, build_meta_batch(50, 90))
    many_chains = record_training_pass(network, build_meta_batch(*range(60, 92)))
    assert few_chains.counts == many_chains.counts
    assert not many_chains.host_operators
    assert torch.float64 not in many_chains.dtypes


def test_compact_design_uses_no_float64_on_a_device():
    network = build_network("graph", "residual", "residue").to("meta").eval()
    with OperatorRecorder() as recorder:
        latents = network.compute_latents(build_example_batch(40, 3).to("meta"))
        network.quantizer.assign_levels(latents, network.quantizer.codebooks())
    assert torch.float32 in recorder.dtypes
    assert torch.float64 not in recorder.dtypes


@pytest.mark.parametrize("targets", STATIC_SHAPE_DESIGNS, ids="-".join)
def test_padding_changes_no_loss_or_gradient(targets):
    network = build_network(*targets).eval()
    batch = build_example_batch(45, 1, 33)
    padded = pad_batch(batch)
    assert padded.residue_count == 128
    expected, actual = network(batch), network(padded)
    assert torch.equal(actual.tokens[: batch.residue_count], expected.tokens)
    for name, loss in expected.losses.items():
        assert actual.losses[name].term_count == loss.term_count, name
        torch.testing.assert_close(actual.losses[name].total, loss.total, rtol=1e-4, atol=1e-5)
    expected_gradients = compute_gradients(network, batch)
    assert (compute_gradients(network, padded) - expected_gradients).norm() < 1e-3 * expected_gradients.norm()


@pytest.mark.slow
def test_paper_design_compiles_without_graph_breaks():
    network = build_network().to("meta")
    compiled = torch.compile(lambda batch: sum_losses(network(batch)), fullgraph=True, backend="eager")
    assert compiled(build_meta_batch(50, 90)).requires_grad


@pytest.mark.slow
def test_each_region_compiles_once_for_all_batch_shapes():
    graphs = []

    def record_graph(graph, example_inputs):
        graphs.append(graph)
        return graph

    network = build_network().to("meta")
    network.decoder.blocks.append(build_network().to("meta").decoder.blocks[0])
    with enable_compilation(backend=record_graph):
        network(build_meta_batch(50, 90))
        network(build_meta_batch(*range(60, 92)))
    # Three regions in the encoder, two for both decoder blocks, and three in the losses.
    assert len(graphs) == 8
