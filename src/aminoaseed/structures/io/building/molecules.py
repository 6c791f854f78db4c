"""Separation of the residues with one chain id into protein molecules and ligands."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.amino_acids import UNMODIFIED_CODES, get_one_letter_code
from aminoaseed.structures.io.atoms import CA, OXT, C, N, find_boundaries
from aminoaseed.structures.io.building.residues import MAX_CONFORMER_DISTANCE, Residues
from aminoaseed.structures.validation import MAX_PEPTIDE_BOND_LENGTH, compute_lengths

_MIN_HETERO_CHAIN_LENGTH = 3
_MIN_INTERLEAVED_FRACTION = 0.25
_MAX_BONDED_SEGMENT_CHANGES = 1
_CA_DISTANCE = 3.8
_MAX_LOOP_LENGTH, _MAX_LOOP_SPAN = 30, 40.0


def find_molecules(residues: Residues) -> tuple[list[NDArray[np.int64]], int]:
    """Find the protein molecules among `residues`, which have N, CA and C and share a chain id.

    Returns:
        The rows of each molecule, and the number of atoms in residues that were discarded as duplicates.
    """
    rows = np.arange(len(residues))
    if not residues.is_hetero.any() and len(rows) > 1 and residues.find_bonds_to_previous()[1:].all():
        return [rows], 0
    copies, duplicate_count = [rows], 0
    if _has_repeated_ids(residues):
        copies = _separate_copies(residues)
        duplicate_count = int(np.delete(residues.count_atoms(), np.concatenate(copies)).sum())
    molecules = []
    for copy_rows in copies:
        polymer_rows = copy_rows[_find_polymer_residues(residues.select_rows(copy_rows))]
        if len(polymer_rows):
            molecules += np.split(polymer_rows, _find_molecule_starts(residues.select_rows(polymer_rows)))
    # A single residue with OXT between two molecules is a free amino acid.
    has_oxt = residues.has_atom(OXT)
    return [rows for rows in molecules if len(rows) > 1 or not has_oxt[rows[0]]], duplicate_count


def _has_repeated_ids(residues: Residues) -> bool:
    residue_ids = zip(residues.residue_number.tolist(), residues.insertion_code.tolist(), strict=True)
    return len(set(residue_ids)) < len(residues)


def _separate_copies(residues: Residues) -> list[NDArray[np.int64]]:
    """Return the rows of each copy of a chain that was merged residue by residue, without duplicate residues."""
    is_repeat = ~residues.find_id_boundaries() & ~find_boundaries(residues.residue_name)
    is_repeat &= ~residues.find_bonds_to_previous()
    if is_repeat.mean() < _MIN_INTERLEAVED_FRACTION:
        return [np.flatnonzero(~is_repeat & ~_find_repeated_conformers(residues))]

    copies: list[list[int]] = []
    for group in np.split(np.arange(len(residues)), np.flatnonzero(~is_repeat)[1:]):
        # Each residue extends the copy that it is bonded to. After a gap, the file order decides.
        last_carbons = residues.coords[[copy[-1] for copy in copies], C]
        is_bonded = compute_lengths(residues.coords[group, N, None] - last_carbons) < MAX_PEPTIDE_BOND_LENGTH
        copies += [[] for _ in range(len(group) - len(copies))]
        free_copies = list(range(len(copies)))
        for index in np.argsort(~is_bonded.any(axis=1), kind="stable").tolist():
            bonded_copies = (copy for copy in np.flatnonzero(is_bonded[index]).tolist() if copy in free_copies)
            copy_index = next(bonded_copies, free_copies[0])
            free_copies.remove(copy_index)
            copies[copy_index].append(group[index])
    return [np.array(copy) for copy in copies]


def _find_repeated_conformers(residues: Residues) -> NDArray[np.bool_]:
    """Mark each run of residues that repeats earlier residue ids at the same positions."""
    rows = np.arange(len(residues))
    first_rows_by_id: dict[Any, int] = {}
    first_rows = [first_rows_by_id.setdefault(key, row) for row, key in enumerate(residues.list_residue_ids())]
    is_repeat = np.array(first_rows) != rows
    is_distant = compute_lengths(residues.coords[:, CA] - residues.coords[first_rows, CA]) > MAX_CONFORMER_DISTANCE
    return np.asarray(is_repeat & ~_expand_to_runs(is_distant, np.cumsum(find_boundaries(is_repeat))))


def _expand_to_runs(mask: NDArray[np.bool_], run_indices: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark all rows of each run that has a row in `mask`."""
    return np.asarray(np.bincount(run_indices, weights=mask)[run_indices] > 0)


def _filter_amino_acids(residues: Residues, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Restrict `mask` to the residues that are named as amino acids."""
    is_amino_acid = mask.copy()
    is_amino_acid[mask] = [get_one_letter_code(name) is not None for name in residues.residue_name[mask].tolist()]
    return is_amino_acid


def _find_polymer_residues(residues: Residues) -> NDArray[np.bool_]:
    """Mark the residues that are not free ligands."""
    run_indices = np.cumsum(~residues.find_bonds_to_previous()) - 1
    run_lengths = np.bincount(run_indices)[run_indices]
    is_isolated = run_lengths == 1
    is_linked = ~residues.is_hetero & ~is_isolated
    if is_linked.all():
        return is_linked
    sections = np.cumsum(find_boundaries(residues.ter_count, residues.segment))
    has_oxt = residues.has_atom(OXT)

    # Simulation programs write ligands as ATOM records too. Those are unbonded, and follow the end of the chain.
    is_polymer = is_linked | _filter_amino_acids(residues, ~residues.is_hetero & is_isolated)
    if is_linked.any():
        last = np.flatnonzero(is_linked)[-1]
        is_polymer[last + 1 :] &= (sections[last + 1 :] == sections[last]) & ~has_oxt[last]
    else:
        is_polymer &= ~has_oxt
    is_polymer = _expand_to_runs(is_polymer, run_indices)
    if is_polymer.all():
        return is_polymer
    if not is_polymer.any():
        return np.asarray(run_lengths >= _MIN_HETERO_CHAIN_LENGTH)

    # A modified residue between two gaps has no bond either, but unlike a free amino acid it has no OXT.
    is_modified = ~is_polymer & _expand_to_runs(is_polymer, sections) & ~_expand_to_runs(has_oxt, run_indices)
    is_modified[is_modified] = [name not in UNMODIFIED_CODES for name in residues.residue_name[is_modified].tolist()]
    last = np.flatnonzero(is_polymer)[-1]
    is_modified[last:] &= residues.residue_name[last:] == "MSE"
    return is_polymer | _expand_to_runs(_filter_amino_acids(residues, is_modified), run_indices)


def _find_molecule_starts(residues: Residues) -> list[int]:
    """Return the rows after the first at which a new molecule starts. Each is a chain break."""
    is_bonded = residues.find_bonds_to_previous()
    breaks = np.flatnonzero(~is_bonded)[1:].tolist()
    if not breaks:
        return []
    follows_terminus = find_boundaries(residues.segment)
    if (follows_terminus & is_bonded).sum() > _MAX_BONDED_SEGMENT_CHANGES:
        # Some files store a label for each residue in the columns of the segment id.
        follows_terminus[:] = False
    follows_terminus[1:] |= residues.has_atom(OXT)[:-1]
    follows_ter = find_boundaries(residues.ter_count)
    if not (follows_terminus | follows_ter)[breaks].any() and not _has_repeated_ids(residues):
        return []
    residue_ids = residues.list_residue_ids()
    starts = []
    seen_ids: set[tuple[str, int, str]] = set()
    for previous_break, row in zip([0, *breaks], breaks, strict=False):
        seen_ids.update(residue_ids[previous_break:row])
        repeats_id = residue_ids[row] in seen_ids and residue_ids[row] != residue_ids[row - 1]
        if repeats_id or follows_terminus[row] or (follows_ter[row] and not _is_missing_loop(residues, row)):
            starts.append(row)
            seen_ids.clear()
    return starts


def _is_missing_loop(residues: Residues, row: int) -> bool:
    """Return whether a short unobserved loop explains the break before `row`. Some programs write TER at each gap."""
    missing_count = residues.residue_number[row] - residues.residue_number[row - 1] - 1
    span = compute_lengths(residues.coords[row, CA] - residues.coords[row - 1, CA])
    max_span = min(_CA_DISTANCE * (missing_count + 1), _MAX_LOOP_SPAN)
    return bool(residues.chain_id[row] != "" and 1 <= missing_count <= _MAX_LOOP_LENGTH and span <= max_span)
