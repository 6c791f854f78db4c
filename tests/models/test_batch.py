import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from aminoaseed.models.batch import build_batch, pad_batch
from aminoaseed.models.layout import build_layout


def build_blank_batch(lengths):
    residue_count = sum(lengths)
    return build_batch(np.zeros((residue_count, 4, 3)), np.arange(residue_count), np.zeros(residue_count), lengths)


@given(st.lists(st.integers(1, 1500), min_size=1, max_size=150))
def test_padding_appends_masked_chains_within_the_declared_bounds(lengths):
    batch = build_blank_batch(lengths)
    padded = pad_batch(batch)
    layout = padded.layout
    assert layout.lengths[: len(lengths)] == tuple(lengths)
    assert 1 <= min(layout.lengths) <= max(layout.lengths) <= layout.max_length
    assert layout.chain_lengths.tolist() == list(layout.lengths)
    assert layout.tile_count >= batch.layout.tile_count
    assert torch.equal(padded.residue_numbers[layout.mask], batch.residue_numbers)
    assert padded.residue_count <= 1.07 * batch.residue_count + 128


def test_padded_training_batches_have_few_shapes():
    random = np.random.default_rng(0)
    batches = [pad_batch(build_blank_batch(random.integers(40, 420, 32).tolist())) for _ in range(100)]
    assert len({(batch.residue_count, batch.layout.tile_count) for batch in batches}) < 30


def test_layout_operations_stay_within_chains():
    layout = build_layout([3, 1, 2])
    values = torch.arange(1.0, 7.0)
    assert layout.average_by_chain(values).tolist() == [2, 4, 5.5]
    assert layout.shift_rows(values, 1).tolist() == [2, 3, 0, 0, 6, 0]
    assert layout.shift_rows(values, -2).tolist() == [0, 0, 1, 0, 0, 0]
    assert not layout.has_offset(6).any()
