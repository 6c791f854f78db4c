"""The remote-homology splits of the paper's appendix A.2, on full CATH codes."""

import gzip
import os
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aminoaseed.data.splitting import cluster_sequences, extract_kmers
from aminoaseed.data.store import TRAIN, VALIDATION
from aminoaseed.data.tasks.structure_cache import StructureCache
from aminoaseed.data.tasks.task_tables import group_rows_by_chain
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.pdb_ids import parse_pdb_id
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import check_output_is_not_input, check_overwrite
from aminoaseed.utils.tables import read_table, write_table

FOLD_TEST = "fold_test"
SUPERFAMILY_TEST = "superfamily_test"
NOT_IN_CATH = "skipped: not in CATH"
IN_BOTH_SPLITS = "skipped: has both training and held-out superfamilies"

_HELD_OUT_SUPERFAMILY_FRACTION = 0.4
_HELD_OUT_CHAIN_FRACTION = 0.2
_VALIDATION_FRACTION = 0.2
_GZIP_MAGIC = b"\x1f\x8b"
# cath-domain-list has `1oaiA00 1 10 8 10 ...`; CATH-B has `101mA00 v4_3_0 1.10.490.10 0-153:A`.
_DOMAIN_PATTERN = re.compile(
    r"(?P<entry>\d\w{3})(?P<chain_id>\w+)\d\d\s+"
    r"(?:\S+\s+(?P<dotted>\d+\.\d+\.\d+\.\d+)|(?P<spaced>\d+\s+\d+\s+\d+\s+\d+))(?:\s|$)"
)

type CathIndex = dict[tuple[str, str], list[str]]


def read_cath(path: Path) -> CathIndex:
    """Return the superfamily codes of each `(entry, chain_id)` of a CATH classification file, in domain order."""
    with wrap_errors(path, "it is not a CATH classification file", UnicodeError, OSError, EOFError, zlib.error):
        content = path.read_bytes()
        if content.startswith(_GZIP_MAGIC):
            content = gzip.decompress(content)
        lines = content.decode("utf-8-sig").splitlines()
    superfamilies: CathIndex = {}
    for match in filter(None, map(_DOMAIN_PATTERN.match, lines)):
        code = match["dotted"] or ".".join(match["spaced"].split())
        superfamilies.setdefault((match["entry"].lower(), match["chain_id"]), []).append(code)
    if not superfamilies:
        raise InputError(f"{path}: it lists no CATH domain; expected cath-domain-list.txt or cath-b-newest-all")
    return superfamilies


def write_homology_split(task_path: Path, cath_path: Path, output_path: Path, seed: int) -> Counter[str]:
    """Copy a task table with new `split` and `group` columns.

    Args:
        task_path: A table with the columns `structure` and `label`, whose files are named by PDB id.
        cath_path: A CATH classification file.
        output_path: The new table. It may replace only a previous split of the same table.
        seed: The seed of the random draws.

    Returns:
        The number of chains in each split, and of those skipped for each reason.
    """
    table = read_table(task_path, ["structure", "label"])
    check_output_is_not_input(output_path, [task_path, cath_path])
    structure_cache = StructureCache()
    chain_rows = group_rows_by_chain(table, structure_cache)
    chains = [chain for chain, _ in chain_rows]
    cath_index = read_cath(cath_path)
    superfamilies = [_look_up_superfamilies(chain, cath_index) for chain in chains]
    if not any(superfamilies):
        raise InputError(
            f"no chain of {task_path} is in {cath_path}; files must be named by PDB id, as 1abc.cif or 1abc_A.pdb"
        )
    splits = assign_splits(chains, superfamilies, seed)

    rows = table.get_rows()
    output_rows = {}
    for (_, row_indices), codes, split in zip(chain_rows, superfamilies, splits, strict=True):
        first_row = rows[row_indices[0]]
        structure_path = structure_cache.find_file(task_path.parent, first_row["structure"])
        chain_cells = {
            "structure": _get_relative_path(structure_path, output_path),
            "chain": first_row.get("chain", ""),
            "split": split,
            "group": codes[0] if codes else "",
        }
        output_rows.update({index: rows[index] | chain_cells for index in row_indices})
    all_rows = [output_rows[index] for index in sorted(output_rows)]
    columns = list(dict.fromkeys([*table.columns, "split", "group"]))
    check_overwrite(output_path, lambda path: _is_split_of(path, all_rows, columns), f"a split of {task_path}")
    write_table(output_path, columns, (row for row in all_rows if row["split"] not in (NOT_IN_CATH, IN_BOTH_SPLITS)))
    return Counter(splits)


def assign_splits(chains: Sequence[Chain], superfamilies: Sequence[list[str]], seed: int) -> list[str]:
    """Return the split of each chain, or `NOT_IN_CATH` or `IN_BOTH_SPLITS`.

    No superfamily of a `fold_test` chain occurs in training, and near-duplicate sequences share a split.

    Args:
        chains: The chains to split.
        superfamilies: The CATH codes of each chain's domains.
        seed: The seed of the random draws.
    """
    generator = np.random.default_rng(seed)
    clusters = cluster_sequences([extract_kmers(chain) for chain in chains]).tolist()
    codes_by_cluster: dict[int, set[str]] = {}
    for cluster, codes in sorted(zip(clusters, superfamilies, strict=True)):
        if codes:
            codes_by_cluster.setdefault(cluster, set()).update(codes)

    all_codes = sorted(set().union(*codes_by_cluster.values()))
    codes_with_folds = [(code.rpartition(".")[0], code) for code in all_codes]
    held_out_codes = _sample_each_stratum(codes_with_folds, _HELD_OUT_SUPERFAMILY_FRACTION, generator)
    splits = {}
    for cluster, cluster_codes in codes_by_cluster.items():
        if cluster_codes <= held_out_codes:
            splits[cluster] = FOLD_TEST
        elif cluster_codes.isdisjoint(held_out_codes):
            splits[cluster] = TRAIN
        else:
            splits[cluster] = IN_BOTH_SPLITS

    training_clusters = [(min(codes_by_cluster[cluster]), cluster) for cluster in splits if splits[cluster] == TRAIN]
    for cluster in _sample_each_stratum(training_clusters, _HELD_OUT_CHAIN_FRACTION, generator):
        splits[cluster] = SUPERFAMILY_TEST
    test_clusters = [(split, cluster) for cluster, split in splits.items() if split in (FOLD_TEST, SUPERFAMILY_TEST)]
    for cluster in _sample_each_stratum(test_clusters, _VALIDATION_FRACTION, generator):
        splits[cluster] = VALIDATION
    return [splits[cluster] if codes else NOT_IN_CATH for cluster, codes in zip(clusters, superfamilies, strict=True)]


def _sample_each_stratum[Item](
    items: Sequence[tuple[str, Item]], fraction: float, generator: np.random.Generator
) -> set[Item]:
    """Return a random `fraction` of the items of each stratum. `items` holds `(stratum, item)` pairs."""
    strata: dict[str, list[Item]] = {}
    for stratum, item in items:
        strata.setdefault(stratum, []).append(item)
    sample = set()
    for members in strata.values():
        indices = generator.permutation(len(members))[: round(fraction * len(members))]
        sample.update([members[index] for index in indices])
    return sample


def _look_up_superfamilies(chain: Chain, cath_index: CathIndex) -> list[str]:
    """Return the CATH codes of `chain`. A file named `1abc_B` holds chain B, whichever chain id it uses inside."""
    pdb_id = parse_pdb_id(chain.name, allow_suffix=True)
    if pdb_id is None:
        return []
    chain_id = chain.chain_id
    if pdb_id.chain_id and pdb_id.chain_id.lower() != chain_id.lower():
        chain_id = pdb_id.chain_id
    return cath_index.get((pdb_id.entry, chain_id), [])


def _get_relative_path(structure_path: Path, table_path: Path) -> str:
    resolved_path = structure_path.parent.resolve() / structure_path.name
    return Path(os.path.relpath(resolved_path, table_path.resolve().parent)).as_posix()


def _is_split_of(path: Path, rows: list[dict[str, str]], columns: list[str]) -> bool:
    """Return whether the table at `path` holds nothing but some of `rows`, with any splits."""
    table = read_table(path, columns)
    compared_columns = [name for name in columns if name != "split"]
    known_rows = {tuple(row[name] for name in compared_columns) for row in rows}
    existing_rows = zip(*(table.columns[name] for name in compared_columns), strict=True)
    return list(table.columns) == columns and known_rows.issuperset(existing_rows)
