from dataclasses import replace

import numpy as np
import pytest
from benchmark.benchmark_support import (
    HYDROPHOBIC,
    FunctionTokenizer,
    create_task,
    is_hydrophobic,
    score_task,
)

from aminoaseed import load_tokenizer
from aminoaseed.data.tasks.task import TaskType

PROTOCOLS = ["protocol=default", "protocol=paper"]
HIGH_RATE = "probe.learning_rates=[0.03]"


@pytest.fixture(scope="module")
def binary_task():
    return create_task(TaskType.BINARY, is_hydrophobic)


@pytest.fixture(scope="module")
def regression_task():
    return create_task(TaskType.REGRESSION, lambda chain: chain.b_factors)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("tokenizer", "overrides", "low", "high"),
    [
        ("amino-acid", [], 0.97, 1),
        ("amino-acid", ["representation=ids"], 0.97, 1),
        ("amino-acid", ["mask=0.5"], 0.7, 0.93),
        ("amino-acid", ["mask=1", "representation=ids"], 0.35, 0.65),
        ("constant", [], 0.35, 0.65),
        ("position", ["amino_acids=true", "representation=codes"], 0.95, 1),
    ],
)
def test_ablation_controls_what_the_probe_can_learn(binary_task, protocol, tokenizer, overrides, low, high):
    steps = "probe.steps=80" if protocol == "protocol=paper" else "probe.steps=30"
    assert low <= score_task(binary_task, tokenizer, protocol, HIGH_RATE, steps, *overrides).value <= high


def test_validation_selects_ids_when_code_vectors_hide_the_label(binary_task):
    amino_acids = load_tokenizer("amino-acid")
    tokenizer = FunctionTokenizer("equal-vectors", np.ones((21, 2)), amino_acids.assign_states)
    codes_score = score_task(binary_task, tokenizer, HIGH_RATE, "representation=codes")
    selected_score = score_task(binary_task, tokenizer, HIGH_RATE)
    assert (codes_score.value, codes_score.details["probe_input"]) == (0.5, "codes")
    assert (selected_score.value, selected_score.details["probe_input"]) == (1, "ids")


def test_validation_selects_codes_when_ids_do_not_generalize(binary_task):
    # Each residue has its own id, so only the code vectors carry information to the validation split.
    chains = [example.chain for example in binary_task.examples]
    starts = dict(zip(chains, np.cumsum([0, *map(len, chains)]), strict=False))
    codebook = np.concatenate([is_hydrophobic(chain) for chain in chains])[:, None]
    tokenizer = FunctionTokenizer("unique-ids", codebook, lambda chain: starts[chain] + np.arange(len(chain)))
    score = score_task(binary_task, tokenizer, HIGH_RATE, "probe.steps=10")
    assert (score.value, score.details["probe_input"]) == (1, "codes")


def classify_residues(chain):
    return [0 if letter in HYDROPHOBIC else 1 if letter in "DEKR" else 2 for letter in chain.sequence]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("task_type", "compute_labels", "classes", "metric"),
    [
        (TaskType.CLASSES, lambda chain: chain.sequence.count("C") > 1, ["few", "many"], "macro_f1"),
        (TaskType.RESIDUE_CLASSES, classify_residues, ["hydrophobic", "charged", "polar"], "macro_f1"),
        (TaskType.CHAIN_REGRESSION, lambda chain: 10 * is_hydrophobic(chain).mean() - 4, [], "spearman"),
    ],
)
def test_task_type_is_learned(protocol, task_type, compute_labels, classes, metric):
    task = create_task(task_type, compute_labels, classes)
    score = score_task(task, "amino-acid", protocol, HIGH_RATE, "probe.steps=60")
    assert (score.metric, score.details["task_type"]) == (metric, task_type.value)
    assert score.value > (0.5 if task_type.is_regression else 0.7)


@pytest.mark.parametrize(("task_type", "chance"), [(TaskType.BINARY, 0.5), (TaskType.REGRESSION, 0)])
def test_shuffled_labels_score_at_chance(task_type, chance):
    generator = np.random.default_rng(0)
    task = create_task(task_type, lambda chain: generator.permutation(is_hydrophobic(chain)))
    low, high = score_task(task, "amino-acid").compute_interval()
    assert chance - 0.2 < low - 0.02 < chance < high + 0.02 < chance + 0.2


def test_score_is_independent_of_feature_scale(regression_task):
    three_di = load_tokenizer("3di")
    scaled = FunctionTokenizer("scaled", 1000 * three_di.codebook + 5000, three_di.assign_states)
    expected = score_task(regression_task, three_di, "representation=codes").value
    assert score_task(regression_task, scaled, "representation=codes").value == pytest.approx(expected, abs=0.01)


def test_correlation_of_constant_input_is_undefined(regression_task):
    assert np.isnan(score_task(regression_task, "constant", "probe.steps=2").value)


def test_seeds_are_averaged_and_widen_the_interval(regression_task):
    overrides = ["probe.steps=1", "probe.learning_rates=[1e-9]"]
    single_scores = [score_task(regression_task, "amino-acid", *overrides, f"seed={seed}") for seed in (1, 2, 3)]
    score = score_task(regression_task, "amino-acid", *overrides, "seed=1", "seeds=3")
    assert score.value == pytest.approx(np.mean([single.value for single in single_scores]))
    assert score.resampled.std() > np.mean([single.resampled for single in single_scores], axis=0).std()


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("split", ["train", "validation", "test"])
def test_split_with_one_class_is_undefined(protocol, split):
    task = create_task(TaskType.CLASSES, lambda chain: len(chain) > 50, ["short", "long"])
    examples = [replace(item, labels=0 * item.labels) if item.split == split else item for item in task.examples]
    score = score_task(replace(task, examples=examples), "constant", protocol, "probe.steps=1", HIGH_RATE)
    assert np.isnan(score.value)
    assert f"{split} split are equal" in score.details["note"]


def test_leaked_sequences_and_groups_are_counted():
    generator = np.random.default_rng(0)
    task = create_task(TaskType.BINARY, is_hydrophobic)
    examples = []
    for example in task.examples:
        sequence = "".join(generator.choice(list("ACDEFGHIKLMNPQRSTVWY"), len(example.chain)))
        examples.append(replace(example, chain=example.chain.replace(sequence=sequence)))
    training_example = examples[task.splits["train"][0]]
    first, second, third = task.splits["test"][:3]
    examples[first] = replace(
        examples[first], chain=examples[first].chain.replace(sequence=training_example.chain.sequence)
    )
    for index in (second, third):
        examples[index] = replace(examples[index], group=training_example.group)
    details = score_task(replace(task, examples=examples), "constant", "probe.steps=1").details
    assert (details["leaked_sequences"], details["leaked_groups"]) == (1, 2)
