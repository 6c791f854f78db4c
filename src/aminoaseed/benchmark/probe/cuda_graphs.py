"""Replay of the probe's forward and backward pass as CUDA graphs."""

from collections.abc import Callable

import torch
from torch.nn import functional as F

from aminoaseed.benchmark.probe.batches import ProbeBatch

_MIN_CAPACITY = 1024


def pad_batch(batch: ProbeBatch) -> ProbeBatch:
    """Append zeros to all tensors of `batch`, up to a common length that is a power of two."""
    max_length = max(_MIN_CAPACITY, *map(len, batch))
    capacity = 1 << (max_length - 1).bit_length()
    return ProbeBatch(*(F.pad(tensor, (0, capacity - len(tensor))) for tensor in batch))


class GraphedStep:
    """Run `step(batch)` with one kernel launch, by capturing a CUDA graph for each padded batch size.

    Args:
        step: A function that does not synchronize with the host, and whose only effect is to overwrite tensors that
            outlive it. It runs once more before each capture, as a warm-up.
        device: The CUDA device of `step`.
    """

    def __init__(self, step: Callable[[ProbeBatch], None], device: torch.device) -> None:
        self._step = step
        self._device = device
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, ProbeBatch]] = {}

    def __call__(self, batch: ProbeBatch) -> None:
        batch = pad_batch(batch)
        capacity = len(batch.targets)
        if capacity not in self._graphs:
            static_batch = batch.to(self._device)
            self._graphs[capacity] = self._capture(static_batch), static_batch
        graph, static_batch = self._graphs[capacity]
        for static_tensor, tensor in zip(static_batch, batch, strict=True):
            static_tensor.copy_(tensor, non_blocking=True)
        graph.replay()

    def _capture(self, static_batch: ProbeBatch) -> torch.cuda.CUDAGraph:
        stream = torch.cuda.Stream(self._device)
        stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(stream):
            self._step(static_batch)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            self._step(static_batch)
        return graph
