"""The chains of a search's inputs, each with the name that the hit table shows."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from aminoaseed.search.index import is_index
from aminoaseed.search.kernels.targets import MAX_CHAIN_LENGTH
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.conversion import convert_to_chains
from aminoaseed.structures.io.file_types import get_structure_name
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.structures.io.options import DEFAULT_READ_OPTIONS, ReadOptions
from aminoaseed.structures.io.streaming import read_structures
from aminoaseed.utils.errors import InputError

type PathLike = str | os.PathLike[str]
type SearchInputs = PathLike | Chain | Iterable[PathLike | Chain]
"""Paths of anything that `encode` reads, or chains or biotite atom arrays."""
logger = logging.getLogger(__name__)


class NamedChain(NamedTuple):
    """Hold a chain, its name in the hit table, and the fraction of the inputs that is read once it is."""

    name: str
    chain: Chain
    input_fraction: float


class ChainSource:
    """Find the input files at once, and read their chains on iteration.

    A chain has Foldseek's name: that of its file, followed by `_MODEL_` and the model number if several models are
    read, and by `_` and the chain id if the file has several chains. Files with equal names keep their directories.

    Args:
        inputs: The paths or chains.
        workers: The number of processes that read files.
        options: The chains and models to read.

    Attributes:
        failed_files: The reason for each file that could not be read or has a chain above `MAX_CHAIN_LENGTH`.
    """

    def __init__(self, inputs: SearchInputs, workers: int = 0, options: ReadOptions = DEFAULT_READ_OPTIONS) -> None:
        self.failed_files: dict[Path, str] = {}
        self.files: list[Path] = []
        self._chains: list[Chain] = []
        self._workers = workers
        self._options = options
        for item in list_inputs(inputs):
            if not isinstance(item, str | os.PathLike):
                self._chains += convert_to_chains(item)
            elif is_index(Path(item).expanduser()):
                raise InputError(f"{item} is an index, which can only be the one --target; pass structure files")
            else:
                self.files.append(Path(item))
        self.files = find_structure_files(self.files) if self.files else []

    def __iter__(self) -> Iterator[NamedChain]:
        for named_chain in self._iterate_all_chains():
            name, chain, _ = named_chain
            if len(chain) <= MAX_CHAIN_LENGTH:
                # Whitespace would split a column of the hit table.
                yield named_chain._replace(name="_".join(name.split()))
                continue
            reason = f"chain {name} has {len(chain):,} residues, and the limit of search is {MAX_CHAIN_LENGTH:,}"
            logger.warning("Skipped %s", reason)
            self.failed_files[chain.source_path or Path(name)] = reason

    def _iterate_all_chains(self) -> Iterator[NamedChain]:
        for number, chain in enumerate(self._chains, start=1):
            yield NamedChain(chain.label if chain.name else f"chain{number}", chain, number / len(self._chains))
        prefixes = _find_directory_prefixes(self.files)
        for structure in read_structures(self.files, self.failed_files, self._workers, self._options):
            has_chain_suffix = self._options.chain_ids or len({chain.chain_id for chain in structure.chains}) > 1
            for chain in structure.chains:
                name = prefixes.get(structure.path, "") + chain.name
                if self._options.models == "all":
                    name += f"_MODEL_{chain.model}"
                if has_chain_suffix and chain.chain_id:
                    name += f"_{chain.chain_id}"
                yield NamedChain(name, chain, structure.input_fraction)


class UniqueNames:
    """Give each chain a name that is not in `used_names`, by a suffix such as `~2` where it is needed."""

    def __init__(self) -> None:
        self.used_names: set[str] = set()
        self._repeat_counts: Counter[str] = Counter()

    def rename_chain(self, named_chain: NamedChain) -> NamedChain:
        """Return `named_chain` with an unused name, which becomes used."""
        name = named_chain.name
        while name in self.used_names:
            self._repeat_counts[named_chain.name] += 1
            name = f"{named_chain.name}~{self._repeat_counts[named_chain.name] + 1}"
        self.used_names.add(name)
        return named_chain._replace(name=name)

    def log_renamed_chains(self) -> None:
        """Log one warning if any chain was renamed."""
        if self._repeat_counts:
            example = next(iter(self._repeat_counts))
            logger.warning("Different chains have equal names; the later ones are numbered, as in %s~2.", example)


def list_inputs(inputs: SearchInputs) -> list[PathLike | Chain]:
    """Return `inputs`, which may be one path, chain or atom array, as a list."""
    is_single = isinstance(inputs, str | os.PathLike | Chain) or hasattr(inputs, "coord")
    return [inputs] if is_single else list(inputs)  # type: ignore[list-item, arg-type]


def _find_directory_prefixes(files: list[Path]) -> dict[Path, str]:
    """Return, for each of `files` whose structure name is not unique, its directory below their common one."""
    name_counts = Counter(map(get_structure_name, files))
    directories = {file: file.absolute().parent for file in files if name_counts[get_structure_name(file)] > 1}
    if not directories:
        return {}
    root = os.path.commonpath(list(directories.values()))
    return {file: "".join(f"{part}/" for part in path.relative_to(root).parts) for file, path in directories.items()}
