"""Small tasks, tokenizers and settings for the benchmark's tests."""

import numpy as np
import torch
from support import read_csv, read_sample_chains

from aminoaseed import load_tokenizer
from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.config import BenchConfig
from aminoaseed.benchmark.evaluators.base import BenchmarkContext
from aminoaseed.benchmark.evaluators.effectiveness import EffectivenessEvaluator
from aminoaseed.benchmark.probe.inputs import ProbeFeatures
from aminoaseed.data.tasks.task import Example, Task
from aminoaseed.tokenizers.baselines.alphabet import AlphabetTokenizer
from aminoaseed.utils.config import build_settings

CPU = torch.device("cpu")
QUICK_OVERRIDES = ["probe.steps=2", "probe.hidden=8", "resamples=50"]
QUICK_SETTINGS = {"probe": {"steps": 2, "hidden": 8}, "resamples": 50, "controls": False, "device": "cpu"}
HYDROPHOBIC = "AILMFVW"


class FunctionTokenizer(AlphabetTokenizer):
    """Assign the ids that `function(chain)` returns."""

    def __init__(self, name, codebook, function):
        super().__init__(name, codebook)
        self.function = function

    def assign_states(self, chain):
        return self.function(chain)


def create_config(*overrides):
    return build_settings(
        BenchConfig,
        overrides=["probe.steps=40", "probe.hidden=32", "resamples=100", "probe.precision=fp32", *overrides],
    )


def create_candidate(tokenizer):
    tokenizer = load_tokenizer(tokenizer, device="cpu") if isinstance(tokenizer, str) else tokenizer
    return BenchmarkCandidate(tokenizer.info.label, tokenizer)


def create_task(task_type, compute_labels, classes=()):
    """Return a task on two fragments of each example chain, labeled with `compute_labels(fragment)`."""
    splits = ["train", "validation", "test", "train"]
    examples = []
    for index, chain in enumerate(read_sample_chains()):
        for fragment in (chain[:50], chain[52:105]):
            labels = np.broadcast_to(compute_labels(fragment), len(fragment)).astype(np.float32)
            examples.append(Example(fragment, labels, splits[index % 4], fragment.digest))
    return Task("task", task_type, examples, classes)


def create_features(task, tokenizer, representation="codes"):
    candidate = create_candidate(tokenizer)
    chains = [example.chain for example in task.examples]
    return ProbeFeatures(candidate.tokenizer, representation, candidate.encode_chains(chains))


def is_hydrophobic(chain):
    return np.array([letter in HYDROPHOBIC for letter in chain.sequence])


def evaluate(evaluator_class, dataset, tokenizer, *overrides):
    candidate = create_candidate(tokenizer)
    context = BenchmarkContext(create_config(*overrides), [candidate], CPU)
    return evaluator_class("dataset", dataset, context).evaluate(candidate)


def score_task(task, tokenizer, *overrides):
    return evaluate(EffectivenessEvaluator, task, tokenizer, *overrides).scores[0]


def read_rows(path, **cells):
    """Return the rows of the table at `path` that have the values `cells`."""
    return [row for row in read_csv(path) if cells.items() <= row.items()]
