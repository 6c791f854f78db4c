import numpy as np
import pytest
import torch
from support import list_sample_files, read_sample_chains

from aminoaseed import InputError, load_tokenizer
from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.config import BenchConfig
from aminoaseed.benchmark.evaluators.base import BenchmarkContext
from aminoaseed.benchmark.evaluators.retrieval import RetrievalEvaluator
from aminoaseed.data.tasks.suite import RetrievalSet

FAMILIES = [path.parent.name for path in list_sample_files()]


def evaluate(tokenizer_name, labels, splits=None):
    candidate = BenchmarkCandidate(tokenizer_name, load_tokenizer(tokenizer_name, device="cpu"))
    context = BenchmarkContext(BenchConfig(resamples=10), [candidate], torch.device("cpu"))
    evaluator = RetrievalEvaluator("set", RetrievalSet(read_sample_chains(), labels, splits), context)
    evaluator.validate_dataset()
    return {score.metric: score for score in evaluator.evaluate(candidate).scores}


@pytest.mark.parametrize(("tokenizer_name", "low", "high"), [("3di", 0.95, 1), ("constant", 0, 0)])
def test_structure_tokens_find_each_family_and_a_constant_does_not(tokenizer_name, low, high):
    scores = evaluate(tokenizer_name, FAMILIES)
    assert list(scores) == ["family"]
    assert low <= scores["family"].value <= high


def test_shuffled_labels_are_not_found():
    assert evaluate("3di", np.random.default_rng(0).permutation(FAMILIES).tolist())["family"].value < 0.3


def test_only_test_rows_are_queries():
    labels = [f"a.{family}.{index % 2}.{index % 4}" for index, family in enumerate(FAMILIES)]
    scores = evaluate("3di", labels, ["train"] * (len(labels) - 3) + ["test"] * 3)
    assert list(scores) == ["family", "superfamily", "fold"]
    assert scores["fold"].details["chains"] == 3


@pytest.mark.parametrize(
    ("labels", "message"), [(["a"] * len(FAMILIES), "no false"), (range(len(FAMILIES)), "no query")]
)
def test_degenerate_labels_are_rejected(labels, message):
    with pytest.raises(InputError, match=message):
        evaluate("constant", list(map(str, labels)))
