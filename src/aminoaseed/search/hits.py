"""One hit of a search. Its attributes have the names and meanings of Foldseek's output columns."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from aminoaseed.search.kernels import superposition

_TM_SEARCH_DEPTH = 5
_TM_ITERATION_COUNT = 6


@dataclass(frozen=True, eq=False)
class Hit:
    """Hold the alignment of a query chain to a target chain.

    Positions count the residues that have N, CA and C, from 1. Structural scores are computed on first use.

    Attributes:
        query: The name of the query.
        target: The name of the target.
        evalue: The expected number of unrelated targets in this index that score at least as high.
        score: The ranking score. `bits` is its nearest integer.
        qseq: The sequence of the query.
        tseq: The sequence of the target.
        pairs: `[pair_count, 2]` indices, from 0, of the aligned query and target residues.
        query_ca: `[qlen, 3]` CA coordinates.
        target_ca: `[tlen, 3]` CA coordinates, as the index stores them.
    """

    query: str
    target: str
    evalue: float
    score: float
    qseq: str = field(repr=False)
    tseq: str = field(repr=False)
    pairs: NDArray[np.int32] = field(repr=False)
    query_ca: NDArray[np.float32] = field(repr=False)
    target_ca: NDArray[np.float32] = field(repr=False)

    @property
    def bits(self) -> int:
        """The ranking score as an integer."""
        return round(self.score)

    @property
    def qstart(self) -> int:
        """The position of the first aligned query residue."""
        return self.pairs.item(0, 0) + 1

    @property
    def qend(self) -> int:
        """The position of the last aligned query residue."""
        return self.pairs.item(-1, 0) + 1

    @property
    def tstart(self) -> int:
        """The position of the first aligned target residue."""
        return self.pairs.item(0, 1) + 1

    @property
    def tend(self) -> int:
        """The position of the last aligned target residue."""
        return self.pairs.item(-1, 1) + 1

    @property
    def qlen(self) -> int:
        """The residue count of the query."""
        return len(self.qseq)

    @property
    def tlen(self) -> int:
        """The residue count of the target."""
        return len(self.tseq)

    @property
    def qcov(self) -> float:
        """The fraction of the query from `qstart` to `qend`."""
        return (self.qend - self.qstart + 1) / self.qlen

    @property
    def tcov(self) -> float:
        """The fraction of the target from `tstart` to `tend`."""
        return (self.tend - self.tstart + 1) / self.tlen

    @cached_property
    def alnlen(self) -> int:
        """The number of alignment columns, including gaps."""
        return (self.qend - self.qstart + 1) + (self.tend - self.tstart + 1) - len(self.pairs)

    @cached_property
    def nident(self) -> int:
        """The number of aligned pairs with equal amino acids."""
        query_letters = np.frombuffer(self.qseq.encode(), np.uint8)[self.pairs[:, 0]]
        target_letters = np.frombuffer(self.tseq.encode(), np.uint8)[self.pairs[:, 1]]
        return int(np.count_nonzero(query_letters == target_letters))

    @property
    def fident(self) -> float:
        """`nident` as a fraction of `alnlen`."""
        return self.nident / self.alnlen

    @property
    def pident(self) -> float:
        """`nident` as a percentage of `alnlen`."""
        return 100 * self.fident

    @property
    def mismatch(self) -> int:
        """The number of aligned pairs with different amino acids."""
        return len(self.pairs) - self.nident

    @property
    def gapopen(self) -> int:
        """The number of gaps."""
        return int(np.count_nonzero(self.pairs[1:] - self.pairs[:-1] > 1))

    @property
    def cigar(self) -> str:
        """The runs of aligned pairs (M), of query residues alone (I) and of target residues alone (D)."""
        return "".join(f"{len(list(run))}{operation}" for operation, run in groupby(self._operations))

    @property
    def qaln(self) -> str:
        """The aligned part of the query, with `-` for gaps."""
        letters = iter(self.qseq[self.qstart - 1 :])
        return "".join("-" if operation == "D" else next(letters) for operation in self._operations)

    @property
    def taln(self) -> str:
        """The aligned part of the target, with `-` for gaps."""
        letters = iter(self.tseq[self.tstart - 1 :])
        return "".join("-" if operation == "I" else next(letters) for operation in self._operations)

    @property
    def qtmscore(self) -> float:
        """The TM-score of the alignment, normalized by `qlen`."""
        return self._maximize_tm_score(self.qlen)[0]

    @property
    def ttmscore(self) -> float:
        """The TM-score of the alignment, normalized by `tlen`."""
        return self._target_superposition[0]

    @property
    def alntmscore(self) -> float:
        """The TM-score of the alignment, normalized by the shorter of the two aligned ranges."""
        return self._maximize_tm_score(min(self.qend - self.qstart, self.tend - self.tstart) + 1)[0]

    @property
    def u(self) -> NDArray[np.float64]:
        """The `[3, 3]` rotation of `ttmscore`: `target_ca @ u.T + t` lies on `query_ca`."""
        return self._target_superposition[1][:, :3]

    @property
    def t(self) -> NDArray[np.float64]:
        """The `[3]` translation that follows the rotation `u`."""
        return self._target_superposition[1][:, 3]

    @property
    def rmsd(self) -> float:
        """The least RMSD of all aligned CA atoms, in Å."""
        return superposition.compute_rmsd(self._gather_points(), len(self.pairs), np.empty((3, 4)))

    @property
    def lddt(self) -> float:
        """The mean lDDT of the aligned query residues. A distance to an unaligned residue counts as not preserved."""
        _, lddt_sums = superposition.compare_distances(self._gather_points(), len(self.pairs))
        aligned_ca = self.query_ca[self.pairs[:, 0]]
        counts = KDTree(self.query_ca).query_ball_point(aligned_ca, superposition.LDDT_RADIUS, return_length=True)
        return float(np.mean(lddt_sums / np.maximum(counts - 1, 1)))

    @cached_property
    def _operations(self) -> str:
        gap_lengths = (np.diff(self.pairs, axis=0) - 1).tolist()
        return "M" + "".join("I" * inserted + "D" * deleted + "M" for inserted, deleted in gap_lengths)

    @cached_property
    def _target_superposition(self) -> tuple[float, NDArray[np.float64]]:
        return self._maximize_tm_score(self.tlen)

    def _gather_points(self) -> NDArray[np.float32]:
        points = np.empty((superposition.POINT_ROW_COUNT, len(self.pairs)), np.float32)
        cas = np.ascontiguousarray(self.query_ca.T), np.ascontiguousarray(self.target_ca.T)
        superposition.gather_points(*cas, self.pairs, points)
        return points

    def _maximize_tm_score(self, length: int) -> tuple[float, NDArray[np.float64]]:
        transform = np.empty((3, 4))
        scale = superposition.compute_tm_scale(length)
        tm_sum = superposition.maximize_tm_sum(
            self._gather_points(), len(self.pairs), scale, _TM_SEARCH_DEPTH, _TM_ITERATION_COUNT, transform
        )
        return tm_sum / length, transform
