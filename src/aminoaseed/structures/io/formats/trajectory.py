"""XTC, TRR and DCD trajectories, which biotite reads frame by frame."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from aminoaseed.structures.io.atoms import Model
from aminoaseed.utils.errors import InputError, wrap_errors

_FORMATS = (".xtc", ".trr", ".dcd")
_MAX_DCD_FRAME_COUNT = 1 << 24  # A larger value is that of a big-endian file.
_READ_ERRORS = (OSError, RuntimeError, ValueError)


def is_trajectory(path: Path) -> bool:
    """Return whether `path` has the suffix of a trajectory."""
    return path.suffix.lower() in _FORMATS


def count_frames(path: Path) -> int:
    """Return the number of frames in the trajectory at `path`."""
    with wrap_errors(path, "the trajectory is corrupt", *_READ_ERRORS):
        if path.stat().st_size == 0:
            raise InputError("the file is empty")
        with _import_file_class(path).traj_type()(str(path), "r") as trajectory:
            frame_count = len(trajectory)
        if path.suffix.lower() == ".dcd":
            _check_dcd_frame_count(path, frame_count)
        return frame_count


def _check_dcd_frame_count(path: Path, frame_count: int) -> None:
    """Raise `InputError` for a truncated DCD file, whose frames biotite counts from the file size."""
    _, magic, declared_count = np.fromfile(path, dtype="<i4", count=3).tolist()
    if magic.to_bytes(4, "little", signed=True) == b"CORD" and frame_count < declared_count < _MAX_DCD_FRAME_COUNT:
        raise InputError(f"the trajectory is truncated or corrupt: it has {frame_count} of {declared_count} frames")


def read_frames(path: Path, topology: Model, frame_count: int) -> Iterator[Model]:
    """Yield the first `frame_count` frames of the trajectory at `path`, with the atoms of `topology`."""
    atoms = replace(topology.atoms, b_factor=np.zeros_like(topology.atoms.b_factor))
    frames = _import_file_class(path).read_iter(str(path))
    for number in range(1, frame_count + 1):
        with wrap_errors(path, f"frame {number} is corrupt", StopIteration, *_READ_ERRORS):
            coords, box, _ = next(frames)
            if len(coords) != topology.record_count:
                raise InputError(
                    f"the trajectory has {len(coords):,} atoms, but the topology has {topology.record_count:,}"
                )
        yield Model(number, replace(atoms, coords=coords[atoms.record_index]), topology.record_count, box)


def _import_file_class(path: Path) -> Any:
    format_name = path.suffix[1:].lower()
    return getattr(import_module(f"biotite.structure.io.{format_name}"), f"{format_name.upper()}File")
