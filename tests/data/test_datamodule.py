import shutil

import pytest
import torch

from aminoaseed import InputError
from aminoaseed.data.datamodule import ChainDataModule, PackedBatchDataset
from aminoaseed.data.sampling import SampleIndex
from aminoaseed.data.store import RESIDUES_FILE, Store
from aminoaseed.models.batch import pack_chains


def test_store_batch_equals_the_packed_crops(run):
    store = Store(run / "store")
    length = len(store[1])
    samples = [SampleIndex(0, 0.0), SampleIndex(1, 0.999999)]
    batch = PackedBatchDataset(store, 30)[samples]
    expected = pack_chains([store[0][:30], store[1][length - 30 :]])
    torch.testing.assert_close(batch.list_tensors(), expected.list_tensors(), equal_nan=True)
    assert batch.dataset_indices == (0, 1)
    assert PackedBatchDataset(store, length + 1)[samples[1:]].lengths == (length,)


def test_corrupt_store_is_reported_by_the_loader(run, tmp_path):
    directory = shutil.copytree(run / "store", tmp_path / "store")
    residues_path = directory / RESIDUES_FILE
    residues_path.write_bytes(bytes(residues_path.stat().st_size))
    with pytest.raises(InputError, match="checksum"):
        next(iter(ChainDataModule(Store(directory), 2).train_dataloader()))
