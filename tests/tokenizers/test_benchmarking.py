"""Run plug-ins and token files through `aminoaseed bench`."""

import re
from pathlib import Path

import pytest
from support import read_csv, read_sample_chains
from tokenizer_support import PLUGIN_NAME, write_json_lines, write_module, write_plugin

pytestmark = pytest.mark.slow
QUICK_SETTINGS = ["probe.steps=40", "probe.hidden=16", "resamples=20", "controls=false"]


def read_task_rows(directory):
    rows = read_csv(directory / "results.csv")
    return {row["tokenizer"]: row for row in rows if (row["task"], row["metric"]) == ("b_factor", "spearman")}


def test_plugin_of_the_docs_is_checked_and_scored(command, suite, monkeypatch, tmp_path):
    page = (Path(__file__).parents[2] / "docs/tokenizers.md").read_text(encoding="utf-8")
    write_module(monkeypatch, tmp_path, re.search(r"```python\n(# my_tokenizer.py.*?)```", page, re.DOTALL)[1])
    assert command("check", "my_tokenizer:Burial")[0] == 0
    arguments = ["--tokenizer", "my_tokenizer:Burial", "-o", "results", "tasks=[b_factor]", *QUICK_SETTINGS]
    assert command("bench", suite, *arguments)[0] == 0
    assert float(read_task_rows(tmp_path / "results")["my_tokenizer:Burial"]["value"]) > 0.2


def test_two_levels_score_alike_as_plugin_and_as_token_file(command, suite, monkeypatch, tmp_path):
    ranks = "chain.b_factors.argsort().argsort() * 4 // len(chain)"
    encoding = f"Encoding(tokens=np.stack([np.zeros(len(chain), int), {ranks}], 1))"
    write_plugin(monkeypatch, tmp_path, encoding, "codebook = None; codes = 4")
    assert command("encode", suite, "--tokenizer", PLUGIN_NAME, "-o", "tokens.parquet")[0] == 0
    arguments = ["--tokenizer", PLUGIN_NAME, "--tokenizer", "tokens.parquet", "-o", "results", *QUICK_SETTINGS]
    assert command("bench", suite, *arguments)[0] == 0
    rows = read_task_rows(tmp_path / "results")
    assert rows[PLUGIN_NAME]["value"] == rows["tokens.parquet"]["value"]
    assert float(rows[PLUGIN_NAME]["value"]) > 0.5


def test_tokenizers_are_scored_on_the_residues_that_all_cover(command, suite, tmp_path):
    half_chains = [chain[::2] for chain in read_sample_chains()[1:]]
    token_rows = [
        {
            "name": chain.name,
            "chain_id": chain.chain_id,
            "vectors": chain.b_factors[:, None].tolist(),
            "residue_numbers": chain.residue_numbers.tolist(),
            "insertion_codes": chain.insertion_codes.tolist(),
        }
        for chain in half_chains
    ]
    path = write_json_lines(tmp_path / "half.jsonl", token_rows)
    arguments = ["--tokenizer", "amino-acid", "--tokenizer", path, "-o", tmp_path / "results", "tasks=[b_factor]"]
    assert command("bench", suite, *arguments, *QUICK_SETTINGS)[0] == 0
    rows = read_task_rows(tmp_path / "results")
    assert rows["amino-acid"]["residues"] == rows["half.jsonl"]["residues"]
    assert float(rows["half.jsonl"]["coverage"]) == pytest.approx(0.49, abs=0.02)
