import numpy as np
import pytest
from support import read_sample_chains

from aminoaseed.data.aligned_pairs import ANCHOR_COUNT, AlignedPairs, parse_cigar
from aminoaseed.data.store import RESIDUES_FILE, Store, append_chain, write_index
from aminoaseed.models.decoders.contrastive import ALIGNED_ROWS
from aminoaseed.utils.errors import InputError


@pytest.fixture
def store(tmp_path):
    """Return five fragments of one chain, so that aligned residues have equal coordinates."""
    chain = read_sample_chains()[0]
    starts = {"a": (0, "train"), "b": (10, "train"), "c": (20, "train"), "d": (0, "validation"), "e": (0, "validation")}
    with (tmp_path / RESIDUES_FILE).open("wb") as file:
        entries = [
            {"name": name, "chain_id": "A", "split": split} | append_chain(file, chain[start : start + 80])
            for name, (start, split) in starts.items()
        ]
    write_index(tmp_path, entries, "digest")
    return Store(tmp_path)


def load_pairs(store, *rows):
    path = store.directory / "pairs.csv"
    path.write_text("\n".join(["first,second,cigar", *rows]))
    return AlignedPairs(store, path)


def test_parse_cigar_returns_the_well_superposed_pairs():
    assert parse_cigar("2I1M2P3D1P").tolist() == [[1, 3], [2, 4], [6, 5]]


def test_batch_rows_are_aligned_after_cropping(store):
    pairs = load_pairs(store, "a,b_A,10D70P10I", "c,a,20I60P20D")
    batch = pairs.build_batch([(0, 0.0), (1, 0.5), (0, 0.99)], 32)
    assert batch.lengths == (32,) * 6
    anchors, positives = batch.extras[ALIGNED_ROWS].T
    assert len(anchors) == 6 * ANCHOR_COUNT
    np.testing.assert_array_equal(batch.backbone[anchors], batch.backbone[positives])
    chain_index = batch.layout.chain_index
    assert (chain_index[anchors] == chain_index[positives] ^ 1).all()
    assert chain_index[anchors].bincount().tolist() == [ANCHOR_COUNT] * 6


def test_no_validation_chain_is_in_a_training_pair(store):
    pairs = load_pairs(store, "a,d,80P", "a,b,10D70P", "d,e,80P", "a,absent,80P")
    assert {split: set(indices) for split, indices in pairs.splits.items()} == {"train": {1}, "validation": {2}}


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,b,80M", "line 2: cigar"), ("a,b,P80", "line 2: cigar"), ("d,e,80P", "no row names"), ("a,b,81P", "longer")],
)
def test_invalid_table_is_rejected(store, row, message):
    with pytest.raises(InputError, match=message):
        load_pairs(store, row).build_batch([(0, 0.5)], 32)
