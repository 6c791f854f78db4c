"""Check golden encodings and the files that commit 7a5b696 wrote, through the released interface only.

These tests must pass unchanged after refactoring, so they use neither tests/support.py nor tests/conftest.py.
"""

import csv
import json
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aminoaseed import Encoding, load_tokenizer, read_chains
from aminoaseed.commands import main
from aminoaseed.structures import examples

FIXTURE_DIRECTORY = Path(__file__).parent / "version_1"
# 1hyh_a has two chain breaks; 1abi_h has one, and insertion codes.
GOLDEN_NAMES = ["d1cih__", "1hyh_a", "1abi_h", "1a5z_a", "1kdq_a"]
TOKEN_FILE_NAMES = GOLDEN_NAMES[:2]
TRAINING_NAMES = ["d1cih__", "d2pcbb_", "1kdq_a", "1os8_a"]
TASK_NAMES = [*TRAINING_NAMES, "d1crj__", "1a0j_a", "1hyh_a", "d1lfma_"]
# Rounding differs between instruction sets, which can resolve a tie between two codes differently.
MINIMUM_EQUAL_FRACTION = 0.995
TINY_SETTINGS = [
    "--config=small",
    "model.encoder={width: 16, heads: 2}",
    "model.quantizer={codes: 32, width: 8}",
    "model.decoder={width: 16, heads: 2, blocks: 1}",
    "model.pair_width=8",
    "data.crop=32",
    "data.validation_crop=48",
    "data.batch_size=2",
    "trainer.accelerator=cpu",
]
RESUME_SETTINGS = [*TINY_SETTINGS, "trainer.max_steps=20", "optimizer.lr=0.003", "trainer.log_every_n_steps=1"]
BENCHMARK_SETTINGS = ["cache=cache", "probe.steps=30", "probe.hidden=8", "resamples=50", "controls=false"]
# Version 1 probed code vectors only. This is the upgrade step that the changelog gives.
BENCHMARK_SETTINGS += ["representation=codes"]
RESULT_KEY_COLUMNS = ("tokenizer", "protocol", "perspective", "task", "split", "metric")


@pytest.fixture(autouse=True)
def copy_fixtures(tmp_path, monkeypatch):
    """Run each test in `tmp_path`, on a copy of the fixtures and with its own cache directory."""
    shutil.copytree(FIXTURE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user_cache"))


@cache
def find_structure(name):
    (path,) = [path for path in examples.example_files() if path.name == f"{name}.pdb.gz"]
    return path


@cache
def read_example_chain(name):
    return read_chains(find_structure(name))[0]


def copy_structures(names, output_directory):
    Path(output_directory).mkdir(parents=True)
    for name in names:
        shutil.copy(find_structure(name), output_directory)


def create_suite():
    copy_structures(TASK_NAMES, "structures")
    copy_structures(["d2pcbb_", "1os8_a"], "suite/sets/held_out")
    Path("suite/tasks").mkdir()
    shutil.copy("b_factor.csv", "suite/tasks")


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def read_results(directory):
    rows = read_csv(f"{directory}/results.csv")
    return {tuple(row[column] for column in RESULT_KEY_COLUMNS): row for row in rows}


def read_token_rows(path):
    if path.endswith(".jsonl"):
        return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
    return pq.read_table(path).to_pylist()


def read_golden_array(tokenizer_key, name, field):
    with np.load("expected/encodings.npz") as arrays:
        return arrays[f"{tokenizer_key}/{name}/{field}"]


def read_tokenizer_id(tokenizer_key):
    return read_json("expected/tokenizer_ids.json")[tokenizer_key]


def assert_equal_except_ties(actual_arrays, expected_arrays):
    assert [np.shape(array) for array in actual_arrays] == [np.shape(array) for array in expected_arrays]
    assert np.mean(np.concatenate(actual_arrays) == np.concatenate(expected_arrays)) >= MINIMUM_EQUAL_FRACTION


def assert_decoded_files(directory, tokenizer_key):
    chains = [chain for path in Path(directory).glob("*.pdb") for chain in read_chains(path)]
    assert len(chains) == len(TOKEN_FILE_NAMES)
    chains_by_sequence = {chain.sequence: chain for chain in chains}
    for name in TOKEN_FILE_NAMES:
        original = read_example_chain(name)
        decoded = chains_by_sequence[original.sequence]
        assert_array_equal(decoded.residue_numbers, original.residue_numbers)
        assert_allclose(decoded.coords[:, :3], read_golden_array(tokenizer_key, name, "decoded"), atol=0.02)


def assert_report_contains(source, names, numbers):
    """Check that the report on `source` has each of `names`, and each of `numbers` to five significant digits."""
    assert main(["report", source, "-o", "report.html"]) == 0
    page = Path("report.html").read_text(encoding="utf-8")
    for name in names:
        assert name in page
    page_numbers = np.array(re.findall(r"\d+\.\d{3,}", page), dtype=float)
    for number in numbers:
        assert np.isclose(page_numbers, abs(number), rtol=1e-5, atol=0).any(), number


@pytest.mark.parametrize(
    ("tokenizer_key", "source", "options", "has_golden_vectors"),
    [
        ("compact", "compact", {}, True),
        ("compact_4", "compact", {"levels": 4}, True),
        ("3di", "3di", {}, False),
        ("protein-blocks", "protein-blocks", {}, False),
        ("tiny", "export", {}, True),
    ],
)
def test_encoding_matches_golden_data(tokenizer_key, source, options, has_golden_vectors):
    tokenizer = load_tokenizer(source, device="cpu", **options)
    encodings = tokenizer.encode([read_example_chain(name) for name in GOLDEN_NAMES])
    expected_tokens = [read_golden_array(tokenizer_key, name, "tokens") for name in GOLDEN_NAMES]
    assert_equal_except_ties([encoding.tokens for encoding in encodings], expected_tokens)
    for name, encoding, tokens in zip(GOLDEN_NAMES, encodings, expected_tokens, strict=True):
        assert encoding.tokenizer_id == read_tokenizer_id(tokenizer_key)
        assert_array_equal(encoding.residue_numbers, read_golden_array(tokenizer_key, name, "residue_numbers"))
        if has_golden_vectors:
            # The golden slice is [::8, :16]. A vector is comparable only where the tokens of all levels are equal.
            is_equal = (encoding.tokens == tokens).reshape(len(tokens), -1).all(axis=1)[::8]
            expected_vectors = read_golden_array(tokenizer_key, name, "vectors")
            assert_allclose(encoding.vectors[::8, :16][is_equal], expected_vectors[is_equal], atol=1e-4)


def test_compact_geometry_matches_golden_data():
    encodings = load_tokenizer("compact", device="cpu").encode([read_example_chain(name) for name in GOLDEN_NAMES])
    expected_geometry = [read_golden_array("compact", name, "geometry") for name in GOLDEN_NAMES]
    assert_equal_except_ties([encoding.geometry for encoding in encodings], expected_geometry)
    for name, encoding in zip(GOLDEN_NAMES, encodings, strict=True):
        assert_array_equal(encoding.jumps, read_golden_array("compact", name, "jumps"))
        assert_allclose(encoding.geometry_rmsd, read_golden_array("compact", name, "geometry_rmsd"), atol=0.005)


@pytest.mark.parametrize("name", TOKEN_FILE_NAMES)
@pytest.mark.parametrize(
    ("tokenizer_key", "source", "fields"),
    [("compact", "compact", ["geometry", "jumps"]), ("tiny", "export", ["tokens"])],
)
def test_golden_ids_decode_to_recorded_coordinates(tokenizer_key, source, fields, name):
    encoding = Encoding(**{field: read_golden_array(tokenizer_key, name, field) for field in fields})
    (chain,) = load_tokenizer(source, device="cpu").decode([encoding])
    assert_allclose(chain.coords[:, :3], read_golden_array(tokenizer_key, name, "decoded"), atol=0.02)


@pytest.mark.parametrize("path", ["token_files/compact.parquet", "token_files/compact.jsonl", "shards"])
def test_compact_token_file_decodes(path):
    assert main(["decode", path, "-o", "decoded"]) == 0
    assert_decoded_files("decoded", "compact")


def test_trained_token_file_decodes_with_its_export():
    assert main(["decode", "token_files/tiny.parquet", "--tokenizer", "export", "-o", "decoded"]) == 0
    assert_decoded_files("decoded", "tiny")


def test_trained_token_file_is_rejected_by_another_export():
    other_export = "sweep/trial-879eabfd/export"
    assert main(["decode", "token_files/tiny.parquet", "--tokenizer", other_export, "-o", "decoded"]) == 2
    assert not list(Path("decoded").glob("*.pdb"))


@pytest.mark.parametrize(("tokenizer_key", "file_name"), [("compact", "compact.parquet"), ("tiny", "tiny.parquet")])
def test_token_file_loads_as_tokenizer(tokenizer_key, file_name):
    tokenizer = load_tokenizer(f"token_files/{file_name}", device="cpu")
    encodings = tokenizer.encode([read_example_chain(name) for name in TOKEN_FILE_NAMES])
    for name, encoding in zip(TOKEN_FILE_NAMES, encodings, strict=True):
        assert_array_equal(encoding.tokens, read_golden_array(tokenizer_key, name, "tokens"))


@pytest.mark.parametrize(
    ("path", "output", "options"),
    [
        ("token_files/compact.parquet", "new.parquet", ["--tokenizer", "compact"]),
        ("token_files/compact.jsonl", "new.jsonl", ["--tokenizer", "compact", "--levels", "4"]),
        ("token_files/tiny.parquet", "new.parquet", ["--tokenizer", "export", "--vectors"]),
        ("shards", "new_shards", ["--tokenizer", "compact"]),
    ],
)
def test_encode_reproduces_token_file(path, output, options):
    inputs = [str(find_structure(name)) for name in TOKEN_FILE_NAMES]
    assert main(["encode", *inputs, "--device", "cpu", "-o", output, *options]) == 0
    actual_rows, expected_rows = read_token_rows(output), read_token_rows(path)
    assert len(actual_rows) == len(expected_rows) == len(TOKEN_FILE_NAMES)
    exact_columns = ["name", "chain_id", "sequence", "residue_numbers", "insertion_codes", "residue_names"]
    exact_columns += ["tokenizer_id", "codes", "jumps"]
    assert actual_rows[0].get("geometry_codebook") == expected_rows[0].get("geometry_codebook")
    for actual, expected in zip(actual_rows, expected_rows, strict=True):
        assert actual.keys() >= expected.keys()
        for column in exact_columns:
            assert actual.get(column) == expected.get(column), column
    assert_equal_except_ties([row["tokens"] for row in actual_rows], [row["tokens"] for row in expected_rows])


def test_shard_directory_rejects_other_inputs():
    expected_rows = read_token_rows("shards")
    assert main(["encode", str(find_structure("1kdq_a")), "--device", "cpu", "-o", "shards"]) == 2
    assert read_token_rows("shards") == expected_rows


def test_store_trains_like_its_source_structures():
    # Longer runs from random weights diverge between instruction sets, so compare one step on the same CPU.
    copy_structures(TRAINING_NAMES, "training")
    metrics = {}
    for source in ("store", "training"):
        assert main(["fit", *TINY_SETTINGS, "trainer.max_steps=1", f"data.path={source}", f"run_dir={source}_run"]) == 0
        metrics[source] = read_json(f"{source}_run/summary.json")["metrics"]
    assert metrics["store"]["size/training_chains"] == 3
    assert metrics["store"]["validation/chains"] == 1
    assert metrics["store"] == pytest.approx(metrics["training"], rel=1e-4)


def test_unfinished_run_resumes_from_checkpoint():
    copy_structures(TRAINING_NAMES, "training")
    assert main(["fit", *RESUME_SETTINGS, "data.path=training", "run_dir=unfinished_run"]) == 0
    actual = read_json("unfinished_run/summary.json")["metrics"]
    expected = read_json("expected/resumed_summary.json")["metrics"]
    assert actual["validation/loss"] == pytest.approx(40.212734, abs=1e-3)
    assert {name: actual[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    # The fixture logged step 5 only. A restart would reach the same loss, but would log every step from 1.
    logged_steps = [int(row["step"]) for row in read_csv("unfinished_run/metrics.csv") if row["train/loss"]]
    assert logged_steps == [5, *range(11, 21)]


def test_unfinished_run_rejects_other_settings():
    copy_structures(TRAINING_NAMES, "training")
    assert main(["fit", *RESUME_SETTINGS, "seed=7", "data.path=training", "run_dir=unfinished_run"]) == 2
    assert read_json("unfinished_run/run.json") == read_json(FIXTURE_DIRECTORY / "unfinished_run/run.json")


def test_saved_probe_gives_recorded_predictions():
    structure = str(find_structure("d2pcbb_"))
    assert main(["probe", "--load", "probe", "--predict", structure, "--device", "cpu", "-o", "predictions.csv"]) == 0
    actual_rows, expected_rows = read_csv("predictions.csv"), read_csv("expected/predictions.csv")
    for column in ("chain", "residue", "amino_acid"):
        assert [row[column] for row in actual_rows] == [row[column] for row in expected_rows]
    actual = [float(row["prediction"]) for row in actual_rows]
    expected = [float(row["prediction"]) for row in expected_rows]
    # A tie may change the token of one residue, and so its prediction.
    assert np.count_nonzero(~np.isclose(actual, expected, rtol=0, atol=1e-4)) <= 1


def test_report_shows_benchmark_results():
    assert_report_contains("results", ["tiny", "3di", "b_factor", "held_out"], [0.217716, 0.812211, 14.0762])


def test_benchmark_reproduces_results():
    create_suite()
    tokenizers = ["--tokenizer", "tiny=export", "--tokenizer", "3di"]
    assert main(["bench", "suite", *tokenizers, "--device", "cpu", "-o", "new_results", *BENCHMARK_SETTINGS]) == 0
    actual_rows = read_results("new_results")
    for key, expected in read_results("results").items():
        for column in ("value", "low", "high"):
            expected_value = pytest.approx(float(expected[column] or "nan"), rel=0.005, abs=0.005, nan_ok=True)
            assert float(actual_rows[key][column] or "nan") == expected_value, (key, column)


def test_benchmark_adds_rows_to_existing_results():
    create_suite()
    expected_rows = read_results("results")
    options = ["--tokenizer", "protein-blocks", "--only", "utilization", "--device", "cpu"]
    assert main(["bench", "suite", *options, "-o", "results", *BENCHMARK_SETTINGS]) == 0
    actual_rows = read_results("results")
    assert {key[0] for key in actual_rows.keys() - expected_rows.keys()} == {"protein-blocks"}
    for key, expected in expected_rows.items():
        for column in ("value", "low", "high", "tokenizer_id"):
            assert actual_rows[key][column] == expected[column], (key, column)


def test_report_shows_sweep_trials():
    assert_report_contains("sweep", ["learning-rates", "optimizer.lr"], [40.60445, 40.500595])


def test_finished_sweep_runs_no_trial_again():
    summaries = sorted(Path("sweep").glob("*/summary.json"))
    assert len(summaries) == 2
    modification_times = [path.stat().st_mtime_ns for path in summaries]
    assert main(["sweep", "sweep.yaml", "-o", "sweep"]) == 0
    assert sorted(Path("sweep").glob("*/summary.json")) == summaries
    assert [path.stat().st_mtime_ns for path in summaries] == modification_times
    assert read_json("sweep/sweep.json")["trials"] == read_json(FIXTURE_DIRECTORY / "sweep/sweep.json")["trials"]
