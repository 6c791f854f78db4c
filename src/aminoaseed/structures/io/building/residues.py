"""Grouping of atoms into residues."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.io.atoms import CA, OTHER, OXT, SLOT_COUNT, Atoms, C, ColumnTable, N, O
from aminoaseed.structures.io.building.conformers import assign_residue_indices, select_conformers
from aminoaseed.structures.validation import MAX_PEPTIDE_BOND_LENGTH, compute_lengths

MAX_CONFORMER_DISTANCE = 2.0
"""In Å. Closer CA atoms with the same residue id belong to conformers of one residue."""
_MAX_RESIDUE_RADIUS = 10.0
_MAX_CARBOXYL_WIDTH = 3.0


@dataclass(frozen=True)
class Residues(ColumnTable):
    """Store one conformer of each residue.

    Attributes:
        coords: `[residue_count, SLOT_COUNT, 3]`, with NaN for absent atoms.
        b_factors: `[residue_count, SLOT_COUNT]`, with NaN for absent atoms.
        duplicate_count: The number of atoms that were discarded because the residue already had one of that name.
    """

    coords: NDArray[np.float32]
    b_factors: NDArray[np.float32]
    duplicate_count: NDArray[np.int64]

    def has_atom(self, slot: int) -> NDArray[np.bool_]:
        """Mark the residues that have an atom in `slot`."""
        return ~np.isnan(self.coords[:, slot, 0])

    def count_atoms(self) -> NDArray[np.int64]:
        """Count the named atoms of each residue."""
        return np.asarray((~np.isnan(self.coords[:, :OTHER, 0])).sum(axis=1))

    def find_bonds_to_previous(self) -> NDArray[np.bool_]:
        """Mark the residues that have a peptide bond to the previous row."""
        is_bonded = np.zeros(len(self), dtype=bool)
        is_bonded[1:] = compute_lengths(self.coords[1:, N] - self.coords[:-1, C]) < MAX_PEPTIDE_BOND_LENGTH
        return is_bonded


def group_residues(atoms: Atoms) -> Residues:
    """Group one or more `atoms` into residues, in file order."""
    residue_indices = assign_residue_indices(atoms)
    is_selected = select_conformers(atoms, residue_indices)
    if not is_selected.all():
        atoms, residue_indices = atoms[is_selected], residue_indices[is_selected]
    atom_indices, is_duplicate = _fill_slots(atoms, residue_indices)
    if is_duplicate.any():
        residue_indices = _separate_interleaved_atoms(atoms, residue_indices)
        atom_indices, is_duplicate = _fill_slots(atoms, residue_indices)

    # Index -1, an absent atom, selects the appended NaN.
    coords = np.concatenate([atoms.coords, np.full((1, 3), np.nan, dtype=np.float32)])
    if not np.isfinite(atoms.coords).all():
        coords[~np.isfinite(coords).all(axis=1)] = np.nan
    b_factors = np.concatenate([atoms.b_factor, np.full(1, np.nan, dtype=np.float32)])
    representatives = atom_indices[:, CA].copy()
    lacks_ca = representatives < 0
    representatives[lacks_ca] = atom_indices[lacks_ca].max(axis=1)
    residues = Residues(
        residue_name=atoms.residue_name[representatives],
        residue_number=atoms.residue_number[representatives],
        insertion_code=atoms.insertion_code[representatives],
        chain_id=atoms.chain_id[representatives],
        is_hetero=atoms.is_hetero[representatives],
        ter_count=atoms.ter_count[representatives],
        segment=atoms.segment[representatives],
        coords=coords.take(atom_indices, axis=0),
        b_factors=b_factors.take(atom_indices),
        duplicate_count=np.bincount(residue_indices[is_duplicate], minlength=len(atom_indices)),
    )
    has_ca = residues.has_atom(CA)
    residues = _merge_fragments(residues, ~has_ca, has_ca)
    has_ca = residues.has_atom(CA)
    is_complete = has_ca & residues.has_atom(N) & residues.has_atom(C)
    residues = _merge_fragments(residues, has_ca & ~is_complete, is_complete)
    return _drop_unlabeled_conformers(residues)


def _fill_slots(atoms: Atoms, residue_indices: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the first atom of each `[residue, slot]` or -1, and a mask of the atoms that repeat a name."""
    cells = residue_indices * SLOT_COUNT + atoms.slot
    indices = np.arange(len(atoms))
    atom_indices: NDArray[np.int64] = np.full((residue_indices.max() + 1) * SLOT_COUNT, -1)
    atom_indices[cells[::-1]] = indices[::-1]  # The last assignment to a cell takes effect.
    first_indices = atom_indices[cells]
    is_duplicate = (first_indices != indices) & (atoms.slot != OTHER)
    if is_duplicate.any():
        # O1 is a terminal oxygen in GROMACS, but a distant side-chain atom in some modified residues.
        is_distant = compute_lengths(atoms.coords - atoms.coords[first_indices]) > _MAX_CARBOXYL_WIDTH
        is_duplicate &= ~(is_distant & np.isin(atoms.slot, (O, OXT)))
    return atom_indices.reshape(-1, SLOT_COUNT), is_duplicate


def _separate_interleaved_atoms(atoms: Atoms, residue_indices: NDArray[np.int64]) -> NDArray[np.int64]:
    """Split each residue that has N, CA and C equally often, as after sorting the copies of a chain by atom."""
    cells = residue_indices * SLOT_COUNT + atoms.slot
    cell_counts = np.bincount(cells, minlength=(residue_indices.max() + 1) * SLOT_COUNT)
    order = np.argsort(cells, kind="stable")
    occurrences = np.empty_like(order)
    occurrences[order] = np.arange(len(cells)) - (np.cumsum(cell_counts) - cell_counts)[cells[order]]
    counts = cell_counts.reshape(-1, SLOT_COUNT)
    has_copies = (counts[:, N] == counts[:, CA]) & (counts[:, C] == counts[:, CA])
    copy_counts = np.where(has_copies, np.maximum(counts[:, CA], 1), 1)
    offsets = np.cumsum(copy_counts) - copy_counts
    return np.asarray(offsets[residue_indices] + np.minimum(occurrences, copy_counts[residue_indices] - 1))


def _merge_fragments(residues: Residues, is_fragment: NDArray[np.bool_], is_target: NDArray[np.bool_]) -> Residues:
    """Move the atoms of each fragment, listed apart from its residue, to the nearest target with its id and name."""
    if not is_fragment.any():
        return residues
    numbers = residues.residue_number
    shared_numbers = set(numbers[is_fragment].tolist()) & set(numbers[is_target].tolist())
    if not shared_numbers:
        return residues
    rows = np.flatnonzero(np.isin(numbers, list(shared_numbers)))
    candidates = residues[rows]
    keys = list(zip(candidates.list_residue_ids(), candidates.residue_name.tolist(), strict=True))
    targets_by_key: dict[Any, list[int]] = {}
    for row, key in zip(rows.tolist(), keys, strict=True):
        if is_target[row]:
            targets_by_key.setdefault(key, []).append(row)
    target_arrays = {key: np.array(targets) for key, targets in targets_by_key.items()}
    is_merged = np.zeros(len(residues), dtype=bool)
    for row, key in zip(rows.tolist(), keys, strict=True):
        if is_fragment[row] and key in targets_by_key:
            is_merged[row] = _merge_fragment(residues, row, target_arrays[key])
    return residues[~is_merged]


def _merge_fragment(residues: Residues, row: int, targets: NDArray[np.int64]) -> bool:
    """Copy the atoms of `row` to the nearest of `targets`, in place. Return False if it is another molecule's."""
    is_present = ~np.isnan(residues.coords[row, :, 0])
    distances = compute_lengths(residues.coords[targets, CA] - residues.coords[row, is_present.argmax()])
    target = targets[distances.argmin()]
    is_vacant = np.isnan(residues.coords[target, :, 0])
    duplicate_count = (is_present & ~is_vacant)[:OTHER].sum()
    if duplicate_count and distances.min() > _MAX_RESIDUE_RADIUS:
        return False
    residues.coords[target, is_vacant] = residues.coords[row, is_vacant]
    residues.b_factors[target, is_vacant] = residues.b_factors[row, is_vacant]
    residues.duplicate_count[target] += duplicate_count + residues.duplicate_count[row]
    return True


def _drop_unlabeled_conformers(residues: Residues) -> Residues:
    """Drop each residue that repeats the id and the position of the previous one."""
    is_repeat = ~residues.find_id_boundaries()
    if not is_repeat.any():
        return residues
    is_repeat[1:] &= compute_lengths(np.diff(residues.coords[:, CA], axis=0)) < MAX_CONFORMER_DISTANCE
    unique_residues = residues[~is_repeat]
    targets = np.cumsum(~is_repeat)[is_repeat] - 1
    np.add.at(unique_residues.duplicate_count, targets, residues.count_atoms()[is_repeat])
    return unique_residues
