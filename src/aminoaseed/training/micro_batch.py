"""Selection of the largest micro-batch that fits in GPU memory, in place of gradient accumulation."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from aminoaseed.data.datamodule import PackedBatchDataset
from aminoaseed.data.sampling import SampleIndex
from aminoaseed.data.store import TRAIN, Store
from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.batch import Batch
from aminoaseed.training.config import FitConfig
from aminoaseed.training.trainer import TrainerSettings

# Weights, gradients, two optimizer moments, and the buffers of communication or of a CUDA graph.
_PARAMETER_COPY_COUNT = 6
# A CUDA graph holds its activations while validation or the next capture allocates its own.
_ACTIVATION_MEMORY_FRACTION = 0.4


def enlarge_micro_batch(
    settings: TrainerSettings, config: FitConfig, network: Autoencoder, store: Store
) -> TrainerSettings:
    """Return `settings` with as many accumulated batches merged into one as fit in the memory of a CUDA device.

    The chains of each optimizer step do not change. Nothing is merged if `trainer.accumulate_grad_batches` or
    `data.alignments` is set.
    """
    is_fixed = config.trainer.get("accumulate_grad_batches") is not None or config.data.alignments is not None
    if settings.device.type != "cuda" or settings.accumulation_count == 1 or is_fixed:
        return settings
    longest_index = store.splits[TRAIN][int(np.argmax(store.get_lengths(TRAIN)))]
    batch = PackedBatchDataset(store, config.data.crop)[[SampleIndex(longest_index, 0.0)] * settings.batch_size]
    if not isinstance(batch, Batch):
        raise batch
    free_bytes, total_bytes = torch.cuda.mem_get_info(settings.device)
    # All ranks must choose the same size, and only the total memory is the same for all.
    available_bytes = free_bytes if settings.world_size == 1 else total_bytes
    available_bytes -= _PARAMETER_COPY_COUNT * sum(parameter.nbytes for parameter in network.parameters())
    batch_bytes = _measure_activation_bytes(network, batch, settings)
    return merge_batches(settings, _ACTIVATION_MEMORY_FRACTION * available_bytes / batch_bytes)


def merge_batches(settings: TrainerSettings, max_factor: float) -> TrainerSettings:
    """Multiply the batch size of `settings` by the largest divisor of its accumulation count up to `max_factor`."""
    count = settings.accumulation_count
    factor = max(
        (divisor for divisor in range(1, count + 1) if count % divisor == 0 and divisor <= max_factor), default=1
    )
    return replace(settings, batch_size=settings.batch_size * factor, accumulation_count=count // factor)


def _measure_activation_bytes(network: Autoencoder, batch: Batch, settings: TrainerSettings) -> int:
    device = settings.device
    # A training pass may update buffers, so it runs on a copy.
    network = deepcopy(network).to(device).train()
    for parameter in network.parameters():
        parameter.grad = torch.zeros_like(parameter)
    dtype = torch.float16 if settings.precision == "16-mixed" else torch.bfloat16
    with torch.cuda.device(device), torch.random.fork_rng(devices=[device]):
        torch.cuda.reset_peak_memory_stats()
        baseline_bytes = torch.cuda.memory_allocated()
        with torch.autocast("cuda", dtype, enabled=settings.precision != "32-true"):
            losses = network(batch.to(device)).losses
        torch.stack([loss.mean for loss in losses.values()]).sum().backward()
        return max(1, torch.cuda.max_memory_allocated() - baseline_bytes)
