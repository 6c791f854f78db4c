"""Attribution of the residues that lack N, CA or C to the chains that they belong to."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.amino_acids import UNMODIFIED_CODES
from aminoaseed.structures.io.atoms import CA, C, N, find_boundaries
from aminoaseed.structures.io.building.residues import Residues
from aminoaseed.structures.validation import MAX_PEPTIDE_BOND_LENGTH, compute_lengths

_MIN_CHAIN_LENGTH = 3
_MAX_LINKER_DISTANCE = 8.0


@dataclass
class IncompleteResidues:
    """Store what could not become part of a chain.

    Attributes:
        rows_by_molecule: The rows of the incomplete residues in each molecule, by the index of the molecule.
        ca_only_chain_ids: The chain id of each molecule that has only CA atoms.
        incomplete_chain_ids: The chain id of each other molecule without a complete residue.
    """

    rows_by_molecule: dict[int, list[int]] = field(default_factory=dict)
    ca_only_chain_ids: list[str] = field(default_factory=list)
    incomplete_chain_ids: list[str] = field(default_factory=list)


def find_incomplete_residues(
    residues: Residues, is_complete: NDArray[np.bool_], molecules: list[NDArray[np.int64]]
) -> IncompleteResidues:
    """Find the amino acids that are not complete, and other residues, such as a chromophore, that link two of a chain.

    Args:
        residues: All residues of a model.
        is_complete: The `[residue_count]` mask of the residues that have N, CA and C.
        molecules: The rows of each protein molecule.
    """
    result = IncompleteResidues()
    if is_complete.all():
        return result
    rows = np.flatnonzero(~is_complete)
    names_and_flags = zip(residues.residue_name[rows].tolist(), residues.is_hetero[rows].tolist(), strict=True)
    is_amino_acid = np.array(
        [name == "MSE" or (name in UNMODIFIED_CODES and not flag) for name, flag in names_and_flags]
    )
    if is_amino_acid.any():
        _attribute_amino_acids(residues, rows[is_amino_acid], molecules, result)
    other_rows_by_chain_id: dict[str, list[int]] = {}
    other_rows = rows[~is_amino_acid]
    for row, chain_id in zip(other_rows.tolist(), residues.chain_id[other_rows].tolist(), strict=True):
        other_rows_by_chain_id.setdefault(chain_id, []).append(row)
    for index, molecule in enumerate(molecules):
        candidates = other_rows_by_chain_id.get(residues.chain_id[molecule[0]])
        if candidates and (linker_rows := _find_linkers(residues, candidates, molecule)):
            result.rows_by_molecule.setdefault(index, []).extend(linker_rows)
    return result


def _attribute_amino_acids(
    residues: Residues, rows: NDArray[np.int64], molecules: list[NDArray[np.int64]], result: IncompleteResidues
) -> None:
    sections = np.cumsum(find_boundaries(residues.ter_count, residues.segment))
    molecules_by_chain_id: dict[str, list[int]] = {}
    for index, molecule in enumerate(molecules):
        molecules_by_chain_id.setdefault(str(residues.chain_id[molecule[0]]), []).append(index)
    groups: dict[tuple[str, int], list[int]] = {}
    for row, chain_id in zip(rows.tolist(), residues.chain_id[rows].tolist(), strict=True):
        groups.setdefault((chain_id, sections[row]), []).append(row)

    has_ca = residues.has_atom(CA)
    has_frame_atom = residues.has_atom(N) | residues.has_atom(C)
    for (chain_id, section), group in groups.items():
        candidates = molecules_by_chain_id.get(chain_id, [])
        overlapping = [
            index for index in candidates if sections[molecules[index][0]] <= section <= sections[molecules[index][-1]]
        ]
        if overlapping or (candidates and len(group) < _MIN_CHAIN_LENGTH):
            candidates = overlapping or candidates
            starts = [molecules[index][0] for index in candidates]
            for row, position in zip(group, np.searchsorted(starts, group).tolist(), strict=True):
                result.rows_by_molecule.setdefault(candidates[max(position - 1, 0)], []).append(row)
        elif has_ca[group].any() and not has_frame_atom[group].any():
            result.ca_only_chain_ids.append(chain_id)
        else:
            result.incomplete_chain_ids.append(chain_id)


def _find_linkers(residues: Residues, candidates: list[int], molecule: NDArray[np.int64]) -> list[int]:
    """Return the rows of `candidates` that lie in a break of `molecule`, by two of position, order and number."""
    carbons, numbers = residues.coords[molecule, C], residues.residue_number
    is_break = compute_lengths(residues.coords[molecule[1:], N] - carbons[:-1]) > MAX_PEPTIDE_BOND_LENGTH
    if not is_break.any():
        return []
    rows = np.array(candidates)
    linker_rows = set()
    for index in np.flatnonzero(is_break).tolist():
        before, after = molecule[index], molecule[index + 1]
        is_listed_between = (rows > before) & (rows < after)
        is_numbered_between = (numbers[rows] > numbers[before]) & (numbers[rows] < numbers[after])
        for row in rows[is_listed_between | is_numbered_between].tolist():
            is_near = (compute_lengths(residues.coords[row] - carbons[index]) < _MAX_LINKER_DISTANCE).any()
            if is_near or (before < row < after and numbers[before] < numbers[row] < numbers[after]):
                linker_rows.add(row)
    return sorted(linker_rows)
