import numpy as np
import pytest
from benchmark.benchmark_support import evaluate
from biotite.sequence import ProteinSequence
from biotite.sequence.align import SubstitutionMatrix, align_optimal
from scipy.stats import pearsonr
from support import needs_reference, read_sample_chains

from aminoaseed.benchmark.evaluators.sensitivity import SensitivityEvaluator
from aminoaseed.benchmark.runner import run_benchmark
from aminoaseed.data.tasks.suite import ConformerPair


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_similarity_is_biotite_global_alignment_score(protocol):
    chains = read_sample_chains()
    pairs = [
        ConformerPair(chains[index][:40], chains[index + 1][: 30 + 5 * index], (index / 9, 1)) for index in range(5)
    ]
    evaluation = evaluate(SensitivityEvaluator, pairs, "amino-acid", f"protocol={protocol}")
    alphabet = ProteinSequence().alphabet
    matrix = SubstitutionMatrix(alphabet, alphabet, 100 * np.eye(len(alphabet), dtype=int))
    expected = []
    for pair in pairs:
        sequences = ProteinSequence(pair.first.sequence), ProteinSequence(pair.second.sequence)
        score = align_optimal(*sequences, matrix, gap_penalty=-10, max_number=1)[0].score
        expected.append(score if protocol == "paper" else score / np.mean(list(map(len, sequences))))
    assert evaluation.figures["sensitivity"]["similarity"] == pytest.approx(expected)
    assert evaluation.scores[0].value == pytest.approx(pearsonr(expected, range(5))[0])


def test_pair_that_is_too_short_for_tm_align_is_skipped():
    peptide, *chains = [read_sample_chains()[0][:length] for length in (5, 40, 50, 60, 80)]
    pairs = [ConformerPair(chain, chains[-1]) for chain in (peptide, *chains[:-1])]
    score = evaluate(SensitivityEvaluator, pairs, "3di").scores[0]
    assert score.details["chains"] == 6
    assert score.value > 0.9


@needs_reference
@pytest.mark.slow
@pytest.mark.parametrize(("protocol", "expected"), [("paper", [51.88, 56.54]), ("default", [71.36, 76.16])])
def test_three_di_reproduces_correlations_on_fold_switching(real_data, tmp_path, protocol, expected):
    # The values of `paper` are from the paper's Table 3.
    settings = {"protocol": protocol, "controls": False, "resamples": 2, "tasks": ["fold_switching"]}
    results = run_benchmark(real_data / "suite", "3di", tmp_path, device="cpu", **settings)
    assert [100 * record.score.value for record in results.scores[:2]] == pytest.approx(expected, abs=1)
