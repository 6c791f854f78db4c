import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import apply_random_transform, read_sample_chains

from aminoaseed import Chain
from aminoaseed.data.splitting import choose_validation, extract_kmers, find_near_duplicates


@given(st.integers(0, 10_000))
def test_choose_validation_keeps_trimmed_and_mutated_copies_together(seed):
    generator = np.random.default_rng(seed)
    kmers = []
    for _protein in range(15):
        letters = generator.choice(list("ACDEFGHIKLMNPQRSTVWY"), 120)
        for _copy in range(3):
            mutated = letters.copy()
            mutated[generator.integers(120, size=2)] = "A"
            sequence = "".join(mutated[generator.integers(10) : 120 - generator.integers(10)])
            kmers.append(extract_kmers(Chain(sequence, np.zeros((len(sequence), 3, 3)), check_geometry=False)))
    is_validation = choose_validation(kmers, 0.2, seed).reshape(15, 3)
    assert is_validation.sum() == 9
    assert (is_validation.all(axis=1) == is_validation.any(axis=1)).all()


def test_find_near_duplicates_compares_polyglycine_backbones_by_shape():
    first, second = (Chain("G" * 90, read_sample_chains()[index].coords[:90]) for index in (0, -1))
    queries = [extract_kmers(apply_random_transform(first, 0)), extract_kmers(second)]
    assert find_near_duplicates(queries, [extract_kmers(first)]).tolist() == [True, False]
