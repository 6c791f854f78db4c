"""`train_tokenizer`, and its command line: `python -m aminoaseed.fit [--config PRESET_OR_FILE] [key=value ...]`.

This module joins `training` and `benchmark`, because a run can end with a benchmark but `training` cannot import it.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aminoaseed.training.config import FitConfig
    from aminoaseed.training.run import RunEvaluator


def train_tokenizer(
    config: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | Sequence[str] = ()
) -> Path:
    """Train a tokenizer, or resume the run that the same arguments started.

    Args:
        config: The name of a preset or the path of a YAML file. The default is the `paper` preset, with the model of
            `init_from` if that key is set.
        overrides: The keys of docs/configuration.md to change, as a mapping with dotted or nested keys, or as
            `key=value` strings. `data.path` is required.

    Returns:
        The run directory, which `load_tokenizer` accepts.

    Raises:
        InputError: A setting or an input file is invalid.
        ExecutionError: The loss diverged, a rank died, or a checkpoint could not be written.
        KeyboardInterrupt: SIGINT was received. A checkpoint has been saved if training had started.

    Example:
        >>> run = train_tokenizer("small", {"data.path": "structures", "trainer.max_steps": 1000})
        >>> tokenizer = load_tokenizer(run)
    """
    from aminoaseed.training.config import load_config
    from aminoaseed.training.run import run_training
    from aminoaseed.utils.console import log_to_stderr

    fit_config = load_config(config, overrides)
    with log_to_stderr():
        return run_training(fit_config, create_run_evaluator(fit_config))


def create_run_evaluator(config: FitConfig) -> RunEvaluator | None:
    """Validate the `bench` keys of `config`, and return the benchmark that ends the run, or None if it has none."""
    if config.bench.suite is None:
        return None
    from aminoaseed.benchmark.after_training import create_final_benchmark

    return create_final_benchmark(config)


if __name__ == "__main__":
    from aminoaseed.commands import main

    sys.exit(main(["fit", *sys.argv[1:]]))
