"""The input and output that all adapters share. It runs in the models' environments, on Python 3.9 and NumPy."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ChainRecord = dict[str, Any]
"""One line that write_chains.py wrote. Its `coords` are `[L, 4, 3]`, for N, CA, C and O; a missing O is NaN."""


class UnsupportedChainError(ValueError):
    """Report a chain that the model cannot encode. It is skipped."""


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Create a parser with `description` and the arguments that every adapter takes."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("chains", type=Path, help="the output of write_chains.py")
    parser.add_argument("-o", "--output", type=_parse_output_path, required=True, help="a new .jsonl token file")
    return parser


def write_tokens(
    arguments: argparse.Namespace,
    model_name: str,
    encode_chain: Callable[[ChainRecord], np.ndarray],
    codebook: np.ndarray | None = None,
) -> int:
    """Encode each chain, and write the token file and its codebook.

    Args:
        arguments: The parsed `chains` and `output` paths.
        model_name: The `tokenizer` column, by which a saved probe recognizes the model.
        encode_chain: Returns `[L]` tokens, or `[L, width]` vectors if there is no `codebook`.
        codebook: The `[codes, width]` code vectors.

    Returns:
        The exit status: 1 if a chain was skipped, and otherwise 0.
    """
    exit_status = 0
    temporary_path = arguments.output.with_name(f".{arguments.output.name}.partial")
    with arguments.chains.open(encoding="utf-8") as input_file:
        chain_count = sum(1 for _ in input_file)
    with (
        arguments.chains.open(encoding="utf-8") as input_file,
        temporary_path.open("w", encoding="utf-8") as output_file,
    ):
        for chain_number, line in enumerate(input_file, 1):
            chain = json.loads(line)
            print(f"{chain_number}/{chain_count} {chain['name']} {chain['chain_id']}", file=sys.stderr)
            try:
                values = encode_chain(chain)
            except UnsupportedChainError as error:
                print(f"Skipped: {error}", file=sys.stderr)
                exit_status = 1
                continue
            if len(values) != len(chain["sequence"]):
                raise RuntimeError(f"{model_name} returned {len(values)} rows for {len(chain['sequence'])} residues")
            row = {column: value for column, value in chain.items() if column != "coords"}
            row["tokenizer"] = model_name
            row["vectors" if codebook is None else "tokens"] = values.tolist()
            output_file.write(json.dumps(row) + "\n")
    if codebook is not None:
        np.save(_get_codebook_path(arguments.output), codebook)
    temporary_path.replace(arguments.output)
    return exit_status


def _get_codebook_path(output_path: Path) -> Path:
    return output_path.with_suffix(".codebook.npy")


def _parse_output_path(text: str) -> Path:
    output_path = Path(text)
    for path in (output_path, _get_codebook_path(output_path)):
        if path.exists():
            raise argparse.ArgumentTypeError(f"{path} exists; remove it or choose another path")
    return output_path
