"""Writing of chains to PDB and mmCIF files."""

import gzip
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aminoaseed.structures.chain import BFactorType, Chain
from aminoaseed.structures.conversion import convert_to_chains
from aminoaseed.structures.io.atoms import BLANK_IDS_REMARK, CA, NOT_PLDDT_REMARK
from aminoaseed.structures.io.compression import DECOMPRESSION_ERRORS, read_decompressed
from aminoaseed.structures.io.file_types import SNIFF_BYTES
from aminoaseed.structures.io.formats.cif_writer import format_cif_models, generate_chain_ids
from aminoaseed.structures.io.formats.pdb_writer import find_pdb_overflow, format_pdb_models
from aminoaseed.structures.io.formats.remarks import parse_remarks
from aminoaseed.structures.validation import compute_lengths
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import write_atomically

_FORMATS_BY_SUFFIX = {".pdb": "pdb", ".ent": "pdb", ".cif": "cif", ".mmcif": "cif"}
_MAX_CB_DISTANCE = 3.0


def write_chains(chains: Any, path: str | os.PathLike[str], remarks: Sequence[str] = ()) -> None:
    """Write chains to one PDB or mmCIF file. An existing file is replaced atomically.

    Chains with different values of `Chain.model` are written as separate models.

    Args:
        chains: A `Chain`, a biotite `AtomArray`, or an iterable of these.
        path: The output file. Its suffix is `.pdb` or `.cif`, optionally followed by `.gz`.
        remarks: Free text for the header, which `read_remarks` returns.

    Raises:
        InputError: If the suffix is unknown, or a value does not fit the columns of the PDB format.
    """
    path = Path(path).expanduser()
    format_text = format_pdb if get_output_format(path) == "pdb" else format_mmcif
    with wrap_errors(path):
        text = format_text(*convert_to_chains(chains), remarks=remarks)
    write_structure_bytes(text.encode(), path)


def format_pdb(*chains: Chain, remarks: Sequence[str] = ()) -> str:
    """Return the PDB text that `write_chains` writes for `chains` and `remarks`."""
    models, parser_remarks = _prepare_models(chains)
    if overflow := find_pdb_overflow(models):
        raise InputError(f"{overflow} does not fit the columns of the PDB format; write mmCIF (.cif) instead")
    return format_pdb_models(models, [*parser_remarks, *remarks])


def format_mmcif(*chains: Chain, remarks: Sequence[str] = ()) -> str:
    """Return the mmCIF text that `write_chains` writes for `chains` and `remarks`."""
    models, parser_remarks = _prepare_models(chains)
    return format_cif_models(models, [*parser_remarks, *remarks])


def fits_pdb_format(*chains: Chain) -> bool:
    """Return whether every value of `chains` fits the fixed columns of one PDB file."""
    return find_pdb_overflow(_prepare_models(chains)[0]) is None


def read_remarks(path: Path) -> list[str]:
    """Return the `remarks` that the file at `path` was written with."""
    with wrap_errors(path, "the file is corrupt", *DECOMPRESSION_ERRORS):
        prefix = read_decompressed(path, SNIFF_BYTES)
    return parse_remarks(prefix.decode(errors="replace").splitlines())


def get_output_format(path: Path) -> str:
    """Return "pdb" or "cif" according to the suffix of `path`, or raise `InputError`."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS_BY_SUFFIX:
        raise InputError(f"{path}: the name of a structure file must end in .pdb, .cif, .pdb.gz or .cif.gz")
    return _FORMATS_BY_SUFFIX[suffix]


def write_structure_bytes(content: bytes, path: Path) -> None:
    """Write `content` to `path` atomically, with gzip compression if its suffix is `.gz`."""
    if path.suffix.lower() == ".gz":
        content = gzip.compress(content, mtime=0)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def _prepare_models(chains: Sequence[Chain]) -> tuple[dict[int, list[Chain]], list[str]]:
    """Group `chains` by model and replace blank ids. Also return the remarks that let `read_chains` undo that."""
    if not chains:
        raise InputError("there is no chain to write")
    models: dict[int, list[Chain]] = {}
    for chain in chains:
        # A CB that was left behind by `chain.replace(coords=...)` is not written.
        is_attached = compute_lengths(chain.cb - chain.coords[:, CA]) < _MAX_CB_DISTANCE
        models.setdefault(chain.model, []).append(chain.replace(cb=np.where(is_attached[:, None], chain.cb, np.nan)))

    used_ids = {chain.chain_id for chain in chains}
    substitute_ids: dict[str, None] = {}
    for model_chains in models.values():
        unused_ids = (chain_id for chain_id in generate_chain_ids() if chain_id not in used_ids)
        for index, chain in enumerate(model_chains):
            if not chain.chain_id.strip():
                model_chains[index] = chain.replace(chain_id=next(unused_ids))
                substitute_ids[model_chains[index].chain_id] = None

    remarks = [f"{BLANK_IDS_REMARK} {chain_id}" for chain_id in substitute_ids]
    if any(chain.b_factor_type is BFactorType.EXPERIMENTAL for chain in chains):
        remarks.insert(0, NOT_PLDDT_REMARK)
    return models, remarks
