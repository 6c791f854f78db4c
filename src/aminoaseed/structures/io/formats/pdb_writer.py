"""PDB text for chains."""

from collections.abc import Iterator, Sequence
from itertools import batched
from math import isfinite

import numpy as np

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.atoms import ATOM_NAMES
from aminoaseed.structures.io.formats.remarks import PDB_PREFIX, format_remarks

PDB_HEADER = "HEADER    PROTEIN"
"""DSSP recognizes the format by this record on the first line."""
_NO_CELL = "CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1"
_MAX_SERIAL = 99_999
_SEQRES_ROW_LENGTH, _MAX_SEQRES_LENGTH = 13, 9999


def list_atoms(chain: Chain) -> Iterator[tuple[int, str, list[float], float]]:
    """Yield the residue index, name, position and B-factor of each atom of `chain` that is not NaN."""
    positions = np.concatenate([chain.coords, chain.cb[:, None]], axis=1).tolist()
    b_factors = np.nan_to_num(chain.b_factors, posinf=0, neginf=0).tolist()
    for index, residue_positions in enumerate(positions):
        for atom_name, position in zip(ATOM_NAMES, residue_positions, strict=False):
            if isfinite(sum(position)):
                yield index, atom_name, position, b_factors[index]


def find_pdb_overflow(models: dict[int, list[Chain]]) -> str | None:
    """Describe the first value of `models` that does not fit its columns, or return None."""
    for number, chains in models.items():
        if not 0 <= number <= 9999:
            return f"model number {number}"
        if sum(5 * len(chain) + 1 for chain in chains) > _MAX_SERIAL:
            return "the number of atoms"
        for chain in chains:
            coords = np.concatenate([chain.coords, chain.cb[:, None]], axis=1)
            if len(chain.chain_id) > 1 or not _is_printable(chain.chain_id):
                return f"chain id {chain.chain_id!r}"
            if np.strings.str_len(chain.residue_names).max() > 3 or not _is_printable("".join(chain.residue_names)):
                return f"a residue name of {chain.label}"
            if chain.residue_numbers.min() < -999 or chain.residue_numbers.max() > 9999:
                return f"a residue number of {chain.label}"
            codes = chain.insertion_codes
            if (
                np.strings.str_len(codes).max() > 1
                or not _is_printable("".join(codes))
                or np.strings.isdigit(codes).any()
            ):
                return f"an insertion code of {chain.label}"
            if np.nanmin(coords) < -999 or np.nanmax(coords) > 9999:
                return f"a coordinate of {chain.label}"
            if ((chain.b_factors < -99.99) | (chain.b_factors > 999.99)).any():
                return f"a B-factor of {chain.label}"
    return None


def format_pdb_models(models: dict[int, list[Chain]], remarks: Sequence[str]) -> str:
    """Format the chains of each model number in `models`, in which `find_pdb_overflow` finds nothing."""
    first_model = next(iter(models.values()))
    lines = [PDB_HEADER, *format_remarks(remarks, PDB_PREFIX), *_format_seqres_records(first_model), _NO_CELL]
    has_model_records = len(models) > 1
    for number, chains in models.items():
        if has_model_records:
            lines.append(f"MODEL     {number:4d}")
        lines += _format_atom_records(chains)
        if has_model_records:
            lines.append("ENDMDL")
    return "\n".join([*lines, "END", ""])


def _format_seqres_records(chains: list[Chain]) -> list[str]:
    """List the residues of each chain id. Without these records, DSSP skips modified residues."""
    names_by_chain_id: dict[str, list[str]] = {}
    for chain in chains:
        names_by_chain_id.setdefault(chain.chain_id, []).extend(chain.residue_names.tolist())
    lines = []
    for chain_id, names in names_by_chain_id.items():
        if len(names) > _MAX_SEQRES_LENGTH:
            continue
        for serial, row in enumerate(batched(names, _SEQRES_ROW_LENGTH), start=1):  # noqa: B911
            lines.append(f"SEQRES {serial:3d} {chain_id} {len(names):4d}  " + " ".join(f"{name:>3}" for name in row))
    return lines


def _format_atom_records(chains: list[Chain]) -> list[str]:
    lines: list[str] = []
    for chain in chains:
        residues = zip(chain.residue_names.tolist(), chain.residue_ids(), strict=True)
        labels = [f"{name:>3} {chain.chain_id}{number:4d}{code:1}" for name, (number, code) in residues]
        for index, atom_name, (x, y, z), b_factor in list_atoms(chain):
            lines.append(
                f"ATOM  {len(lines) + 1:5d}  {atom_name:<3} {labels[index]}   {x:8.3f}{y:8.3f}{z:8.3f}"
                f"  1.00{b_factor:6.2f}           {atom_name[0]}  "
            )
        lines.append(f"TER   {len(lines) + 1:5d}      {labels[-1]}".ljust(80))
    return lines


def _is_printable(text: str) -> bool:
    return text.isascii() and text.isprintable()
