from hypothesis import given
from hypothesis import strategies as st

from aminoaseed.data.sampling import ResumableBatchSampler, build_evaluation_batches

SIZES = st.integers(1, 4)


@given(st.integers(64, 100), SIZES, SIZES, SIZES)
def test_ranks_draw_distinct_samples_in_an_epoch(sample_count, batch_size, world_size, accumulation_count):
    indices = []
    for rank in range(world_size):
        sampler = ResumableBatchSampler(range(sample_count), batch_size, 0, rank, world_size, accumulation_count)
        indices += [sample.dataset_index for batch in sampler for sample in batch]
    samples_per_step = batch_size * world_size * accumulation_count
    assert len(indices) == len(set(indices)) == sample_count - sample_count % samples_per_step


@given(st.integers(0, 9))
def test_sampler_continues_at_the_current_step(step):
    def list_batches(first_step):
        return list(ResumableBatchSampler(range(21), 2, 0, accumulation_count=2, get_step=lambda: first_step))

    all_batches = list_batches(0) + list_batches(5) + list_batches(10)
    assert all_batches[:10] != all_batches[10:20]
    assert list_batches(step) == all_batches[2 * step : 2 * step + 10]


@given(st.integers(0, 20), SIZES, SIZES)
def test_evaluation_has_each_sample_once_and_equal_batch_counts(sample_count, batch_size, world_size):
    ranks = [build_evaluation_batches(range(sample_count), batch_size, rank, world_size) for rank in range(world_size)]
    assert len({len(batches) for batches in ranks}) == 1
    indices = [sample.dataset_index for batches in ranks for batch in batches for sample in batch]
    assert sorted(indices) == list(range(sample_count))
