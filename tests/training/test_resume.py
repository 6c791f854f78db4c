import shutil
from pathlib import Path

import pytest
from support import TINY_OVERRIDES
from wandb_support import get_history, read_offline_runs, select_records

from aminoaseed import load_tokenizer
from aminoaseed.training import resume
from aminoaseed.training.config import load_config
from aminoaseed.training.trainer import resolve_trainer_settings

VERSION_1_RUN = Path(__file__).parents[1] / "compatibility" / "version_1" / "unfinished_run"


@pytest.mark.slow
def test_resumed_run_equals_uninterrupted_run(fit, tmp_path, raise_at_step, read_metric, read_tokenizer_id):
    overrides = ["trainer.max_steps=9", "data.global_batch_size=4", "validate_every=3", "checkpoint_every=1"]
    fit(*overrides, "run_dir=uninterrupted")
    # An epoch has 4 steps: these are inside an epoch, after a validation, and at the end of an epoch.
    for step in (2, 3, 4):
        raise_at_step(step)
        assert "simulated failure" in fit(*overrides, status=2)
    (run,) = (tmp_path / "lightning_logs").iterdir()
    with pytest.warns(UserWarning, match="not finished"):
        load_tokenizer(run)
    assert "at step 4" in fit(*overrides)
    assert read_tokenizer_id(run) == read_tokenizer_id("uninterrupted")
    assert read_metric(run, "train/loss") == read_metric("uninterrupted", "train/loss")
    assert list(read_metric(run, "validation/loss")) == [3, 6, 9]
    assert "already finished" in fit(*overrides)


def test_changed_settings_are_rejected_and_more_steps_extend(fit, read_tokenizer_id):
    overrides = ["run_dir=run", "trainer.max_steps=2"]
    fit(*overrides)
    first_id = read_tokenizer_id("run")
    for change in ("optimizer.lr=0.5", "trainer.gradient_clip_val=5", "trainer.precision=bf16", "max_minutes=1"):
        assert change.partition("=")[0] in fit(*overrides, change, status=2)
    assert "at step 2" in fit(*overrides, "trainer.max_steps=1", status=2)
    fit(*overrides, "trainer.max_steps=3", "trainer.log_every_n_steps=3")
    assert load_tokenizer(f"run/export-{first_id}").info.id == first_id != read_tokenizer_id("run")
    shutil.rmtree("run/checkpoints")
    assert "already finished" in fit(*overrides, "trainer.max_steps=3")
    assert "checkpoints were deleted" in fit(*overrides, "trainer.max_steps=4", status=2)


def test_changed_files_are_rejected(fit, structures, tmp_path):
    directory = tmp_path / "a: ${b}"
    directory.mkdir()
    paths = [Path(shutil.copy(path, directory)) for path in sorted(structures.iterdir())[:2]]
    overrides = ["run_dir=run", "data.path=a: ${b}", "trainer.max_steps=1"]
    fit(*overrides)
    paths[0].unlink()
    assert "data.files" in fit(*overrides, status=2)


@pytest.mark.parametrize(
    "name", ["metrics.csv", "summary.json", "config.yaml", "run.json", "export/a", "checkpoints/a"]
)
def test_foreign_file_is_not_replaced(fit, tmp_path, name):
    path = tmp_path / "run" / name
    path.parent.mkdir(parents=True)
    path.write_text("user data")
    assert name.partition("/")[0] in fit("run_dir=run", "trainer.max_steps=1", status=2)
    assert path.read_text() == "user data"


@pytest.mark.parametrize("precision", ["32-true", "auto"])
def test_default_directory_of_release_0_1_is_found(tmp_path, monkeypatch, precision):
    monkeypatch.chdir(tmp_path)
    # Release 0.1 gave this name to the settings below.
    run_path = Path("lightning_logs", "small-f814984e")
    shutil.copytree(VERSION_1_RUN, run_path)
    config = load_config(run_path / "config.yaml", ["run_dir=null", f"trainer.precision={precision}"])
    resume_config = resume.build_resume_config(config, resolve_trainer_settings(config), "8bc6b89718b4d082", None)
    run = resume.get_run_directory(config, resume_config)
    assert run.path == run_path
    assert resume.find_resumable_run(run, config, resume_config, writes_store=True).run_id == "5c93c093e274c0a4"


def test_automatic_precision_keeps_the_precision_of_the_run(fit):
    fit("run_dir=run", "trainer.max_steps=1", "trainer.precision=bf16-mixed")
    assert "bf16-mixed on 1 x cpu" in fit("run_dir=run", "trainer.max_steps=2", "trainer.precision=auto")
    assert (
        resolve_trainer_settings(load_config("small", [*TINY_OVERRIDES, "trainer.precision=auto"])).precision
        == "32-true"
    )


@pytest.mark.slow
def test_resumed_offline_wandb_run_has_a_new_id(fit, tmp_path, monkeypatch, raise_at_step):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    overrides = ["run_dir=run", "trainer.max_steps=4", "checkpoint_every=2", "wandb={enabled: true, offline: true}"]
    raise_at_step(2)
    fit(*overrides, status=2)
    fit(*overrides)
    steps_by_id = {}
    groups = set()
    for records in read_offline_runs(tmp_path / "run"):
        run_record = select_records(records, "run")[0]
        groups.add(run_record.run_group)
        rows = [row for row in get_history(records) if "train/loss" in row]
        steps_by_id[run_record.run_id] = [row["trainer/global_step"] for row in rows]
    assert sorted(steps_by_id.values()) == [[1, 2], [3, 4]]
    assert len(groups) == 1
    assert groups != {""}
