"""Records of what reading skipped or repaired, and their summary."""

import logging
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

logger = logging.getLogger(__name__)


class OmissionKind(Enum):
    """Name what was skipped or repaired. Each value is the start of that kind's summary line."""

    EXTRA_MODELS = 'Skipped {count:,} model(s) after the first; to read all, use --models all or models="all"'
    CA_ONLY_CHAINS = "Skipped {count:,} CA-only chain(s), because tokens need N, CA and C"
    INCOMPLETE_CHAINS = "Skipped {count:,} chain(s) in which no residue has N, CA and C"
    INCOMPLETE_RESIDUES = "Skipped {count:,} residue(s) without N, CA or C"
    DUPLICATE_ATOMS = "Skipped {count:,} duplicate atom(s)"
    UNWRAPPED_CHAINS = "Unwrapped {count:,} chain(s) that crossed the periodic box"
    ABSENT_CHAIN_IDS = "Found no protein chain for {count:,} requested chain id(s)"
    DUPLICATE_FORMATS = "Skipped {count:,} file(s) whose entry is also present in another format"
    NON_COORDINATE_FILES = "Skipped {count:,} wwPDB file(s) without coordinates, such as structure factors"
    REPLACED_MEMBERS = "Skipped {count:,} archive member(s) that a later member of the same name replaces"
    SYMBOLIC_LINKS = "Skipped {count:,} symbolic link(s) in an archive"
    HIDDEN_FILES = "Skipped {count:,} hidden structure file(s); to read one, pass its path"
    TRAJECTORIES = "Skipped {count:,} trajectory file(s); to read one, pass its path and a topology"
    UNSUPPORTED_FILES = "Skipped {count:,} structure file(s) or archive(s) in an unsupported format"


@dataclass(frozen=True)
class Omission:
    """Record that `count` items of one `kind` were skipped or repaired in the file `source`.

    `detail` names the first items, such as "chain B".
    """

    kind: OmissionKind
    source: str
    count: int = 1
    detail: str = ""


class OmissionSummary:
    """Accumulate omissions in constant memory.

    Attributes:
        counts: The total number of items of each kind.
    """

    def __init__(self, omissions: Iterable[Omission] = ()) -> None:
        self.counts: dict[OmissionKind, int] = {}
        self._first: dict[OmissionKind, Omission] = {}
        self.add(omissions)

    def add(self, omissions: Iterable[Omission]) -> None:
        """Add `omissions` to the totals."""
        for omission in omissions:
            self.counts[omission.kind] = self.counts.get(omission.kind, 0) + omission.count
            self._first.setdefault(omission.kind, omission)

    def format_lines(self) -> list[str]:
        """Return one line for each kind, with its total and its first occurrence."""
        lines = []
        for kind, count in self.counts.items():
            first = self._first[kind]
            location = ": ".join(filter(None, (first.source, first.detail)))
            prefix = "first in " if count > first.count else ""
            lines.append(f"{kind.value.format(count=count)} ({prefix}{location}).")
        return lines

    def log(self) -> None:
        """Write the summary lines to the log, as commands do."""
        for line in self.format_lines():
            logger.warning("%s", line)

    def warn(self) -> None:
        """Issue the summary lines as warnings, attributed to the caller of the function that calls this method."""
        for line in self.format_lines():
            warnings.warn(line, stacklevel=3)
