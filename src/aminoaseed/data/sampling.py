"""Selection of the samples of each batch. It depends only on the seed and the step, so a resumed run is identical."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class SampleIndex(NamedTuple):
    """Identify a sample: its index in the dataset, and the position of its crop, from 0 (start) to below 1 (end)."""

    dataset_index: int
    crop_fraction: float


@dataclass
class ResumableBatchSampler:
    """Yield one rank's training batches, shuffled for each epoch, starting at the current optimizer step.

    The samples that do not fill an epoch's last optimizer step are skipped in that epoch. If there are too few
    samples for one step, they are repeated.

    Args:
        indices: The dataset indices to draw from.
        batch_size: The number of samples in each batch.
        seed: The seed of the order and of the crops.
        rank: The index of this process.
        world_size: The number of processes.
        accumulation_count: The number of batches of each rank in one optimizer step.
        get_step: Returns the number of completed optimizer steps.
    """

    indices: Sequence[int]
    batch_size: int
    seed: int
    rank: int = 0
    world_size: int = 1
    accumulation_count: int = 1
    get_step: Callable[[], int] = lambda: 0

    def __len__(self) -> int:
        samples_per_step = self.batch_size * self.world_size * self.accumulation_count
        step_count = max(1, len(self.indices) // samples_per_step)
        return step_count * self.accumulation_count

    def __iter__(self) -> Iterator[list[SampleIndex]]:
        batch_count = len(self)
        epoch, first_batch = divmod(self.get_step() * self.accumulation_count, batch_count)
        yield from self._iterate_epoch(epoch, range(first_batch, batch_count))
        # Lightning may request `len(self)` batches although the run resumed inside an epoch.
        if first_batch:
            yield from self._iterate_epoch(epoch + 1, range(first_batch))

    def _iterate_epoch(self, epoch: int, batch_indices: range) -> Iterator[list[SampleIndex]]:
        generator = np.random.default_rng([self.seed, epoch])
        shape = (len(self), self.world_size, self.batch_size)
        dataset_indices = np.resize(generator.permutation(self.indices), shape)[:, self.rank]
        crop_fractions = generator.random(shape)[:, self.rank]
        for batch_index in batch_indices:
            samples = zip(dataset_indices[batch_index].tolist(), crop_fractions[batch_index].tolist(), strict=True)
            yield [SampleIndex(*sample) for sample in samples]


def build_evaluation_batches(
    indices: Sequence[int], batch_size: int, rank: int, world_size: int
) -> list[list[SampleIndex]]:
    """Return the batches of `rank`, with centered crops, such that each of `indices` occurs once over all ranks.

    All `world_size` ranks get equally many batches of at most `batch_size` samples; the last may be empty.
    """
    samples = [SampleIndex(index, 0.5) for index in indices[rank::world_size]]
    batch_count = math.ceil(len(indices) / world_size / batch_size)
    return [samples[index * batch_size : (index + 1) * batch_size] for index in range(batch_count)]
