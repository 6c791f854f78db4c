"""A small suite from the bundled structures, labeled with their B-factors, families and computed properties."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from biotite.structure import AtomArray, PSeaElement, annotate_sse
from scipy.spatial import KDTree

from aminoaseed.data.splitting import cluster_sequences, extract_kmers
from aminoaseed.data.tasks.suite import PAIR_COLUMNS
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.examples import EXAMPLES
from aminoaseed.structures.io.reading import read_structure
from aminoaseed.utils.tables import read_table, write_table

SPLIT_FILE = "split.csv"
STRUCTURES = "structures"
HELD_OUT = "sets/held_out"
_SPLIT_CYCLE = ("train", "test", "validation", "train", "train")
_BURIAL_RADIUS = 12.0
_MAX_CA_DISTANCE = 4.3
_SECONDARY_STRUCTURE_NAMES = {PSeaElement.HELIX: "helix", PSeaElement.STRAND: "strand", PSeaElement.COIL: "coil"}


def write_example_suite(
    directory: Path, files: Sequence[Path], task_names: Sequence[str] = ("b_factor", "family")
) -> Path:
    """Write a suite with tasks, one set of conformer pairs and one held-out set.

    Near-duplicate sequences share a split. `SPLIT_FILE` holds the same split for `prepare`, so that a tokenizer can be
    trained without any test chain.

    Args:
        directory: The output directory, which is also returned.
        files: Bundled structure files, each in a directory that is named after its family.
        task_names: Any of `b_factor` (per-residue regression), `buried` (per-residue binary), `secondary_structure`
            (per-residue classes) and `family` (per-chain classes).
    """
    chains = [read_structure(path).chains[0] for path in files]
    clusters = cluster_sequences([extract_kmers(chain) for chain in chains]).tolist()
    split_rows = []
    task_rows: dict[str, list[dict[str, object]]] = {name: [] for name in task_names}
    for path, chain, cluster in zip(files, chains, clusters, strict=True):
        split = _SPLIT_CYCLE[cluster % len(_SPLIT_CYCLE)]
        _copy_file(path, directory / STRUCTURES / path.name)
        if split == "test":
            _copy_file(path, directory / HELD_OUT / path.name)
        split_rows.append({"structure": f"{STRUCTURES}/{path.name}", "split": split})
        chain_cells = {"structure": f"../{STRUCTURES}/{path.name}", "split": split, "group": cluster}
        for name, rows in task_rows.items():
            rows += [chain_cells | cells for cells in _build_label_cells(name, path, chain)]

    write_table(directory / SPLIT_FILE, list(split_rows[0]), split_rows)
    for name, rows in task_rows.items():
        write_table(directory / "tasks" / f"{name}.csv", list(rows[0]), rows)
    _write_pairs(directory / "pairs")
    return directory


def _build_label_cells(task_name: str, path: Path, chain: Chain) -> list[dict[str, object]]:
    if task_name == "family":
        return [{"label": path.parent.name}]
    labels = _RESIDUE_LABEL_FUNCTIONS[task_name](chain)
    residues = [f"{number}{insertion_code}" for number, insertion_code in chain.residue_ids()]
    return [{"residue": residue, "label": label} for residue, label in zip(residues, labels, strict=True)]


def _standardize_b_factors(chain: Chain) -> list[float]:
    """Return z-scores, because the B-factors of different crystals are on different scales."""
    centered = chain.b_factors - chain.b_factors.mean()
    return (centered / np.maximum(chain.b_factors.std(), 1)).tolist()


def _find_buried_residues(chain: Chain) -> list[int]:
    """Return 1 for each residue with more CA neighbors than the chain's median, and 0 for the others."""
    ca = chain.coords[:, 1]
    neighbor_counts = KDTree(ca).query_ball_point(ca, _BURIAL_RADIUS, return_length=True)
    return (neighbor_counts > np.median(neighbor_counts)).astype(int).tolist()


def _annotate_secondary_structure(chain: Chain) -> list[str]:
    """Return `helix`, `strand` or `coil` for each residue, by the P-SEA algorithm."""
    atoms: AtomArray = AtomArray(len(chain))
    atoms.coord = chain.coords[:, 1]
    atoms.atom_name[:] = "CA"
    atoms.res_name[:] = "GLY"
    # Consecutive numbers keep insertion codes from being taken for chain breaks; real breaks skip a number.
    is_break = np.linalg.norm(np.diff(atoms.coord, axis=0), axis=1) > _MAX_CA_DISTANCE
    atoms.res_id[:] = np.arange(len(chain))
    atoms.res_id[1:] += np.cumsum(is_break)
    return [_SECONDARY_STRUCTURE_NAMES.get(PSeaElement(int(code)), "") for code in annotate_sse(atoms)]


_RESIDUE_LABEL_FUNCTIONS: dict[str, Callable[[Chain], Sequence[object]]] = {
    "b_factor": _standardize_b_factors,
    "buried": _find_buried_residues,
    "secondary_structure": _annotate_secondary_structure,
}


def _write_pairs(directory: Path) -> None:
    pairs = read_table(EXAMPLES / "pairs.csv", PAIR_COLUMNS).get_rows()
    for pair in pairs:
        for name in pair.values():
            _copy_file(EXAMPLES / name, directory / name)
    write_table(directory / "same_protein.csv", PAIR_COLUMNS, pairs)


def _copy_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
