"""The rank of this process in a job that `torchrun` or `srun` launched."""

import os
from typing import NamedTuple


class RankInfo(NamedTuple):
    """Hold the index of this process in the job, the number of processes, and the index on this node."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0


def get_rank_info() -> RankInfo:
    """Return the ranks that the launcher set in the environment, or those of a single process without a launcher."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        variables = ("RANK", "WORLD_SIZE", "LOCAL_RANK")
    elif "SLURM_STEP_NUM_TASKS" in os.environ:
        # SLURM_NTASKS is also set in a batch script, which is one process. Only `srun` sets the step's variables.
        variables = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")
    else:
        return RankInfo()
    return RankInfo(*(int(os.environ[name]) for name in variables))
