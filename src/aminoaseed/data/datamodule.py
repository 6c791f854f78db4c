"""The LightningDataModule that batches a store, a labeled task or aligned pairs."""

import signal
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from aminoaseed.data.sampling import ResumableBatchSampler, SampleIndex, build_evaluation_batches
from aminoaseed.data.store import TRAIN, VALIDATION, Store
from aminoaseed.data.tasks.task import Task
from aminoaseed.models.batch import Batch, build_batch, encode_amino_acids, pack_chains
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.signals import STOP_SIGNALS


class SampleSource(Protocol):
    """Define training samples other than single chains, such as `AlignedPairs`."""

    @property
    def splits(self) -> Mapping[str, Sequence[int]]:
        """Return the sample indices of `train` and of `validation`."""

    def build_batch(self, samples: Sequence[SampleIndex], crop: int, /) -> Batch:
        """Build the batch of `samples`, with at most `crop` residues in each chain."""


@dataclass
class PackedBatchDataset(Dataset[Batch | InputError]):
    """Map a list of samples of `source` to a batch with at most `crop` residues in each chain."""

    source: Store | Task | SampleSource
    crop: int | None

    def __getitem__(self, samples: list[SampleIndex]) -> Batch | InputError:
        try:
            if isinstance(self.source, Store):
                batch = self._read_store_batch(self.source, samples)
            elif isinstance(self.source, Task):
                batch = self._read_task_batch(self.source, samples)
            else:
                assert self.crop is not None
                batch = self.source.build_batch(samples, self.crop)
        except InputError as error:
            # Raised in a worker process, its message would be replaced by a traceback.
            return error
        return batch._replace(dataset_indices=tuple(sample.dataset_index for sample in samples))

    def _get_crop_start(self, length: int, crop_fraction: float) -> int:
        if self.crop is None or length <= self.crop:
            return 0
        return int(crop_fraction * (length - self.crop + 1))

    def _read_store_batch(self, store: Store, samples: list[SampleIndex]) -> Batch:
        indices = [sample.dataset_index for sample in samples]
        starts = [self._get_crop_start(int(store.chain_lengths[index]), fraction) for index, fraction in samples]
        residues = store.read_crops(indices, starts, self.crop)
        amino_acids = encode_amino_acids(residues.sequence)
        return build_batch(residues.coords, residues.residue_numbers, amino_acids, residues.lengths)

    def _read_task_batch(self, task: Task, samples: list[SampleIndex]) -> Batch:
        chains = []
        labels = [np.empty(0, np.float32)]
        for index, crop_fraction in samples:
            chain = task[index]
            chain_labels = task.examples[index].labels
            if self.crop is not None and len(chain) > self.crop:
                start = self._get_crop_start(len(chain), crop_fraction)
                chain = chain[start : start + self.crop]
                chain_labels = chain_labels[start : start + self.crop]
            chains.append(chain)
            labels.append(chain_labels)
        return pack_chains(chains)._replace(labels=torch.from_numpy(np.concatenate(labels)))


class TimedDataLoader(DataLoader[Any]):
    """Load batches, and add the time that the consumer waits for them to `wait_seconds`."""

    wait_seconds = 0.0

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        return self._time_batches(super().__iter__())

    def _time_batches(self, batches: Iterator[Batch | InputError]) -> Iterator[Batch]:
        start_time = time.perf_counter()
        for batch in batches:
            if isinstance(batch, InputError):
                raise batch
            self.wait_seconds += time.perf_counter() - start_time
            yield batch
            start_time = time.perf_counter()


class ChainDataModule(LightningDataModule):
    """Serve packed batches to the VQ-VAE and to the probe.

    It divides the samples among the ranks itself, so the Trainer needs `use_distributed_sampler=False`.

    Args:
        chains: A store or a labeled task.
        batch_size: The number of samples in a training batch of one rank.
        crop: The maximum residue count of a training chain; longer chains are cropped at random.
        validation_crop: The maximum residue count of any other chain; longer chains are cropped at the center.
        seed: The seed of the order and of the crops.
        workers: The number of processes that build training batches; 0 builds them in this process.
        evaluation_batch_size: The number of samples in any other batch (default: `batch_size`).
        sample_source: The samples to serve instead of the single chains of `chains`.
    """

    def __init__(
        self,
        chains: Store | Task,
        batch_size: int,
        crop: int | None = None,
        validation_crop: int | None = None,
        seed: int = 0,
        workers: int = 0,
        evaluation_batch_size: int | None = None,
        sample_source: SampleSource | None = None,
    ) -> None:
        super().__init__()
        self.chains = chains
        self.batch_size = batch_size
        self.crop = crop
        self.validation_crop = validation_crop
        self.seed = seed
        self.workers = workers
        self.evaluation_batch_size = evaluation_batch_size or batch_size
        self.sample_source = chains if sample_source is None else sample_source

    def train_dataloader(self) -> TimedDataLoader:
        """Return the loader of this rank's training batches, which starts at the trainer's current step."""
        indices = self.sample_source.splits[TRAIN]
        sampler = ResumableBatchSampler(indices, self.batch_size, self.seed, *self._get_rank_and_world_size())
        trainer = self.trainer
        if trainer is not None:
            sampler.accumulation_count = trainer.accumulate_grad_batches
            sampler.get_step = lambda: trainer.global_step
        return self._create_loader(sampler, self.crop, self.workers)

    def val_dataloader(self) -> TimedDataLoader:
        """Return the loader of this rank's validation batches."""
        return self.split_dataloader(VALIDATION)

    def split_dataloader(self, split: str) -> TimedDataLoader:
        """Return the loader of this rank's evaluation batches of `split`."""
        indices = self.sample_source.splits[split]
        batches = build_evaluation_batches(indices, self.evaluation_batch_size, *self._get_rank_and_world_size())
        return self._create_loader(batches, self.validation_crop, worker_count=0)

    def _get_rank_and_world_size(self) -> tuple[int, int]:
        if self.trainer is None:
            return 0, 1
        return self.trainer.global_rank, self.trainer.world_size

    def _create_loader(self, batches: Iterable[Any], crop: int | None, worker_count: int) -> TimedDataLoader:
        # No pin_memory: its thread would invalidate the capture of a CUDA graph. `Batch.to` pins instead.
        return TimedDataLoader(
            PackedBatchDataset(self.sample_source, crop),
            sampler=batches,
            batch_size=None,
            collate_fn=_return_unchanged,
            num_workers=worker_count,
            persistent_workers=worker_count > 0,
            # A fork server would exit on a signal to the whole job, and its workers with it.
            multiprocessing_context="spawn" if worker_count else None,
            worker_init_fn=_ignore_stop_signals if self.trainer else None,
        )


def _ignore_stop_signals(_worker_index: int) -> None:
    # A signaled run finishes its step, which needs the workers. The Trainer then shuts them down.
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)


def _return_unchanged(batch: Any) -> Any:
    # The default conversion would copy each tuple of a batch to a list, element by element.
    return batch
