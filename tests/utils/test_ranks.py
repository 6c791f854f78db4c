import pytest

from aminoaseed.utils.ranks import get_rank_info

BATCH_SCRIPT = {"SLURM_NTASKS": "8", "SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
SRUN = BATCH_SCRIPT | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "3", "SLURM_LOCALID": "1"}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "none", "RANK": "5", "WORLD_SIZE": "6", "LOCAL_RANK": "2"}


@pytest.mark.parametrize(
    ("environment", "expected"),
    [({}, (0, 1, 0)), (BATCH_SCRIPT, (0, 1, 0)), (SRUN, (3, 4, 1)), (SRUN | TORCHRUN, (5, 6, 2))],
)
def test_ranks_come_from_the_innermost_launcher(monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert get_rank_info() == expected
