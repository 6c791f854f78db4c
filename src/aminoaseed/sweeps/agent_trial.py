"""The program that W&B's agents run for each trial: `aminoaseed`, with its failure recorded in a file.

An agent exits with status 0 whether or not its trials fail, and a trial can fail before it has a run on W&B.
"""

import os
import runpy
from pathlib import Path
from tempfile import mkstemp

from aminoaseed.utils.signals import STOP_SIGNALS

FAILURE_DIRECTORY_VARIABLE = "AMINOASEED_SWEEP_FAILURES"
"""Names the directory in which each failed trial leaves one file."""
# W&B stops a trial with a signal if `early_terminate` or the user requests it.
_SUCCESS_STATUSES = (0, *(128 + number for number in STOP_SIGNALS))


def run_trial() -> None:
    """Run the command line in `sys.argv`, and leave a file in the failure directory unless it succeeds."""
    # The file is created first, so that it also remains after SIGKILL. Further ranks do not inherit the variable.
    directory = os.environ.pop(FAILURE_DIRECTORY_VARIABLE, None)
    marker_path = None
    if directory is not None:
        descriptor, marker_path = mkstemp(dir=directory)
        os.close(descriptor)
    try:
        runpy.run_module("aminoaseed", run_name="__main__", alter_sys=True)
    except SystemExit as system_exit:
        if marker_path is not None and system_exit.code in _SUCCESS_STATUSES:
            Path(marker_path).unlink()
        raise


if __name__ == "__main__":
    run_trial()
