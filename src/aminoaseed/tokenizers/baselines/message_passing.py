"""The graph layers that ProteinMPNN and MIF share, computed directly from their published weights."""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from aminoaseed.models.checkpoints.convert import read_tensors
from aminoaseed.models.checkpoints.export import hash_weights
from aminoaseed.models.layers.basic import linear
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import LoadOptions, Tokenizer, TokenizerInfo
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.utils.devices import resolve_device
from aminoaseed.utils.errors import InputError

NodeStates = Float[Tensor, "residues width"]
EdgeStates = Float[Tensor, "residues neighbors width"]
NeighborIndices = Int[Tensor, "residues neighbors"]
_MESSAGE_SCALE = 30


class MessagePassingBaseline(Tokenizer):
    """Return the node states of a graph network whose weights are in the file `options.weights_path`.

    A subclass sets `activation` and `norm_epsilon`, and defines `compute_node_states`.
    """

    activation: Callable[[Tensor], Tensor]
    norm_epsilon: float

    def __init__(self, options: LoadOptions) -> None:
        weights = read_tensors(options.weights_path)
        self.info = TokenizerInfo(name=options.name, label=options.label, id=hash_weights(weights))
        self.device = resolve_device(options.device)
        self.uses_paper_protocol = False
        self._weights = {name: tensor.float().to(self.device) for name, tensor in weights.items()}

    def with_paper_protocol(self) -> Tokenizer:
        """Return a variant that receives its input as in StructTokenBench."""
        variant = copy(self)
        variant.uses_paper_protocol = True
        variant.info = replace(self.info, id=f"{self.info.id}-as-published")
        return variant

    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        with torch.no_grad():
            return [self.create_encoding(chain, vectors=self.compute_node_states(chain)) for chain in chains]

    @abstractmethod
    def compute_node_states(self, chain: Chain) -> NodeStates:
        """Return the output of the last layer for `chain`."""

    def get_tensor(self, name: str) -> Tensor:
        """Return the tensor `name` of the published weights."""
        if name not in self._weights:
            raise InputError(f"{self.info.name}: the weights lack the tensor {name}")
        return self._weights[name]

    def list_layer_prefixes(self, stack_name: str) -> list[str]:
        """Return the prefix of the tensor names of each layer in `stack_name`, in order."""
        indices = {int(name.split(".")[1]) for name in self._weights if name.startswith(f"{stack_name}.")}
        return [f"{stack_name}.{index}." for index in sorted(indices)]

    def apply_linear(self, name: str, inputs: Tensor) -> Tensor:
        """Apply the linear layer `name` to `inputs`."""
        return linear(inputs, self.get_tensor(f"{name}.weight"), self._weights.get(f"{name}.bias"))

    def apply_layer_norm(self, name: str, inputs: Tensor) -> Tensor:
        """Apply the layer normalization `name` to `inputs`."""
        weight = self.get_tensor(f"{name}.weight")
        return F.layer_norm(inputs, weight.shape, weight, self.get_tensor(f"{name}.bias"), self.norm_epsilon)

    def compute_hidden_messages(
        self, layer_names: tuple[str, str], nodes: NodeStates, edges: EdgeStates, neighbors: NeighborIndices
    ) -> EdgeStates:
        """Apply the two linear layers `layer_names` to each edge's [center node, edge, neighbor node].

        The node terms of the first layer are computed once for each residue instead of once for each edge.
        """
        first_name, second_name = layer_names
        center_weight, edge_weight, neighbor_weight = self.get_tensor(f"{first_name}.weight").chunk(3, dim=1)
        hidden = linear(edges, edge_weight)
        hidden += linear(nodes, center_weight, self.get_tensor(f"{first_name}.bias"))[:, None]
        hidden += F.embedding(neighbors, linear(nodes, neighbor_weight))
        hidden = self.apply_linear(second_name, self.activation(hidden))
        return self.activation(hidden)

    def update_nodes(
        self, prefix: str, norm_names: tuple[str, str], nodes: NodeStates, edges: EdgeStates, neighbors: NeighborIndices
    ) -> NodeStates:
        """Apply the message and feed-forward steps of the layer `prefix`, each followed by one of `norm_names`."""
        hidden = self.compute_hidden_messages((f"{prefix}W1", f"{prefix}W2"), nodes, edges, neighbors)
        # The third layer is linear, so it commutes with the sum over neighbors.
        summed_bias = neighbors.shape[1] * self.get_tensor(f"{prefix}W3.bias")
        messages = linear(hidden.sum(1), self.get_tensor(f"{prefix}W3.weight"), summed_bias)
        nodes = self.apply_layer_norm(prefix + norm_names[0], nodes + messages / _MESSAGE_SCALE)
        hidden = self.activation(self.apply_linear(f"{prefix}dense.W_in", nodes))
        update = self.apply_linear(f"{prefix}dense.W_out", hidden)
        return self.apply_layer_norm(prefix + norm_names[1], nodes + update)


def compute_rosetta_cb(coords: Float[Tensor, "residues atoms 3"]) -> Float[Tensor, "residues 3"]:
    """Return the virtual CB that both networks were trained on, which differs slightly from `compute_virtual_cb`."""
    n, ca, c = coords[:, :3].unbind(1)
    return ca - 0.58273431 * torch.linalg.cross(ca - n, c - ca) + 0.56802827 * (ca - n) - 0.54067466 * (c - ca)
