"""Pairs of structurally aligned chains of a store, as samples for contrastive training."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from aminoaseed.data.store import TRAIN, VALIDATION, Store
from aminoaseed.models.batch import Batch, build_batch, encode_amino_acids
from aminoaseed.models.decoders.contrastive import ALIGNED_ROWS
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import hash_file
from aminoaseed.utils.tables import read_table

ANCHOR_COUNT = 24
"""The number of anchor residues that are drawn from each chain of a sample."""
_DEGREE_EXPONENT = 0.6
_SAMPLES_PER_PAIR = 4
_MAX_VALIDATION_PAIR_COUNT = 1024
_CIGAR = re.compile(r"(?:\d{1,6}[PMDI])+")
_CIGAR_RUN = re.compile(r"(\d+)(\D)")
logger = logging.getLogger(__name__)


class AlignedPair(NamedTuple):
    """Hold the store indices of two chains and their alignment."""

    first: int
    second: int
    cigar: str


def parse_cigar(cigar: str) -> NDArray[np.int64]:
    """Return the `[pair_count, 2]` residue indices of the `P` columns of `cigar`.

    `P` is a pair of well-superposed residues, `M` any other pair, `D` a residue of the first chain alone and `I` a
    residue of the second chain alone.
    """
    columns = "".join(operation * int(count) for count, operation in _CIGAR_RUN.findall(cigar))
    operations = np.frombuffer(columns.encode(), "S1")
    indices = np.stack([np.cumsum(operations != b"I"), np.cumsum(operations != b"D")], 1) - 1
    return indices[operations == b"P"]


class AlignedPairs:
    """Serve the pairs of a table whose two chains are in one split of a store.

    Args:
        store: The chains.
        path: A table with the columns `first`, `second` and `cigar`. A chain is named as `1abc_A` or, if it is the
            only chain of its structure, as `1abc`.

    Attributes:
        digest: The hash of the table.
        splits: The pair indices of `train` and `validation`. Training pairs are drawn with replacement, with a lower
            weight for chains that are in many pairs, so that large folds do not dominate.
    """

    def __init__(self, store: Store, path: Path) -> None:
        self._store = store
        self._path = path
        self._pairs = _read_pairs(store, path)
        self.digest = hash_file(path)
        chain_indices = np.array([pair[:2] for pair in self._pairs], np.int64).reshape(-1, 2)
        train_indices, validation_indices = (
            np.flatnonzero(np.isin(chain_indices, store.splits[split]).all(1)) for split in (TRAIN, VALIDATION)
        )
        if not len(train_indices):
            raise InputError(f"{path}: no row names two training chains of data.path")
        if mixed_count := len(self._pairs) - len(train_indices) - len(validation_indices):
            logger.warning("%s: skipped %d pairs whose chains are not in one split.", path, mixed_count)

        random = np.random.default_rng(0)
        train_chains = chain_indices[train_indices]
        degrees = np.bincount(train_chains.ravel())
        weights = degrees[train_chains].prod(1) ** -_DEGREE_EXPONENT
        samples = random.choice(train_indices, _SAMPLES_PER_PAIR * len(train_indices), p=weights / weights.sum())
        validation_samples = random.permutation(validation_indices)[:_MAX_VALIDATION_PAIR_COUNT]
        self.splits: dict[str, list[int]] = {TRAIN: samples.tolist(), VALIDATION: validation_samples.tolist()}

    def build_batch(self, samples: Sequence[tuple[int, float]], crop: int) -> Batch:
        """Build a batch of two chains for each sample, with `extras[ALIGNED_ROWS]`.

        Args:
            samples: A pair index and a fraction from 0 to below 1, which selects the crops and the anchors.
            crop: The maximum residue count of a chain. Both crops are centered on one aligned pair of residues.
        """
        chain_indices: list[int] = []
        crop_starts: list[int] = []
        aligned_rows = [np.empty((0, 2), np.int64)]
        row_count = 0
        for pair_index, fraction in samples:
            first, second, cigar = self._pairs[pair_index]
            lengths = self._store.chain_lengths[[first, second]]
            positions = parse_cigar(cigar)
            if (positions[-1] >= lengths).any():
                raise InputError(f"{self._path}: the cigar {cigar} is longer than its chains, of lengths {lengths}")
            crop_lengths = np.minimum(lengths, crop)
            starts = np.clip(positions[int(fraction * len(positions))] - crop // 2, 0, lengths - crop_lengths)
            positions = positions - starts
            positions = positions[((positions >= 0) & (positions < crop_lengths)).all(1)]
            random = np.random.default_rng([pair_index, int(fraction * 2**32)])
            rows = random.permutation(positions) + np.array([row_count, row_count + crop_lengths[0]])
            # Rows repeat if there are too few, so that the shape is constant, as a CUDA graph requires.
            rows = np.resize(rows, (2 * ANCHOR_COUNT, 2))
            aligned_rows += [rows[:ANCHOR_COUNT], rows[ANCHOR_COUNT:, ::-1]]
            chain_indices += [first, second]
            crop_starts += starts.tolist()
            row_count += crop_lengths.sum()
        residues = self._store.read_crops(chain_indices, crop_starts, crop)
        amino_acids = encode_amino_acids(residues.sequence)
        batch = build_batch(residues.coords, residues.residue_numbers, amino_acids, residues.lengths)
        return batch._replace(extras={ALIGNED_ROWS: torch.from_numpy(np.concatenate(aligned_rows))})


def _read_pairs(store: Store, path: Path) -> list[AlignedPair]:
    indices_by_name: dict[str, set[int]] = {}
    for chain_index in range(len(store)):
        chain = store[chain_index]
        for name in (chain.name, chain.label):
            indices_by_name.setdefault(name, set()).add(chain_index)
    table = read_table(path, ["first", "second", "cigar"])
    pairs = []
    for row_index, row in enumerate(table.get_rows()):
        if not _CIGAR.fullmatch(row["cigar"]) or not re.search(r"[1-9]\d*P", row["cigar"]):
            raise table.create_error(row_index, "cigar must be runs of P, M, D and I with at least one P, as in 3D40P")
        matches = [indices_by_name.get(row[column], set()) for column in ("first", "second")]
        if max(map(len, matches)) > 1:
            raise table.create_error(row_index, "a name matches several chains; add the chain id, as in 1abc_A")
        if all(matches):
            pairs.append(AlignedPair(min(matches[0]), min(matches[1]), row["cigar"]))
    if missing_count := len(table.line_numbers) - len(pairs):
        logger.warning("%s: skipped %d pairs with a chain that is not in data.path.", path, missing_count)
    return pairs
