import pickle
import shutil
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import list_sample_files, read_sample_chains

from aminoaseed import InputError
from aminoaseed.data.config import PrepareConfig
from aminoaseed.data.prepare import prepare_store
from aminoaseed.data.store import Store

FIELDS = ("coords", "residue_numbers", "insertion_codes", "residue_names", "cb", "b_factors")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("store")
    prepare_store(list_sample_files(), directory, PrepareConfig())
    return Store(directory)


def test_store_returns_the_original_chains(store):
    assert len(store) == len(read_sample_chains())
    for index, expected in enumerate(read_sample_chains()):
        assert (store[index].label, store[index].sequence) == (expected.label, expected.sequence)
        for field in FIELDS:
            np.testing.assert_array_equal(getattr(store[index], field), getattr(expected, field))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 50)), max_size=5), st.none() | st.integers(1, 400))
def test_read_crops_equals_slicing_the_chains(store, crops, max_length):
    expected = [read_sample_chains()[index][start:][:max_length] for index, start in crops]
    residues = store.read_crops([index for index, _ in crops], [start for _, start in crops], max_length)
    assert residues.lengths == tuple(map(len, expected))
    assert residues.sequence == "".join(chain.sequence for chain in expected)
    assert residues.coords.tobytes() == b"".join(chain.coords.tobytes() for chain in expected)
    assert residues.residue_numbers.tolist() == [number for chain in expected for number in chain.residue_numbers]


def test_store_verifies_each_chain_once(store, monkeypatch):
    verified_sizes = []
    crc32 = zlib.crc32

    def record_crc32(content):
        verified_sizes.append(len(content))
        return crc32(content)

    monkeypatch.setattr(zlib, "crc32", record_crc32)
    new_store = Store(store.directory)
    new_store.read_crops([0, 1, 0], [0, 0, 5], 10)
    assert len(new_store[1]) == store.chain_lengths[1]
    assert verified_sizes == store.chain_lengths[:2].tolist()


def test_subsampled_splits_are_nested_and_survive_pickling(store):
    subsets = []
    for fraction in (0.25, 0.5):
        subsampled = Store(store.directory)
        subsampled.subsample_training_split(fraction)
        subsets.append(set(pickle.loads(pickle.dumps(subsampled)).splits["train"]))
    assert subsets[0] < subsets[1] < set(store.splits["train"])


def test_store_rejects_corrupt_files_and_newer_versions(store, tmp_path):
    directory = shutil.copytree(store.directory, tmp_path / "store")
    content = bytearray((directory / "residues.bin").read_bytes())
    content[0] ^= 1
    (directory / "residues.bin").write_bytes(content)
    with pytest.raises(InputError, match="checksum mismatch"):
        Store(directory)[0]
    with pytest.raises(InputError, match="checksum mismatch"):
        Store(directory).read_crops([0], [20], 10)
    (directory / "residues.bin").write_bytes(content[:100])
    with pytest.raises(InputError, match="has 100 bytes"):
        Store(directory)
    (directory / "store.json").write_text('{"format": "aminoaseed-store", "format_version": 99}')
    with pytest.raises(InputError, match="upgrade"):
        Store(directory)
