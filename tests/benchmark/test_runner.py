import json
import shutil
import sys

import numpy as np
import pytest
from benchmark.benchmark_support import QUICK_SETTINGS, read_rows

from aminoaseed import InputError, load_tokenizer, write_token_file
from aminoaseed.benchmark.evaluators import EVALUATORS
from aminoaseed.benchmark.evaluators.base import ChainSetEvaluator, Evaluation
from aminoaseed.benchmark.evaluators.effectiveness import EffectivenessEvaluator
from aminoaseed.benchmark.evaluators.sensitivity import SensitivityEvaluator
from aminoaseed.benchmark.runner import run_benchmark
from aminoaseed.data.tasks.task_tables import read_task
from aminoaseed.metrics.bootstrap import Bootstrap
from aminoaseed.metrics.statistics import create_mean_scorer
from aminoaseed.results.summary import read_summary
from aminoaseed.utils.tables import write_table

PLUGIN_SOURCE = """
import numpy as np
import aminoaseed

class Mutating:
    id = "1"
    codes = 3

    def encode(self, chains):
        for chain in chains:
            chain.coords[:] = 0
        return [aminoaseed.Encoding(tokens=np.arange(len(chain)) % 3) for chain in chains]

class TwoLevels:
    codes = 5

    def encode(self, chains):
        letters = [np.frombuffer(chain.sequence.encode(), np.uint8) - ord("A") for chain in chains]
        return [aminoaseed.Encoding(tokens=np.c_[ids // 5, ids % 5]) for ids in letters]
"""


class LengthEvaluator(ChainSetEvaluator):
    def evaluate(self, candidate):
        lengths = np.array([len(values) for _, values in self.get_features(candidate)])
        bootstrap = Bootstrap([chain.digest for chain in self.dataset], self.config.resamples)
        scorer = create_mean_scorer(lengths, bootstrap.group_indices)
        return Evaluation([bootstrap.compute_score(scorer, self.name, "test", "token_count")])


@pytest.fixture
def plugin_module(tmp_path, monkeypatch):
    (tmp_path / "benchmark_plugins.py").write_text(PLUGIN_SOURCE)
    monkeypatch.chdir(tmp_path)
    yield "benchmark_plugins"
    sys.modules.pop("benchmark_plugins", None)


def create_small_suite(suite, directory):
    """Copy `suite`, with a task `short` of one chain in each split and a table `few` of three pairs."""
    shutil.copytree(suite, directory)
    rows = read_rows(suite / "tasks/b_factor.csv")
    structures = {row["split"]: row["structure"] for row in reversed(rows)}.values()
    write_table(directory / "tasks/short.csv", list(rows[0]), [row for row in rows if row["structure"] in structures])
    write_table(directory / "pairs/few.csv", ["first", "second"], read_rows(suite / "pairs/same_protein.csv")[:3])
    return directory


def get_values(results, label):
    scores = [record.score for record in results.scores if record.tokenizer == label]
    return {(score.task, score.metric): score.value for score in scores}


def test_registered_evaluator_adds_a_perspective(suite, tmp_path, monkeypatch):
    monkeypatch.setitem(EVALUATORS, "length", f"{__name__}:LengthEvaluator")
    results = run_benchmark(suite, load_tokenizer("position"), tmp_path, only="length", **QUICK_SETTINGS)
    (row,) = read_rows(tmp_path / "results.csv")
    assert (row["tokenizer"], row["perspective"], row["metric"]) == ("position", "length", "token_count")
    assert 100 < float(row["low"]) < results.to_rows()[0]["value"] < float(row["high"])


@pytest.mark.slow
def test_resumed_run_equals_uninterrupted_run_and_has_no_absolute_path(suite, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(run / "export", "model")
    settings = {**QUICK_SETTINGS, "representation": "continuous", "cache": tmp_path / "cache"}
    monkeypatch.setattr("aminoaseed.benchmark.profile._CHAIN_COUNT", 2)
    monkeypatch.setattr("aminoaseed.benchmark.figure_data.tsne._MAX_POINT_COUNT", 50)
    settings["tasks"] = ["short", "few", "held_out"]
    suite = create_small_suite(suite, tmp_path / "suite")
    results = run_benchmark(suite, "model", "uninterrupted", **settings)
    assert {record.perspective for record in results.scores} == EVALUATORS.keys() - {"retrieval"}
    assert {record.representation for record in results.means} == {"continuous"}

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SensitivityEvaluator, "evaluate", interrupt)
        run_benchmark(suite, "model", "resumed", **settings)
    monkeypatch.setattr(EffectivenessEvaluator, "evaluate", lambda *_: pytest.fail("a finished probe was repeated"))
    run_benchmark(suite, "model", "resumed", **settings)
    for path in (tmp_path / "uninterrupted").rglob("*.*"):
        assert str(tmp_path).encode() not in path.read_bytes()
        if path.name != "tokenizers.csv" and path.suffix != ".npz":
            assert (tmp_path / "resumed" / path.relative_to(tmp_path / "uninterrupted")).read_text() == path.read_text()


def test_partial_rerun_after_a_label_change_updates_every_summary(suite, tmp_path):
    shutil.copytree(suite, tmp_path / "suite")
    other_table = shutil.copy(suite / "tasks/b_factor.csv", tmp_path / "suite/tasks/other.csv")
    arguments = (tmp_path / "suite", "amino-acid", tmp_path / "out")
    settings = {**QUICK_SETTINGS, "only": "effectiveness"}
    run_benchmark(*arguments, tasks=["b_factor", "other"], **settings)
    assert len({row["task_id"] for row in read_rows(tmp_path / "out/results.csv")}) == 1
    rows = [row | {"label": abs(float(row["label"]))} for row in read_rows(other_table)]
    write_table(other_table, list(rows[0]), rows)
    run_benchmark(*arguments, tasks=["other"], **settings)
    first, second = read_rows(tmp_path / "out/results.csv")
    assert first["task_id"] != second["task_id"]
    assert first["value"] != second["value"]
    expected = pytest.approx((float(first["value"]) + float(second["value"])) / 2, abs=1e-5)
    assert [float(row["value"]) for row in read_rows(tmp_path / "out/summary.csv")] == [expected]
    assert json.loads((tmp_path / "out/summary.json").read_text())["metrics"]["bench/regression"] == expected


def test_mean_validation_score_skips_a_degenerate_task_but_not_an_undefined_probe(suite, tmp_path):
    shutil.copytree(suite, tmp_path / "suite")
    rows = [row | {"label": "a"} for row in read_rows(suite / "tasks/family.csv")]
    write_table(tmp_path / "suite/tasks/degenerate.csv", list(rows[0]), rows)

    def run_task(name):
        settings = {**QUICK_SETTINGS, "only": "effectiveness", "tasks": [name]}
        run_benchmark(tmp_path / "suite", "constant", tmp_path / "out", **settings)
        return read_summary(tmp_path / "out")

    assert "bench/validation" not in run_task("degenerate")
    metrics = run_task("family")
    assert metrics["bench/validation"] == metrics["bench/family/validation"]
    # The correlation of constant predictions is undefined.
    assert "bench/validation" not in run_task("b_factor")
    assert "bench/validation" not in run_task("family")


def test_plugin_that_mutates_its_input_changes_no_other_score(suite, tmp_path, plugin_module):
    settings = {**QUICK_SETTINGS, "only": "utilization"}
    expected = run_benchmark(suite, "protein-blocks", "alone", cache="first", **settings)
    actual = run_benchmark(suite, [f"{plugin_module}:Mutating", "protein-blocks"], "both", cache="second", **settings)
    assert get_values(actual, "protein-blocks") == get_values(expected, "protein-blocks")


def test_token_file_without_the_test_split_is_skipped_and_limits_no_other_tokenizer(suite, tmp_path):
    task = read_task(suite / "tasks/b_factor.csv")
    chains = [example.chain for example in task.examples if example.split != "test"]
    write_token_file(tmp_path / "tokens.jsonl", load_tokenizer("amino-acid").encode(chains))
    tokenizers = ["amino-acid", tmp_path / "tokens.jsonl"]
    results = run_benchmark(suite, tokenizers, tmp_path, only="effectiveness", tasks=["b_factor"], **QUICK_SETTINGS)
    (record,) = results.scores
    assert (record.tokenizer, record.score.details["chains"]) == ("amino-acid", len(task.splits["test"]))


def test_plugin_with_two_levels_is_scored_on_both(suite, tmp_path, plugin_module):
    suite = create_small_suite(suite, tmp_path / "suite")
    tokenizers = [f"two={plugin_module}:TwoLevels", "amino-acid"]
    settings = QUICK_SETTINGS | {"probe": {"steps": 30, "hidden": 32, "learning_rates": [0.03]}}
    settings["only"] = ["effectiveness", "sensitivity", "utilization"]
    results = run_benchmark(suite, tokenizers, "out", tasks=["b_factor", "few", "held_out"], **settings)
    actual, expected = get_values(results, "two"), get_values(results, "amino-acid")
    # The two ids together identify the amino acid.
    for key in [("b_factor", "spearman"), ("few", "pearson")]:
        assert actual[key] == pytest.approx(expected[key], abs=0.08)
    assert actual["held_out", "utilization"] == 1
    assert results.profiles["two"]["bits_per_residue"] == pytest.approx(2 * np.log2(5))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("summary.csv", "a,b\n1,2\n"),
        ("results.csv", "notes"),
        ("summary.json", '{"format_version": 1, "metrics": {"validation/loss": 1}}'),
        ("summary.json", "[]"),
        ("run.json", "{}"),
    ],
)
def test_foreign_file_in_the_output_directory_is_rejected_before_any_work(suite, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=r"Cannot overwrite|is a training run"):
        run_benchmark(suite, "3di", tmp_path, **QUICK_SETTINGS)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]
