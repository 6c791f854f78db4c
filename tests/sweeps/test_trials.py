import sys
from dataclasses import replace

import pytest
from support import write_lines

from aminoaseed.sweeps.sweep_file import read_sweep_file
from aminoaseed.sweeps.trials import configure_trial, plan_trials
from aminoaseed.training.config import PRESETS

STUDIES = sorted(f"{path.parent.name}/{path.stem}" for path in PRESETS["paper"].parent.glob("sweeps/*/*.yaml"))
PROBE_COMMAND = ["python", "-m", "aminoaseed.probe", "--task", "task.csv"]


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Return a function that plans a sweep in a working directory that has a task and a structure."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_lines(tmp_path / "task.csv", ["structure,label", "x.pdb,1"])
    write_lines(tmp_path / "x.pdb", ["first content"])

    def plan_sweep(source, **options):
        sweep = read_sweep_file(source)
        return plan_trials(sweep, sweep.generate_values(), tmp_path / "output", **options)

    yield plan_sweep
    sys.modules.pop("swept_plugin", None)


def test_every_study_exists_at_both_sizes():
    assert len(STUDIES) == 2 * len({study.partition("/")[2] for study in STUDIES}) == 12


@pytest.mark.parametrize("study", STUDIES)
def test_shipped_study_is_valid(study, run, suite, monkeypatch):
    monkeypatch.setenv("SUITE", str(suite))
    monkeypatch.setenv("STRUCTURES", str(run / "store"))
    sweep = read_sweep_file(study)
    all_values = sweep.generate_values()
    # The largest grids repeat every value several times.
    if len(all_values) > 8:
        all_values = [*all_values[::5], all_values[-1]]
    all_settings = [configure_trial(sweep, sweep.build_argv(values)).settings for values in all_values]
    assert len({str(settings) for settings in all_settings}) > 1
    if study.endswith("codebook"):
        assert len({each["model.quantizer.codes"] * each["model.quantizer.width"] for each in all_settings}) == 1
    if study.endswith("quantizers"):
        assert [each["model.quantizer.target"] for each in all_settings] == ["reparameterized", "vanilla", "fsq", "ema"]


@pytest.mark.parametrize("reference", ["x.pdb", "x"])
def test_changed_structure_file_renames_trial(reference, plan, write_sweep_file, tmp_path):
    write_lines(tmp_path / "task.csv", ["structure,label", f"{reference},1"])
    source = write_sweep_file({"tokenizer": {"value": "3di"}}, PROBE_COMMAND)
    trials = plan(source)
    assert plan(source) == trials
    write_lines(tmp_path / "x.pdb", ["second content"])
    assert plan(source)[0].name != trials[0].name


@pytest.mark.parametrize("list_name", ["list.txt", "files.lst"])
def test_changed_file_in_list_renames_trial(list_name, plan, write_sweep_file, fit_command, tmp_path):
    write_lines(tmp_path / list_name, ["x.pdb"])
    source = write_sweep_file({"seed": {"value": 1}}, [*fit_command, f"data.path={list_name}"])
    (trial,) = plan(source)
    write_lines(tmp_path / "x.pdb", ["second content"])
    assert plan(source)[0].name != trial.name


@pytest.mark.parametrize("edited_file", ["swept_plugin.py", "swept_helpers/constants.py"])
@pytest.mark.parametrize("usage", ["tokenizer", "import", "component"])
def test_changed_plugin_source_renames_trial(usage, edited_file, plan, write_sweep_file, tmp_path):
    plugin_lines = [
        "from aminoaseed.models.autoencoder import get_component_class",
        "from aminoaseed.models.parts import Quantizer",
        "class Custom(get_component_class('vanilla', Quantizer)):",
        "    def get_radius(self):",
        "        from swept_helpers.constants import RADIUS",
    ]
    write_lines(tmp_path / "swept_plugin.py", plugin_lines)
    write_lines(tmp_path / "swept_helpers/constants.py", ["RADIUS = 10"])
    if usage == "component":
        source = write_sweep_file({"model.quantizer.target": {"value": "swept_plugin:Custom"}})
    elif usage == "tokenizer":
        source = write_sweep_file({"tokenizer": {"value": "label=swept_plugin:Custom"}}, PROBE_COMMAND)
    else:
        source = write_sweep_file({"tokenizer": {"value": "3di"}}, [*PROBE_COMMAND, "--import", "swept_plugin"])
    (trial,) = plan(source)

    write_lines(tmp_path / "unrelated.py", ["RADIUS = 11"])
    assert plan(source) == [trial]
    with (tmp_path / edited_file).open("a") as file:
        file.write("RADIUS = 12\n")
    assert plan(source)[0].name != trial.name


def test_new_config_key_is_hashed_only_if_it_is_not_default(write_sweep_file):
    sweep = read_sweep_file(write_sweep_file({"seed": {"value": 1}}))
    config = configure_trial(sweep, sweep.build_argv({"seed": 1}))
    expected = config.get_hashed_settings()
    for value, new_items in ((0, {}), (1, {"optimizer.new": 1})):
        settings = config.settings | {"optimizer.new": value}
        extended = replace(config, settings=settings, defaults=config.defaults | {"optimizer.new": 0})
        assert extended.get_hashed_settings() == expected | new_items


def test_probe_sweep_of_release_0_1_keeps_its_names_and_representation(plan, write_sweep_file):
    source = write_sweep_file({"mask": {"value": 0.5}}, [*PROBE_COMMAND, "--tokenizer", "3di"])
    (trial,) = plan(source, uses_legacy_defaults=True)
    # Release 0.1 gave the trial this name.
    assert trial.name == "trial-7cfbba7b"
    assert trial.argv[-1] == "representation=codes"
    assert plan(source)[0].name != trial.name
