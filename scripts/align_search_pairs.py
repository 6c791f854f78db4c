"""Align pairs of related structures, as training data for the preset `search`.

Example: python scripts/align_search_pairs.py labels.csv -o alignments.csv

The table has the columns structure, label and split, and each structure is one chain. Only its `train` and
`validation` rows are used. Each chain is aligned to a random sample of its family, its superfamily and its fold.
"""

import argparse
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from aminoaseed import Chain
from aminoaseed.data.tasks.structure_cache import StructureCache
from aminoaseed.data.tasks.suite import read_retrieval_set
from aminoaseed.search.evaluation import LabelHierarchy
from aminoaseed.search.hits import Hit
from aminoaseed.search.kernels.reranking import align_candidates
from aminoaseed.search.model import SearchEncoder, load_search_tokenizer, open_thread_pool, resolve_thread_count
from aminoaseed.utils.console import log_to_stderr, track_progress
from aminoaseed.utils.tables import validate_table_output, write_table

COLUMNS = ("first", "second", "cigar")
PARTNER_COUNTS = (6, 12, 10)
"""The most partners of a chain in its family, its superfamily and its fold."""
MIN_TM_SCORE = 0.42
MAX_DISTANCE = 4.5
MIN_CLOSE_PAIR_COUNT = 20


def format_training_cigar(hit: Hit) -> str | None:
    """Return the alignment of `hit` in the format of `data.alignments`, or None if its superposition is poor."""
    displacements = hit.query_ca[hit.pairs[:, 0]] - (hit.target_ca[hit.pairs[:, 1]] @ hit.u.T + hit.t)
    is_close = np.linalg.norm(displacements, axis=1) < MAX_DISTANCE
    if is_close.sum() < MIN_CLOSE_PAIR_COUNT or max(hit.qtmscore, hit.ttmscore) < MIN_TM_SCORE:
        return None
    gap_lengths = np.diff(hit.pairs, axis=0, prepend=-1) - 1
    rows = zip(gap_lengths.tolist(), np.where(is_close, "P", "M").tolist(), strict=True)
    columns = "".join("D" * query_gap + "I" * target_gap + operation for (query_gap, target_gap), operation in rows)
    return "".join(f"{len(list(run))}{operation}" for operation, run in groupby(columns))


def align_pairs(chains: list[Chain], hierarchy: LabelHierarchy, encoder: SearchEncoder) -> Iterator[dict[str, str]]:
    """Yield the rows of the output table."""
    random = np.random.default_rng(0)
    partners: list[list[int]] = [[] for _ in chains]
    with open_thread_pool(resolve_thread_count(None)) as executor:
        targets = encoder.encode_targets(chains, executor)
        for query_index, query in enumerate(track_progress(chains, "Aligning")):
            relations = hierarchy.compute_relations(query_index)
            relations[partners[query_index]] = hierarchy.level_count
            levels = enumerate(PARTNER_COUNTS[: hierarchy.level_count])
            samples = [random.permutation(np.flatnonzero(relations == level))[:count] for level, count in levels]
            indices = np.concatenate(samples)
            if not len(indices):
                continue
            alignments = align_candidates(encoder.build_profiles([query], executor)[0], targets, indices)
            for row, target_index in enumerate(indices):
                partners[target_index].append(query_index)
                target, pairs = chains[target_index], alignments.get_pairs(row)
                cas = query.coords[:, 1], target.coords[:, 1]
                hit = Hit(query.label, target.label, 0, 0, query.sequence, target.sequence, pairs, *cas)
                if cigar := format_training_cigar(hit):
                    yield {"first": hit.query, "second": hit.target, "cigar": cigar}


def main() -> None:
    """Write the table of alignments."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="the labeled structures")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    validate_table_output(arguments.output, COLUMNS)
    dataset = read_retrieval_set(arguments.table, StructureCache())
    indices = np.flatnonzero(np.isin(dataset.splits or [], ["train", "validation"]))
    if not len(indices):
        parser.error("the table has no row whose split is train or validation")
    chains = [dataset.chains[index] for index in indices]
    hierarchy = LabelHierarchy([dataset.labels[index] for index in indices])
    encoder = SearchEncoder(load_search_tokenizer(None)[0])
    write_table(arguments.output, COLUMNS, align_pairs(chains, hierarchy, encoder))


if __name__ == "__main__":
    with log_to_stderr():
        main()
