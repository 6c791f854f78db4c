import pytest

from aminoaseed import InputError
from aminoaseed.training.config import load_config
from aminoaseed.training.micro_batch import merge_batches
from aminoaseed.training.trainer import resolve_trainer_settings


def resolve_paper_settings(*overrides):
    return resolve_trainer_settings(
        load_config("paper", ["trainer.accelerator=cpu", "trainer.strategy=ddp", *overrides])
    )


@pytest.mark.parametrize(("device_count", "accumulation_count"), [(1, 8), (2, 4), (8, 1)])
def test_paper_steps_take_32_chains(device_count, accumulation_count):
    settings = resolve_paper_settings(f"trainer.devices={device_count}")
    assert (settings.accumulation_count, settings.chains_per_step) == (accumulation_count, 32)


@pytest.mark.parametrize(("max_factor", "batch_size"), [(-3, 4), (0.5, 4), (3.9, 8), (4, 16), (100, 32)])
def test_merged_batches_keep_the_step_size(max_factor, batch_size):
    settings = merge_batches(resolve_paper_settings(), max_factor)
    assert (settings.batch_size, settings.chains_per_step) == (batch_size, 32)


@pytest.mark.parametrize(
    ("task_count", "override"), [(2, "trainer.devices=1"), (2, "trainer.devices=4"), (1, "trainer.num_nodes=2")]
)
def test_slurm_task_count_must_match_the_devices(monkeypatch, task_count, override):
    for name in ("NTASKS", "NTASKS_PER_NODE", "STEP_NUM_TASKS"):
        monkeypatch.setenv(f"SLURM_{name}", str(task_count))
    for name in ("PROCID", "LOCALID", "NODEID"):
        monkeypatch.setenv(f"SLURM_{name}", "0")
    with pytest.raises(InputError, match=f"the job has {task_count} processes"):
        resolve_paper_settings(override)
    assert resolve_paper_settings(f"trainer.devices={task_count}").world_size == task_count
