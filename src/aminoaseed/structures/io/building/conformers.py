"""Assignment of atoms to residues, and selection of one alternate location for each residue."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.io.atoms import CA, OTHER, SLOT_COUNT, Atoms, C, N, find_boundaries


def assign_residue_indices(atoms: Atoms) -> NDArray[np.int64]:
    """Return `[atom_count]` residue indices, which follow the order of the residues in the file."""
    no_altloc = atoms.altloc == ""
    starts_residue = atoms.find_id_boundaries() | find_boundaries(atoms.ter_count, atoms.segment)
    # With alternate locations, one residue can have several names.
    starts_residue[1:] |= find_boundaries(atoms.residue_name)[1:] & no_altloc[1:] & no_altloc[:-1]
    # Without their insertion codes, neighbors share a number. A second N after a C separates them.
    terminals = np.flatnonzero(no_altloc & ((atoms.slot == N) | (atoms.slot == C)))
    groups, slots = starts_residue.cumsum()[terminals], atoms.slot[terminals]
    starts_residue[terminals[2:]] |= (groups[2:] == groups[:-2]) & (slots[2:] == N) & (slots[1:-1] == C)
    residue_indices = starts_residue.cumsum() - 1
    if no_altloc.all():
        return residue_indices
    return _merge_conformer_runs(atoms, np.flatnonzero(starts_residue), no_altloc)[residue_indices]


def _merge_conformer_runs(atoms: Atoms, starts: NDArray[np.int64], no_altloc: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Map each run of atoms to its residue. Some programs write several residues in conformer A, then again in B."""
    has_shared_atom = np.logical_or.reduceat(no_altloc, starts)
    if has_shared_atom.all():
        return np.arange(len(starts))
    first_atoms = atoms[starts]
    keys = zip(
        first_atoms.list_residue_ids(), first_atoms.ter_count.tolist(), first_atoms.segment.tolist(), strict=True
    )
    is_new_residue = has_shared_atom.tolist()
    latest_runs: dict[Any, int] = {}
    targets = []
    for index, key in enumerate(keys):
        if is_new_residue[index] or key not in latest_runs:
            latest_runs[key] = index
        targets.append(latest_runs[key])
    return np.unique(targets, return_inverse=True)[1]


def select_conformers(atoms: Atoms, residue_indices: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the atoms of each residue's first conformer that has N, CA and C, or else of its first conformer."""
    is_selected: NDArray[np.bool_] = (atoms.altloc == "") | (atoms.slot == OTHER)
    if is_selected.all():
        return is_selected
    has_shared_slot = np.zeros((residue_indices.max() + 1, SLOT_COUNT), dtype=bool)
    has_shared_slot[residue_indices[is_selected], atoms.slot[is_selected]] = True

    indices = np.flatnonzero(~is_selected)
    rows = zip(indices.tolist(), residue_indices[indices].tolist(), atoms.altloc[indices].tolist(), strict=True)
    conformers_by_residue: dict[int, dict[str, list[int]]] = {}
    for atom_index, residue_index, altloc in rows:
        conformers_by_residue.setdefault(residue_index, {}).setdefault(altloc, []).append(atom_index)
    for residue_index, conformers in conformers_by_residue.items():
        missing_slots = {slot for slot in (N, CA, C) if not has_shared_slot[residue_index, slot]}
        candidates = list(conformers.values())
        complete = (members for members in candidates if missing_slots <= set(atoms.slot[members].tolist()))
        is_selected[next(complete, candidates[0])] = True
    return is_selected
