"""Protein structures to tokens and back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aminoaseed.utils.errors import InputError

if TYPE_CHECKING:
    from aminoaseed.benchmark.probe.prediction import predict_labels, write_predictions
    from aminoaseed.benchmark.probe.training import train_probe
    from aminoaseed.benchmark.runner import run_benchmark
    from aminoaseed.corpus.decoding import decode_token_file
    from aminoaseed.corpus.diff import compare_conformers
    from aminoaseed.corpus.encode_job import encode_files
    from aminoaseed.data.download.api import download_data
    from aminoaseed.data.prepare import prepare_store
    from aminoaseed.fit import train_tokenizer
    from aminoaseed.report.hits import write_hit_page
    from aminoaseed.report.writer import write_report
    from aminoaseed.search.hit_table import write_hit_table
    from aminoaseed.search.hits import Hit
    from aminoaseed.search.indexing import build_index
    from aminoaseed.search.searching import search_structures
    from aminoaseed.structures.chain import Chain
    from aminoaseed.structures.io.reading import read_chains
    from aminoaseed.structures.io.scores import write_residue_scores
    from aminoaseed.structures.io.writing import write_chains
    from aminoaseed.sweeps.local import run_sweep
    from aminoaseed.sweeps.wandb_agents import run_wandb_sweep
    from aminoaseed.sweeps.workspace import create_workspace
    from aminoaseed.tokenizers.base import Tokenizer
    from aminoaseed.tokenizers.diagnostics import check_tokenizer
    from aminoaseed.tokenizers.encoding import Encoding
    from aminoaseed.tokenizers.export import export_tokenizer
    from aminoaseed.tokenizers.registry import load_tokenizer
    from aminoaseed.tokenizers.token_file.reading import read_token_file
    from aminoaseed.tokenizers.token_file.writing import write_token_file

__version__ = "0.2.0"

# Each name is imported on first use, so that `import aminoaseed` and `--help` do not wait for torch.
_PUBLIC_NAME_MODULES = {
    "Chain": "structures.chain",
    "Encoding": "tokenizers.encoding",
    "Hit": "search.hits",
    "Tokenizer": "tokenizers.base",
    "build_index": "search.indexing",
    "check_tokenizer": "tokenizers.diagnostics",
    "compare_conformers": "corpus.diff",
    "create_workspace": "sweeps.workspace",
    "decode_token_file": "corpus.decoding",
    "download_data": "data.download.api",
    "encode_files": "corpus.encode_job",
    "export_tokenizer": "tokenizers.export",
    "load_tokenizer": "tokenizers.registry",
    "predict_labels": "benchmark.probe.prediction",
    "prepare_store": "data.prepare",
    "read_chains": "structures.io.reading",
    "read_token_file": "tokenizers.token_file.reading",
    "run_benchmark": "benchmark.runner",
    "run_sweep": "sweeps.local",
    "run_wandb_sweep": "sweeps.wandb_agents",
    "search_structures": "search.searching",
    "train_probe": "benchmark.probe.training",
    "train_tokenizer": "fit",
    "write_chains": "structures.io.writing",
    "write_hit_page": "report.hits",
    "write_hit_table": "search.hit_table",
    "write_predictions": "benchmark.probe.prediction",
    "write_report": "report.writer",
    "write_residue_scores": "structures.io.scores",
    "write_token_file": "tokenizers.token_file.writing",
}
__all__ = [
    "Chain",
    "Encoding",
    "Hit",
    "InputError",
    "Tokenizer",
    "build_index",
    "check_tokenizer",
    "compare_conformers",
    "create_workspace",
    "decode_token_file",
    "download_data",
    "encode_files",
    "export_tokenizer",
    "load_tokenizer",
    "predict_labels",
    "prepare_store",
    "read_chains",
    "read_token_file",
    "run_benchmark",
    "run_sweep",
    "run_wandb_sweep",
    "search_structures",
    "train_probe",
    "train_tokenizer",
    "write_chains",
    "write_hit_page",
    "write_hit_table",
    "write_predictions",
    "write_report",
    "write_residue_scores",
    "write_token_file",
]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC_NAME_MODULES:
        raise AttributeError(f"module 'aminoaseed' has no attribute {name!r}")
    module = import_module(f"aminoaseed.{_PUBLIC_NAME_MODULES[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
