"""Resolve the structure references of tables, and read each file once."""

import logging
from pathlib import Path

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.file_types import get_structure_name
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.structures.io.omissions import OmissionSummary
from aminoaseed.structures.io.reading import read_structure
from aminoaseed.structures.pdb_ids import normalize_entry_name
from aminoaseed.utils.errors import InputError

logger = logging.getLogger(__name__)


class MissingChainError(InputError):
    """Signal that a referenced file does not exist, or does not contain the referenced chain."""


class StructureCache:
    """Cache the chains of structure files, and the file listings of directories."""

    def __init__(self) -> None:
        self._chains_by_path: dict[Path, list[Chain]] = {}
        self._directory_indices: dict[Path, dict[str, list[Path]]] = {}
        self._omissions = OmissionSummary()

    def find_file(self, directory: Path, reference: str) -> Path:
        """Return the structure file that `reference` refers to.

        Args:
            directory: The directory that `reference` is relative to.
            reference: A path, or else the name of exactly one file at any depth, such as `1abc` for `pdb1ABC.ent.gz`.
        """
        path = directory / Path(reference.replace("\\", "/")).expanduser()
        if path.is_file():
            return path
        if path.parent not in self._directory_indices:
            self._directory_indices[path.parent] = _index_directory(path.parent)
        matches = self._directory_indices[path.parent].get(_get_lookup_name(path), [])
        if not matches:
            raise MissingChainError(f"there is no structure file {path}")
        if len(matches) > 1:
            raise InputError(f"{reference} could be {matches[0]} or {matches[1]}; give its path")
        return matches[0]

    def get_chain(self, directory: Path, reference: str, chain_id: str) -> Chain:
        """Return the chain `chain_id` of the file that `find_file(directory, reference)` returns.

        An empty `chain_id` selects the only chain of a file.
        """
        path = self.find_file(directory, reference)
        resolved_path = path.resolve()
        if resolved_path not in self._chains_by_path:
            structure = read_structure(path)
            self._chains_by_path[resolved_path] = structure.chains
            self._omissions.add(structure.omissions)
        chains = self._chains_by_path[resolved_path]
        matches = [chain for chain in chains if chain.chain_id == chain_id]
        if not matches:
            matches = [chain for chain in chains if not chain_id or chain.chain_id.upper() == chain_id.upper()]
        if len(matches) > 1 and len({chain.chain_id for chain in matches}) == 1:
            raise MissingChainError(
                f"{path} has {len(matches)} molecules with the chain id {matches[0].chain_id!r}, separated by TER, "
                "OXT, a segment id or repeated residue numbers; assign each its own chain id"
            )
        if len(matches) != 1:
            chain_ids = ", ".join(repr(chain.chain_id) for chain in chains)
            raise MissingChainError(f"{path} has the chains {chain_ids}, so {chain_id!r} does not identify one")
        return matches[0]

    def log_omissions(self) -> None:
        """Log one line for each kind of data that reading has skipped since the last call."""
        for line in self._omissions.format_lines():
            logger.warning("%s", line)
        self._omissions = OmissionSummary()


def _get_lookup_name(path: Path) -> str:
    return normalize_entry_name(get_structure_name(path))


def _index_directory(directory: Path) -> dict[str, list[Path]]:
    try:
        paths = find_structure_files([directory])
    except InputError:
        return {}
    paths_by_name: dict[str, list[Path]] = {}
    for path in paths:
        paths_by_name.setdefault(_get_lookup_name(path), []).append(path)
    return paths_by_name
