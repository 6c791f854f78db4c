import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from benchmark.benchmark_support import QUICK_SETTINGS
from biotite.structure.io import load_structure
from scipy.stats import spearmanr
from support import list_sample_files, read_csv

from aminoaseed import Encoding, InputError, load_tokenizer, read_chains, write_token_file
from aminoaseed.benchmark.probe.prediction import predict_labels, write_predictions
from aminoaseed.benchmark.probe.training import train_probe
from aminoaseed.utils.tables import write_table


@pytest.fixture(scope="module")
def probe_directory(suite, tmp_path_factory):
    directory = tmp_path_factory.mktemp("probe")
    return train_probe(suite / "tasks/b_factor.csv", "amino-acid", directory, **QUICK_SETTINGS).directory


@pytest.mark.parametrize(
    "settings", [{"representation": "ids"}, {}, {"protocol": "paper", "amino_acids": True}], ids=str
)
def test_saved_probe_predicts_what_was_scored(suite, tmp_path, settings):
    table = suite / "tasks/b_factor.csv"
    results = train_probe(table, "protein-blocks", tmp_path, **QUICK_SETTINGS, **settings)
    rows = predict_labels(tmp_path, suite / "sets/held_out")
    predictions = {(Path(row["structure"]).name, row["residue"]): row["prediction"] for row in rows}
    test_rows = [row for row in read_csv(table) if row["split"] == "test"]
    pairs = [(predictions[Path(row["structure"]).name, row["residue"]], float(row["label"])) for row in test_rows]
    assert spearmanr(pairs)[0] == pytest.approx(results.scores[0].score.value, abs=1e-3)


def test_probe_remembers_the_levels_of_its_tokenizer(tmp_path):
    rows = [
        {"structure": path, "split": ["train", "validation"][index // 2], "label": "ab"[index % 2]}
        for index, path in enumerate(list_sample_files()[:4])
    ]
    write_table(tmp_path / "task.csv", list(rows[0]), rows)
    train_probe(tmp_path / "task.csv", "compact:levels=2", tmp_path, representation="codes", **QUICK_SETTINGS)
    assert len(predict_labels(tmp_path, list_sample_files()[0], device="cpu")) == 1
    with pytest.raises(InputError, match="Tokenizer mismatch"):
        predict_labels(tmp_path, list_sample_files()[0], "compact", device="cpu")


def test_chain_regression_predicts_on_the_scale_of_the_labels(tmp_path):
    rows = []
    for index, path in enumerate(list_sample_files()):
        melting_point = 300 + 400 * np.mean([letter == "G" for letter in read_chains(path)[0].sequence])
        rows.append({"structure": path, "split": "train" if index % 3 else "validation", "label": melting_point})
    write_table(tmp_path / "task.csv", list(rows[0]), rows)
    settings = {"task_type": "regression", "probe": {"steps": 40, "learning_rates": [0.01]}}
    train_probe(tmp_path / "task.csv", "amino-acid", tmp_path / "probe", device="cpu", **settings)
    predictions = predict_labels(tmp_path / "probe", list_sample_files())
    assert list(predictions[0]) == ["structure", "chain", "prediction"]
    labels = np.array([row["label"] for row in rows])
    assert np.median(np.abs([row["prediction"] for row in predictions] - labels)) < 0.5 * labels.std()


def test_residue_classes_are_predicted_by_name(tmp_path):
    names = {"G": "glycine", "A": "alanine"}
    rows = []
    for path, split in zip(list_sample_files()[-3:], ["train", "validation", "train"], strict=True):
        chain = read_chains(path)[0]
        for (number, code), letter in zip(chain.residue_ids(), chain.sequence, strict=True):
            label = names.get(letter, "other")
            rows.append({"structure": path, "residue": f"{number}{code}", "split": split, "label": label})
    write_table(tmp_path / "task.csv", list(rows[0]), rows)
    train_probe(
        tmp_path / "task.csv", "amino-acid", tmp_path, device="cpu", probe={"steps": 30, "learning_rates": [0.03]}
    )
    predictions = predict_labels(tmp_path, list_sample_files()[-1])
    assert [row["prediction"] for row in predictions] == [names.get(row["amino_acid"], "other") for row in predictions]
    assert all(1 / 3 < row["probability"] <= 1 for row in predictions)


@pytest.mark.parametrize("suffix", [".pdb", ".cif"])
def test_scores_are_written_as_b_factors(probe_directory, tmp_path, suffix):
    input_path, output_path = list_sample_files()[0], tmp_path / f"scores{suffix}"
    for _ in range(2):
        assert write_predictions(probe_directory, input_path, output_path) == (1, 0)
    atoms = load_structure(output_path, extra_fields=["b_factor"])
    expected = [row["prediction"] for row in predict_labels(probe_directory, input_path)]
    assert atoms.b_factor[atoms.atom_name == "CA"] == pytest.approx(expected, abs=0.006)
    with pytest.raises(InputError, match="one structure file"):
        write_predictions(probe_directory, list_sample_files()[:2], output_path)


def test_predictions_replace_only_earlier_predictions(probe_directory, suite, tmp_path):
    for _ in range(2):
        assert write_predictions(probe_directory, list_sample_files()[:2], tmp_path / "predictions.csv") == (2, 0)
    shutil.copy(suite / "tasks/b_factor.csv", tmp_path / "task.csv")
    (tmp_path / "model.pdb").write_text("HEADER\n")
    for path in (tmp_path / "task.csv", tmp_path / "model.pdb"):
        content = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            write_predictions(probe_directory, list_sample_files()[0], path)
        assert path.read_bytes() == content


def test_home_directory_is_expanded(probe_directory, tmp_path, monkeypatch):
    shutil.copytree(probe_directory, tmp_path / "probe")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert write_predictions("~/probe", list_sample_files()[0], "~/predictions.csv") == (1, 0)
    assert (tmp_path / "predictions.csv").exists()


def test_probe_rejects_another_tokenizer(probe_directory):
    with pytest.raises(InputError, match="Tokenizer mismatch"):
        predict_labels(probe_directory, list_sample_files()[0], "3di")


@pytest.mark.parametrize("output", ["tokens", "vectors"])
def test_probe_rejects_a_plugin_without_id_whose_weights_changed(suite, tmp_path, monkeypatch, output):
    module = ModuleType("retrained_plugin")
    weights = np.arange(256) % 7

    class Plugin:
        codes = 7 if output == "tokens" else None

        def encode(self, chains):
            ids = [weights[list(chain.sequence.encode())] for chain in chains]
            return [Encoding(**{output: row if self.codes else np.eye(7)[row]}) for row in ids]

    module.Plugin = Plugin
    monkeypatch.setitem(sys.modules, module.__name__, module)
    name = f"{module.__name__}:Plugin"
    train_probe(suite / "tasks/family.csv", name, tmp_path, **QUICK_SETTINGS)
    assert len(predict_labels(tmp_path, list_sample_files()[0], name)) == 1
    weights[:] = (weights + 1) % 7
    with pytest.raises(InputError, match="has changed since the probe was trained"):
        predict_labels(tmp_path, list_sample_files()[0], name)


def test_probe_of_a_token_file_accepts_only_files_of_the_same_model(suite, tmp_path):
    encodings = load_tokenizer("amino-acid").encode([read_chains(path)[0] for path in list_sample_files()])
    write_token_file(tmp_path / "training.jsonl", encodings)
    write_token_file(tmp_path / "same.jsonl", encodings[:1])
    write_token_file(tmp_path / "other.jsonl", [replace(encodings[0], tokenizer_id="0123456789abcdef")])
    train_probe(suite / "tasks/b_factor.csv", tmp_path / "training.jsonl", tmp_path, mask=0.5, **QUICK_SETTINGS)
    rows = predict_labels(tmp_path, list_sample_files()[0], tmp_path / "same.jsonl")
    # Masking applies to training only, so equal amino acids have equal predictions.
    assert len({(row["amino_acid"], row["prediction"]) for row in rows}) == len(set(encodings[0].sequence))
    with pytest.raises(InputError, match="Tokenizer mismatch"):
        predict_labels(tmp_path, list_sample_files()[0], tmp_path / "other.jsonl")


@pytest.mark.parametrize("offset", [10, -200, -1])
def test_corrupt_weights_are_rejected(probe_directory, tmp_path, offset):
    shutil.copytree(probe_directory, tmp_path, dirs_exist_ok=True)
    weights = bytearray((tmp_path / "probe.safetensors").read_bytes())
    weights[offset] ^= 1
    (tmp_path / "probe.safetensors").write_bytes(weights)
    with pytest.raises(InputError, match=r"probe\.safetensors: the file is corrupt"):
        predict_labels(tmp_path, list_sample_files()[0])


@pytest.mark.parametrize("name", ["probe.json", "probe.safetensors"])
def test_training_does_not_replace_a_foreign_file(suite, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=f"Cannot overwrite .*{name}"):
        train_probe(suite / "tasks/b_factor.csv", "constant", tmp_path, **QUICK_SETTINGS)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]
