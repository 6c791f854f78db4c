"""The probe's two-layer MLPs. Several heads are stacked along a leading axis, so one kernel serves all of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.benchmark.probe.batches import ProbeBatch
from aminoaseed.benchmark.probe.inputs import ITEM_CHUNK_SIZE, PADDING_ID, ProbeInputs
from aminoaseed.benchmark.protocols import EvaluationProtocol
from aminoaseed.models.layers.basic import linear

HeadState = Mapping[str, Tensor]
"""The weights of one head, under the names `embedding.weight`, `hidden.weight`, `hidden.bias` and so on."""

_EMBEDDING_ONLY_WIDTH = 128
_EMBEDDING_SCALE = 0.1
_LAYER_NORM_EPS = 1e-12


class SharedDropout:
    """Apply the same dropout masks to all heads in one step, as the authors' separate runs share one seed."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._masks: dict[str, Tensor] = {}

    def __call__(self, layer_name: str, x: Float[Tensor, "heads items width"]) -> Float[Tensor, "heads items width"]:
        if not self.rate:
            return x
        if layer_name not in self._masks:
            mask = torch.empty(x.shape[1:], device=x.device).bernoulli_(1 - self.rate)
            self._masks[layer_name] = mask.div_(1 - self.rate).to(x.dtype)
        return x * self._masks[layer_name]


class StackedHeads(nn.Module, ABC):
    """Hold `head_count` copies of `state`. Every parameter has the shape `[head_count, ...]`."""

    embedding_weight: nn.Parameter
    hidden_weight: nn.Parameter
    hidden_bias: nn.Parameter
    output_weight: nn.Parameter
    output_bias: nn.Parameter

    def __init__(self, state: HeadState, head_count: int = 1) -> None:
        super().__init__()
        self.head_count = head_count
        for name, tensor in state.items():
            self.register_parameter(name.replace(".", "_"), nn.Parameter(torch.stack([tensor] * head_count)))

    @classmethod
    @abstractmethod
    def create_initial_state(cls, inputs: ProbeInputs, hidden_width: int, output_count: int) -> HeadState:
        """Return randomly initialized weights of one head for `inputs`."""

    @abstractmethod
    def get_trained_parameters(self, inputs: ProbeInputs) -> list[nn.Parameter]:
        """Return the parameters that the outputs depend on."""

    @abstractmethod
    def _apply_first_layer(
        self, vectors: Tensor, embedding_ids: Tensor, pooling: Tensor | None, dropout: SharedDropout, dtype: torch.dtype
    ) -> Float[Tensor, "heads rows hidden"]: ...

    def copy_state(self, head_index: int) -> HeadState:
        """Return a copy of the weights of one head."""
        parameters = self.named_parameters()
        return {name.replace("_", "."): parameter.detach()[head_index].clone() for name, parameter in parameters}

    def forward(
        self, inputs: ProbeInputs, batch: ProbeBatch, example_count: int, dropout: SharedDropout, dtype: torch.dtype
    ) -> Float[Tensor, "heads targets outputs"]:
        """Return the outputs for each target of `batch`.

        Args:
            inputs: The features of the task.
            batch: The indices into `inputs`, on the device of the heads.
            example_count: The number of examples in `batch`.
            dropout: The dropout of this step.
            dtype: The precision of the first layer. The output layer is always float32.
        """
        pooling = None
        chunks = [batch.key_indices]
        if inputs.pools_in_head:
            example_numbers = torch.arange(1, example_count + 1, device=batch.example_numbers.device)
            pooling = (batch.example_numbers == example_numbers[:, None]).float()
        elif not torch.is_grad_enabled():
            chunks = list(batch.key_indices.split(ITEM_CHUNK_SIZE))
        outputs = []
        for key_indices in chunks:
            hidden = self._apply_first_layer(*inputs.look_up(key_indices), pooling, dropout, dtype)
            hidden = dropout("hidden", F.relu(hidden))
            outputs.append(_apply_stacked_linear(hidden.float(), self.output_weight, self.output_bias))
        return torch.cat(outputs, dim=1).index_select(1, batch.output_indices)

    def _sum_embeddings(self, embedding_ids: Int[Tensor, "items columns"]) -> Float[Tensor, "heads items width"]:
        head_offsets = torch.arange(self.head_count, device=embedding_ids.device) * self.embedding_weight.shape[1]
        embeddings = F.embedding(embedding_ids + head_offsets[:, None, None], self.embedding_weight.flatten(0, 1))
        return embeddings.squeeze(2) if embedding_ids.shape[1] == 1 else embeddings.sum(2)


class StandardizedHeads(StackedHeads):
    """Read standardized vectors. Embeddings are added after the first layer, so narrow vectors do not limit them."""

    @classmethod
    def create_initial_state(cls, inputs: ProbeInputs, hidden_width: int, output_count: int) -> HeadState:
        """Return randomly initialized weights of one head for `inputs`."""
        state = _create_mlp_state(
            inputs.embedding_count, hidden_width, max(inputs.width, 1), hidden_width, output_count
        )
        state["embedding.weight"] *= _EMBEDDING_SCALE
        return state

    def get_trained_parameters(self, inputs: ProbeInputs) -> list[nn.Parameter]:
        """Return the parameters that the outputs depend on."""
        parameters = [self.hidden_bias, self.output_weight, self.output_bias]
        if inputs.width:
            parameters.append(self.hidden_weight)
        if inputs.has_embedding_ids:
            parameters.append(self.embedding_weight)
        return parameters

    def _apply_first_layer(
        self, vectors: Tensor, embedding_ids: Tensor, pooling: Tensor | None, dropout: SharedDropout, dtype: torch.dtype
    ) -> Float[Tensor, "heads rows hidden"]:
        hidden = self.hidden_bias[:, None]
        if vectors.shape[1]:
            # All heads read the same vectors, so their first layers are one wide layer.
            weight = self.hidden_weight.flatten(0, 1).to(dtype)
            hidden = linear(vectors.to(dtype), weight, self.hidden_bias.flatten().to(dtype))
            hidden = hidden.unflatten(1, (self.head_count, -1)).transpose(0, 1)
        if embedding_ids.shape[1]:
            hidden = self._sum_embeddings(embedding_ids) + hidden
        return hidden


class LayerNormHeads(StackedHeads):
    """Read unscaled vectors plus embeddings through a layer norm, as the paper's probe does."""

    norm_weight: nn.Parameter
    norm_bias: nn.Parameter

    @classmethod
    def create_initial_state(cls, inputs: ProbeInputs, hidden_width: int, output_count: int) -> HeadState:
        """Return randomly initialized weights of one head for `inputs`."""
        width = inputs.width or _EMBEDDING_ONLY_WIDTH
        state = _create_mlp_state(inputs.embedding_count, width, width, hidden_width, output_count)
        return state | {"norm.weight": torch.ones(width), "norm.bias": torch.zeros(width)}

    def get_trained_parameters(self, inputs: ProbeInputs) -> list[nn.Parameter]:
        """Return all parameters."""
        return list(self.parameters())

    def _apply_first_layer(
        self, vectors: Tensor, embedding_ids: Tensor, pooling: Tensor | None, dropout: SharedDropout, dtype: torch.dtype
    ) -> Float[Tensor, "heads rows hidden"]:
        x = self._sum_embeddings(embedding_ids)
        if vectors.shape[1]:
            x = x + vectors
        x = self._apply_layer_norm(x)
        if pooling is None:
            x = dropout("input", x.to(dtype))
        else:
            sums = torch.bmm(pooling.expand(self.head_count, -1, -1), dropout("input", x))
            x = (sums / pooling.sum(1, keepdim=True)).to(dtype)
        return _apply_stacked_linear(x, self.hidden_weight.to(dtype), self.hidden_bias.to(dtype))

    def _apply_layer_norm(self, x: Float[Tensor, "heads items width"]) -> Float[Tensor, "heads items width"]:
        if self.head_count == 1:
            return F.layer_norm(x, x.shape[2:], self.norm_weight[0], self.norm_bias[0], _LAYER_NORM_EPS)
        normalized = F.layer_norm(x, x.shape[2:], eps=_LAYER_NORM_EPS)
        return torch.addcmul(self.norm_bias[:, None], normalized, self.norm_weight[:, None])


def get_heads_class(protocol: EvaluationProtocol) -> type[StackedHeads]:
    """Return the architecture that `protocol` uses."""
    return StandardizedHeads if protocol.standardizes_features else LayerNormHeads


def _create_mlp_state(
    embedding_count: int, embedding_width: int, input_width: int, hidden_width: int, output_count: int
) -> dict[str, Tensor]:
    layers = {
        "embedding": nn.Embedding(embedding_count, embedding_width, padding_idx=PADDING_ID),
        "hidden": nn.Linear(input_width, hidden_width),
        "output": nn.Linear(hidden_width, output_count),
    }
    return dict(nn.ModuleDict(layers).state_dict())


def _apply_stacked_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Float[Tensor, "heads rows outputs"]:
    if len(weight) == 1:
        return linear(x.squeeze(0), weight.squeeze(0), bias.squeeze(0))[None]
    return torch.baddbmm(bias[:, None], x, weight.mT)
