"""Construction of the chains of one model."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.amino_acids import get_one_letter_code
from aminoaseed.structures.chain import MAX_COORDINATE, BFactorType, Chain
from aminoaseed.structures.io.atoms import CA, CB, C, Model, N, find_boundaries
from aminoaseed.structures.io.building.incomplete import IncompleteResidues, find_incomplete_residues
from aminoaseed.structures.io.building.molecules import find_molecules
from aminoaseed.structures.io.building.periodic import unwrap_residues
from aminoaseed.structures.io.building.residues import Residues, group_residues
from aminoaseed.structures.io.omissions import Omission, OmissionKind, OmissionSummary
from aminoaseed.structures.validation import MIN_BOND_LENGTH, compute_lengths
from aminoaseed.utils.errors import InputError, wrap_errors

_MAX_DETAIL_COUNT = 5


def build_chains(
    model: Model, name: str = "", path: Path | None = None, b_factor_type: BFactorType = BFactorType.UNKNOWN
) -> tuple[list[Chain], list[Omission]]:
    """Build the protein chains of `model`, in file order.

    Args:
        model: The parsed atoms.
        name: The name of the structure.
        path: The source file.
        b_factor_type: What the header of the file says about its B-factors.

    Returns:
        The chains, which may be none, and the record of what was skipped or repaired.

    Raises:
        InputError: If the geometry of a chain is impossible.
    """
    if not len(model.atoms):
        return [], []
    if (np.abs(model.atoms.coords) > MAX_COORDINATE).any():
        raise InputError(f"it has coordinates beyond {MAX_COORDINATE:,.0f} Å")
    residues = group_residues(model.atoms)
    # Some programs put all unresolved atoms at one position, which defines no frame.
    bond_lengths = compute_lengths(residues.coords[:, CA : C + 1] - residues.coords[:, N:C])
    is_complete = (bond_lengths[:, 0] > MIN_BOND_LENGTH) & (bond_lengths[:, 1] > MIN_BOND_LENGTH)
    is_unwrapped = np.zeros(len(residues), dtype=bool)
    original_ca = residues.coords[:, CA].copy()
    molecules, duplicate_count = [], 0
    for rows in _group_by_chain_id(residues, np.flatnonzero(is_complete)):
        candidates = residues.select_rows(rows)
        if model.box is not None:
            is_unwrapped[rows] = unwrap_residues(candidates, model.box)
            residues.coords[rows] = candidates.coords
        chain_molecules, chain_duplicate_count = find_molecules(candidates)
        molecules += [rows[molecule] for molecule in chain_molecules]
        duplicate_count += chain_duplicate_count
    molecules.sort(key=lambda rows: rows[0])
    incomplete = find_incomplete_residues(residues, is_complete, molecules)
    if molecules and is_unwrapped.any():
        _restore_centroid(residues, np.concatenate(molecules), original_ca)

    if b_factor_type is BFactorType.UNKNOWN and (model.box is not None or (model.atoms.altloc != "").any()):
        b_factor_type = BFactorType.EXPERIMENTAL
    chains = []
    for index, rows in enumerate(molecules):
        incomplete_count = len(incomplete.rows_by_molecule.get(index, ()))
        chains.append(
            _create_chain(residues.select_rows(rows), incomplete_count, b_factor_type, name, model.number, path)
        )
        duplicate_count += int(residues.duplicate_count[rows].sum())
    unwrapped_ids = [chain.chain_id for chain, rows in zip(chains, molecules, strict=True) if is_unwrapped[rows].any()]
    return chains, _list_omissions(str(path or "AtomArray"), residues, incomplete, unwrapped_ids, duplicate_count)


def describe_missing_protein(summary: OmissionSummary) -> str:
    """Return a predicate, such as "holds no protein chain", that explains from `summary` why no chain was built."""
    if OmissionKind.CA_ONLY_CHAINS in summary.counts:
        return "is CA-only, and tokens need N, CA and C; rebuild the backbone first"
    if OmissionKind.INCOMPLETE_CHAINS in summary.counts:
        return "has no amino acid with N, CA and C at distinct, finite positions"
    return "holds no protein chain"


def _restore_centroid(residues: Residues, rows: NDArray[np.int64], original_ca: NDArray[np.float32]) -> None:
    """Translate all residues together, in place, so that unwrapping does not move the protein out of its box."""
    residues.coords[:] += (original_ca[rows] - residues.coords[rows, CA]).mean(axis=0, dtype=np.float64)


def _group_by_chain_id(residues: Residues, rows: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    chain_ids = residues.chain_id[rows]
    starts = np.flatnonzero(find_boundaries(chain_ids)).tolist()
    runs: dict[str, list[NDArray[np.int64]]] = {}
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=False):
        runs.setdefault(chain_ids[start], []).append(rows[start:stop])
    return [np.concatenate(chain_runs) for chain_runs in runs.values()]


def _create_chain(
    residues: Residues, incomplete_count: int, b_factor_type: BFactorType, name: str, model: int, path: Path | None
) -> Chain:
    b_factors = residues.b_factors
    if b_factor_type is BFactorType.UNKNOWN and (np.abs(b_factors[:, N] - b_factors[:, CA]) > 0).any():
        b_factor_type = BFactorType.UNKNOWN_PER_ATOM
    chain_id = str(residues.chain_id[0])
    with wrap_errors(f"chain {chain_id!r}" if model == 1 else f"model {model}, chain {chain_id!r}"):
        return Chain(
            sequence="".join([code or "X" for code in map(get_one_letter_code, residues.residue_name.tolist())]),
            coords=residues.coords[:, :CB].copy(),
            residue_numbers=residues.residue_number,
            insertion_codes=residues.insertion_code,
            residue_names=residues.residue_name,
            cb=residues.coords[:, CB].copy(),
            b_factors=b_factors[:, CA].copy(),
            chain_id=chain_id,
            name=name,
            incomplete_residues=incomplete_count,
            model=model,
            source_path=path,
            b_factor_type=b_factor_type,
        )


def _list_omissions(
    source: str, residues: Residues, incomplete: IncompleteResidues, unwrapped_ids: list[str], duplicate_count: int
) -> list[Omission]:
    omissions = []
    for kind, chain_ids in (
        (OmissionKind.CA_ONLY_CHAINS, incomplete.ca_only_chain_ids),
        (OmissionKind.INCOMPLETE_CHAINS, incomplete.incomplete_chain_ids),
        (OmissionKind.UNWRAPPED_CHAINS, unwrapped_ids),
    ):
        if chain_ids:
            labels = [f"chain {chain_id or '(blank id)'}" for chain_id in chain_ids]
            omissions.append(Omission(kind, source, len(chain_ids), _join_details(labels)))
    if rows := [row for molecule_rows in incomplete.rows_by_molecule.values() for row in molecule_rows]:
        skipped = residues[np.array(rows[: _MAX_DETAIL_COUNT + 1])]
        names_and_ids = zip(skipped.residue_name.tolist(), skipped.list_residue_ids(), strict=True)
        labels = [f"{name} {chain_id}{number}{code}" for name, (chain_id, number, code) in names_and_ids]
        omissions.append(Omission(OmissionKind.INCOMPLETE_RESIDUES, source, len(rows), _join_details(labels)))
    if duplicate_count:
        omissions.append(Omission(OmissionKind.DUPLICATE_ATOMS, source, duplicate_count))
    return omissions


def _join_details(labels: list[str]) -> str:
    return ", ".join(labels[:_MAX_DETAIL_COUNT]) + (", ..." if len(labels) > _MAX_DETAIL_COUNT else "")
