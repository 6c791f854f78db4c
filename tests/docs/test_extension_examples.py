"""Install each example of docs/code.md as its two header lines describe, and use it through the public functions."""

import ast
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from support import TINY_OVERRIDES, read_csv, read_sample_chains

import aminoaseed
from aminoaseed.benchmark.evaluators import EVALUATORS
from aminoaseed.models import registry as model_registry
from aminoaseed.models.parts import Decoder, Quantizer
from aminoaseed.tokenizers import registry as tokenizer_registry

CODE_PAGE = Path(__file__).parents[2] / "docs" / "code.md"


@pytest.fixture
def install_example(monkeypatch):
    """Return a function that imports the example at a module path, and returns its registry line."""

    def install(path):
        pattern = rf"```python\n# {path}\.py\n# (?P<registry_line>.*?)\n(?P<source>.*?)```"
        example = re.search(pattern, CODE_PAGE.read_text(encoding="utf-8"), re.DOTALL)
        module = ModuleType(f"aminoaseed.{path.replace('/', '.')}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(example["source"], vars(module))
        return example["registry_line"]

    return install


def register_line(monkeypatch, registry, line):
    ((name, target),) = ast.literal_eval(f"{{{line}}}").items()
    monkeypatch.setitem(registry, name, target)


def test_quantizer_and_decoder_train_and_export(install_example, monkeypatch, structures, tmp_path, command):
    register_line(monkeypatch, model_registry._COMPONENTS[Quantizer], install_example("models/quantizers/cosine"))
    register_line(monkeypatch, model_registry._COMPONENTS[Decoder], install_example("models/decoders/sequence"))
    overrides = ["model.quantizer.target=cosine", "model.quantizer.options.radius=2", "model.decoder.target=sequence"]
    overrides += ["loss.amino_acid=3", "trainer.max_steps=2", f"data.path={structures}", f"run_dir={tmp_path}"]
    status, output = command("fit", "--config", "small", *TINY_OVERRIDES, *overrides)
    assert status == 0, output
    tokenizer = aminoaseed.load_tokenizer(tmp_path, device="cpu")
    assert (tokenizer.codebook**2).sum(axis=1) == pytest.approx(4, abs=1e-4)
    assert not tokenizer.info.decodes
    assert tokenizer.info.validation["amino_acid"] > 0


def test_baseline_is_scored_by_the_evaluator(install_example, monkeypatch, suite, tmp_path):
    records = eval(install_example("tokenizers/baselines/contacts"), vars(tokenizer_registry))
    monkeypatch.setattr(tokenizer_registry, "BASELINE_RECORDS", tokenizer_registry.BASELINE_RECORDS + records)
    register_line(monkeypatch, EVALUATORS, install_example("benchmark/evaluators/repetition"))
    (encoding,) = aminoaseed.load_tokenizer("contacts").encode(read_sample_chains()[:1])
    assert encoding.tokens.min() >= 3

    aminoaseed.run_benchmark(suite, ["contacts", "constant"], tmp_path, only="repetition", controls=False)
    values = {row["tokenizer"]: float(row["value"]) for row in read_csv(tmp_path / "results.csv")}
    assert values["constant"] == 1
    assert 0 < values["contacts"] < 0.3
