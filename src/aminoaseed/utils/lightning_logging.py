"""Suppression of Lightning messages that do not apply."""

import logging
import warnings

IGNORED_WARNINGS = (
    "does not have many workers",
    "LeafSpec",
    "GPU available but not used",
    "ended before the epoch ended",
    "number of training batches",
    "was called before the ``update``",
    "Total length of `DataLoader`",
    "The `srun` command is available",
)


def silence_lightning() -> None:
    """Hide Lightning's INFO messages, and its warnings about settings that this package chooses deliberately."""
    for logger_name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(logger_name).setLevel(logging.WARNING)
    for pattern in IGNORED_WARNINGS:
        warnings.filterwarnings("ignore", f".*{pattern}")
