"""The file names and formats of a benchmark's output directory. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aminoaseed.utils.files import hash_json
from aminoaseed.utils.versioned_json import JsonFormat

FORMAT_VERSION = 1
RESULTS = "results.csv"
SUMMARY = "summary.csv"
DIFFERENCES = "differences.csv"
COSINES = "cosines.csv"
TOKENIZERS = "tokenizers.csv"
TABLES = (RESULTS, SUMMARY, DIFFERENCES, COSINES, TOKENIZERS)
FIGURE_DATA_DIRECTORY = "exhibits"
SCORE_CACHE_DIRECTORY = "parts"

CONTROLS = ("amino-acid", "position", "constant")
"""The labels of the control tokenizers. No other tokenizer may have one of them."""
COSINE_BIN_COUNT = 40
MAX_CA_DISTANCE = 4.5
"""A larger distance between consecutive CA atoms of a trace is a chain break, in Å."""

_FIGURE_FORMAT = JsonFormat("a benchmark's figure data", FORMAT_VERSION)


@dataclass(frozen=True)
class FigureData:
    """Hold the data of one figure for one tokenizer. docs/results.md lists the `data` of each figure type, `kind`."""

    tokenizer: str
    tokenizer_id: str
    protocol: str
    kind: str
    task: str
    data: dict[str, Any]

    def write(self, directory: Path) -> None:
        """Write it into the output `directory`, replacing that of the same type, tokenizer, protocol and task."""
        name = f"{self.kind}-{hash_json([self.tokenizer, self.protocol, self.task])}.json"
        _FIGURE_FORMAT.write(directory / FIGURE_DATA_DIRECTORY / name, vars(self), indent=None)

    @classmethod
    def read(cls, path: Path) -> FigureData:
        """Return the figure data in the file `path`, or raise `InputError` if it is corrupt."""
        with _FIGURE_FORMAT.parse(path) as content:
            return cls(**content)
