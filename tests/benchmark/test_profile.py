import numpy as np
import pytest
from benchmark.benchmark_support import FunctionTokenizer
from scipy.spatial.distance import cdist

from aminoaseed import load_tokenizer
from aminoaseed.benchmark.profile import measure_profile


def count_neighbors(chain, radius):
    return (cdist(chain.coords[:, 1], chain.coords[:, 1]) < radius).sum(1)


@pytest.mark.parametrize(
    ("assign_states", "low", "high"),
    [
        (lambda chain: count_neighbors(chain, 19.9), 0, 0),
        (lambda chain: count_neighbors(chain, 24), 0.2, 0.9),
        (lambda chain: np.full(len(chain), len(chain)), 1, 1),
    ],
)
def test_locality_counts_changes_beyond_20_angstroms(assign_states, low, high):
    profile = measure_profile(FunctionTokenizer("neighbors", np.ones((1024, 1)), assign_states))
    assert low <= profile["changed_by_cut"] <= high
    assert (profile["bits_per_residue"], profile["sees_sequence"]) == (10, False)


def test_amino_acids_depend_on_the_sequence_but_not_on_noise():
    profile = measure_profile(load_tokenizer("amino-acid"))
    assert (profile["sees_sequence"], profile["changed_by_noise"]) == (True, 0)
