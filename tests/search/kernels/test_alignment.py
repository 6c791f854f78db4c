import os
import subprocess
import sys

import numpy as np
import pytest
from biotite.sequence import Alphabet, GeneralSequence
from biotite.sequence.align import SubstitutionMatrix, align_optimal

from aminoaseed.search.kernels.alignment import (
    align_local,
    allocate_state,
    compute_global_score,
    fill_matches,
    stripe_scores,
)


def align_with_biotite(substitution, **options):
    alphabets = [Alphabet(range(length)) for length in substitution.shape]
    sequences = [GeneralSequence(alphabet, range(len(alphabet))) for alphabet in alphabets]
    matrix = SubstitutionMatrix(*alphabets, substitution.astype(np.int32))
    return align_optimal(*sequences, matrix, max_number=1, **options)[0].score


def generate_cases(count):
    """Yield score matrices whose best alignments have long gaps, with gap costs."""
    random = np.random.default_rng(0)
    for _ in range(count):
        shape = random.choice([1, 2, 7, 16, 17, 32, 33, 70, 150], 2)
        substitution = random.integers(-30, 12, shape)
        pair_count = random.integers(0, shape.min() + 1)
        rows, columns = (np.sort(random.choice(length, pair_count, replace=False)) for length in shape)
        substitution[rows, columns] = random.integers(10, 90, pair_count)
        yield substitution, int(random.integers(4, 40)), int(random.integers(0, 4))


def test_local_alignment_matches_biotite():
    for substitution, gap_open, gap_extend in generate_cases(200):
        expected = align_with_biotite(substitution, gap_penalty=(-gap_open, -gap_extend), local=True)
        score, pairs = align_local(substitution, gap_open, gap_extend)
        assert score == expected

        gap_lengths = np.diff(pairs, axis=0) - 1
        assert (gap_lengths >= 0).all()
        gap_costs = gap_open + (gap_lengths[gap_lengths > 0] - 1) * gap_extend
        assert substitution[pairs[:, 0], pairs[:, 1]].sum() - gap_costs.sum() == expected

        scores = stripe_scores(substitution.T, np.int16)
        assert fill_matches(scores, gap_open, gap_extend, scores.copy(), allocate_state(scores))[0] == expected


def test_int16_score_saturates():
    scores = stripe_scores(np.eye(100) * 1000, np.int16)
    assert fill_matches(scores, 10, 1, scores.copy(), allocate_state(scores))[0] == 32767


def test_global_score_matches_biotite():
    for substitution, gap_penalty, _ in generate_cases(100):
        expected = align_with_biotite(substitution, gap_penalty=-gap_penalty)
        assert compute_global_score(substitution, gap_penalty) == expected
        assert compute_global_score(substitution / 8, gap_penalty / 8) == expected / 8


def test_global_score_of_an_empty_chain_is_the_gap_cost():
    assert compute_global_score(np.empty((0, 5)), 10) == -50


@pytest.mark.slow
def test_local_alignment_is_equal_without_processor_extensions(tmp_path):
    substitution = np.random.default_rng(0).integers(-30, 25, (150, 130))
    np.save(tmp_path / "scores.npy", substitution)
    program = f"import numpy, {align_local.__module__} as a; print(a.align_local(numpy.load('scores.npy'), 20, 1)[0])"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert int(output) == align_with_biotite(substitution, gap_penalty=(-20, -1), local=True)
