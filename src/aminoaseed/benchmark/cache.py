"""A disk cache of arrays. The path of an entry must be derived from everything that its content depends on."""

import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.utils.files import write_atomically


def load_or_compute_arrays(path: Path, compute: Callable[[], Sequence[NDArray[Any]]]) -> Sequence[NDArray[Any]]:
    """Return the arrays in the `.npz` file `path`. If it is missing or corrupt, call `compute` and save its result."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path, allow_pickle=False) as archive:
        return list(archive.values())
    arrays = compute()
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, *arrays)
    return arrays
