"""A forward and backward pass as one CUDA graph for each batch shape."""

import logging
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from aminoaseed.models.batch import Batch

TOTAL_LOSS = "loss"
log = logging.getLogger(__name__)


class _CapturedGraph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Batch
    losses: Tensor


class GraphedTrainingStep:
    """Compute a network's losses and gradients by replaying CUDA graphs.

    The first batch of each shape runs eagerly, which also compiles and initializes its kernels, and the second is
    captured. The total loss carries the gradients into autograd, so clipping, accumulation, DDP and ZeRO-2 see an
    ordinary backward pass.

    Args:
        network: A module on a CUDA device that maps a padded `Batch` to any output.
        reduce_losses: Maps that output to named scalars. The one named `loss` is differentiated.
    """

    def __init__(self, network: nn.Module, reduce_losses: Callable[[Any], dict[str, Tensor]]) -> None:
        self._network = network
        self._reduce_losses = reduce_losses
        self._parameters = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self._gradients = [torch.zeros_like(parameter) for parameter in self._parameters.values()]
        self._used_indices: list[int] = []
        self._loss_names: list[str] = []
        self._stream = torch.cuda.Stream()
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[Hashable, _CapturedGraph] = {}
        self._seen_shapes: set[Hashable] = set()
        self._max_residue_count = 0
        self._capture_failed = False

    @property
    def graph_count(self) -> int:
        """Return the number of batch shapes that are replayed."""
        return len(self._graphs)

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        """Return the named losses of `batch`, which `pad_batch` has padded. Call `backward` before the next call."""
        # A graph would keep the lengths of the batch that it captured, so components must not read them.
        batch = batch._replace(layout=batch.layout._replace(lengths=()))
        tensor_shapes = tuple(tensor.shape for tensor in batch.list_tensors())
        shape = (tensor_shapes, batch.layout.max_length, batch.layout.tile_count)
        if shape in self._seen_shapes and shape not in self._graphs and not self._capture_failed:
            self._capture(shape, batch)
        self._seen_shapes.add(shape)

        if captured := self._graphs.get(shape):
            for static_tensor, tensor in zip(captured.batch.list_tensors(), batch.list_tensors(), strict=True):
                static_tensor.copy_(tensor)
            captured.graph.replay()
            values = captured.losses.clone()
        else:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                values = self._compute_gradients(batch)
            torch.cuda.current_stream().wait_stream(self._stream)

        losses = dict(zip(self._loss_names, values, strict=True))
        parameters = list(self._parameters.values())
        used_parameters = [parameters[index] for index in self._used_indices]
        used_gradients = [self._gradients[index] for index in self._used_indices]
        losses[TOTAL_LOSS] = _PrecomputedGradients.apply(losses[TOTAL_LOSS], used_gradients, *used_parameters)
        return losses

    def _capture(self, shape: Hashable, batch: Batch) -> None:
        if len(batch.coords) > self._max_residue_count:
            # Smaller graphs can share the blocks of a larger one, but a larger graph would add blocks to the pool.
            self._max_residue_count = len(batch.coords)
            torch.cuda.synchronize()
            self._graphs.clear()
            self._memory_pool = torch.cuda.graph_pool_handle()
        static_batch = batch.map_tensors(torch.clone)
        graph = torch.cuda.CUDAGraph()
        try:
            # DataLoader and NCCL threads keep calling CUDA during the capture.
            with torch.cuda.graph(
                graph, pool=self._memory_pool, stream=self._stream, capture_error_mode="thread_local"
            ):
                losses = self._compute_gradients(static_batch)
        except RuntimeError:
            log.warning("CUDA graph capture failed; training continues without new graphs.", exc_info=True)
            self._capture_failed = True
        else:
            self._graphs[shape] = _CapturedGraph(graph, static_batch, losses)

    def _compute_gradients(self, batch: Batch) -> Tensor:
        """Write the gradients to `self._gradients` and return the stacked losses."""
        # The autograd nodes of the real parameters belong to the default stream, which a capture must not touch.
        aliases: dict[str, Tensor] = {name: nn.Parameter(value.detach()) for name, value in self._parameters.items()}
        device_type = batch.coords.device.type
        dtype = torch.get_autocast_dtype(device_type)
        with torch.autocast(device_type, dtype, torch.is_autocast_enabled(device_type), cache_enabled=False):
            output = torch.func.functional_call(self._network, aliases, (batch,))
            losses = self._reduce_losses(output)
        with torch.autocast(device_type, enabled=False):
            gradients = torch.autograd.grad(losses[TOTAL_LOSS], list(aliases.values()), allow_unused=True)
        self._loss_names = list(losses)
        self._used_indices = [index for index, gradient in enumerate(gradients) if gradient is not None]
        torch._foreach_copy_(
            [self._gradients[index] for index in self._used_indices],
            [gradients[index].contiguous() for index in self._used_indices],
        )
        return torch.stack([loss.detach().float() for loss in losses.values()])


class _PrecomputedGradients(torch.autograd.Function):
    """Attach known gradients of the parameters to a loss."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: list[Tensor], *parameters: Tensor) -> Tensor:
        ctx.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, *loss_gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *torch._foreach_mul(ctx.gradients, loss_gradients[0])
