"""Run the adapters against mocks of the models' packages, which have the signatures of the real ones."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import list_sample_files, read_sample_chains

from aminoaseed import load_tokenizer, read_chains

ADAPTER_DIRECTORY = Path(__file__).parents[2] / "scripts/adapters"


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    """Write chains.jsonl, and return a function that runs a script and returns its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ADAPTER_DIRECTORY)

    def run_with_arguments(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            runpy.run_path(str(ADAPTER_DIRECTORY / name), run_name="__main__")
        return exit_info.value.code

    assert run_with_arguments("write_chains.py", list_sample_files()[-1], "-o", "chains.jsonl") == 0
    return run_with_arguments


def read_output():
    return load_tokenizer("tokens.jsonl").encode(read_sample_chains()[-1:])[0]


def test_aido_adapter(run_script, monkeypatch):
    class MockEncoder(torch.nn.Module):
        def __init__(self, pretrained_model_name_or_path):
            super().__init__()
            self.encoder = SimpleNamespace(codebook=torch.eye(5))

        def forward(self, atom_positions, attention_mask, residue_index):
            assert not self.training and atom_positions.shape[:2] == attention_mask.shape
            return {"idx": residue_index % 5}

    package = SimpleNamespace(EquiformerEncoderLightning=MockEncoder)
    monkeypatch.setitem(sys.modules, "modelgenerator.structure_tokenizer.models", package)
    assert run_script("encode_aido.py", "chains.jsonl", "-o", "tokens.jsonl") == 0
    np.testing.assert_array_equal(read_output().vectors, np.eye(5)[read_sample_chains()[-1].residue_numbers % 5])
    assert run_script("encode_aido.py", "chains.jsonl", "-o", "tokens.jsonl") == 2


def test_cheap_adapter(run_script, monkeypatch):
    def embed_sequences(sequences):
        return torch.tensor([[[ord(letter)] for letter in sequences[0]]]), None

    package = SimpleNamespace(
        CHEAP_shorten_1_dim_64=lambda return_pipeline: None, get_pipeline=lambda model, device: embed_sequences
    )
    monkeypatch.setitem(sys.modules, "cheap.pretrained", package)
    assert run_script("encode_cheap.py", "chains.jsonl", "-o", "tokens.jsonl") == 0
    assert read_output().vectors[:, 0].tolist() == list(read_sample_chains()[-1].sequence.encode())


def test_protokens_adapter(run_script, monkeypatch):
    def preprocess(directory, task_mode):
        (chain,) = read_chains(next(Path(directory).iterdir()))
        assert set(chain.insertion_codes) == {""} and (np.diff(chain.residue_numbers) > 0).all()
        np.testing.assert_allclose(
            np.diff(chain.coords, axis=0), np.diff(read_sample_chains()[-1].coords, axis=0), atol=0.01
        )
        return [np.arange(512)], {"seq_mask": (np.arange(512) < len(chain)).astype(np.int32)}, len(chain)

    model = SimpleNamespace(encoder=lambda positions: {"protoken_index": positions})
    package = SimpleNamespace(protoken_encoder_preprocess=preprocess, init_protoken_model=lambda length, path: model)
    monkeypatch.setitem(sys.modules, "data_process.preprocess", package)
    np.ones((512, 32)).dump("ProToken_Code_Book.pkl")
    assert run_script("encode_protokens.py", "chains.jsonl", "--release", ".", "-o", "tokens.jsonl") == 0
    assert read_output().tokens.tolist() == list(range(len(read_sample_chains()[-1])))
