"""Inputs and helpers for the tests of tokenizers, token files and the commands that use them."""

import io
import json
import sys
import tarfile
import textwrap
from functools import cache
from pathlib import Path

import numpy as np
import torch
from support import format_pdb_lines, read_sample_chains, write_lines

from aminoaseed import load_tokenizer

TINY_EXPORT = Path(__file__).parent / "compatibility/version_1/export"
"""A trained autoencoder with 32 codes of width 8, whose tokens decode."""
PLUGIN_NAME = "my_tokenizer:Plugin"


@cache
def load_cached_tokenizer(source, **options):
    return load_tokenizer(source, device="cpu", **options)


def concatenate_tokens(tokenizer, chains):
    return np.concatenate([encoding.tokens for encoding in tokenizer.encode(chains)])


def compute_rmsd_in_place(first, second):
    """Return the RMSD of N, CA and C without superposition."""
    return float(np.sqrt(np.square(first.coords[:, :3] - second.coords[:, :3]).sum(2).mean()))


def compute_rmsd_with_biotite(first, second, atom_count=3):
    from biotite.structure import rmsd, superimpose

    fixed, mobile = (chain.coords[:, :atom_count].reshape(-1, 3) for chain in (first, second))
    return float(rmsd(fixed, superimpose(fixed, mobile).apply(mobile)))


def write_json_lines(path, rows):
    return write_lines(path, [json.dumps(row) for row in rows])


def write_plugin(monkeypatch, directory, encoding="Encoding(tokens=np.arange(len(chain)) % 4)", members=""):
    """Write the module of `PLUGIN_NAME`, whose `encode` returns the expression `encoding` for each `chain`."""
    source = f"""
import numpy as np
from aminoaseed import Chain, Encoding

class Plugin:
    codebook = np.eye(4)
    def encode(self, chains):
        return [{encoding} for chain in chains]
{textwrap.indent(textwrap.dedent(members), "    ")}
"""
    write_module(monkeypatch, directory, source)


def write_module(monkeypatch, directory, source):
    """Write `source` as my_tokenizer.py in `directory`, which becomes the working directory."""
    monkeypatch.chdir(directory)
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write_lines(directory / "my_tokenizer.py", [source])
    # Setting the key first makes monkeypatch remove the module after the test.
    monkeypatch.setitem(sys.modules, "my_tokenizer", None)
    del sys.modules["my_tokenizer"]


def write_peptide_archive(path, file_count):
    """Write a tar archive of s0.pdb, s1.pdb and so on, each with 5 to 24 residues."""
    chains = read_sample_chains()
    with tarfile.open(path, "w") as archive:
        for index in range(file_count):
            content = "\n".join([*format_pdb_lines(chains[index % len(chains)][: 5 + index % 20]), ""]).encode()
            member = tarfile.TarInfo(f"s{index}.pdb")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def pad_chains(chains, padding_value=torch.nan):
    """Return `[B, L, 4, 3]` coordinates, the `[B, L]` mask and the `[B, L]` residue numbers of `chains`."""
    pad = torch.nn.utils.rnn.pad_sequence
    coords = pad([torch.tensor(chain.coords) for chain in chains], batch_first=True, padding_value=padding_value)
    mask = pad([torch.ones(len(chain), dtype=torch.bool) for chain in chains], batch_first=True)
    residue_numbers = pad([torch.tensor(chain.residue_numbers) for chain in chains], batch_first=True)
    return coords, mask, residue_numbers
