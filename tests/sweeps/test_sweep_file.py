import pytest
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from aminoaseed import InputError
from aminoaseed.commands import parse_arguments
from aminoaseed.sweeps.sweep_file import read_sweep_file
from aminoaseed.training.config import load_config


def test_values_are_formatted_as_by_wandb_agent(write_sweep_file):
    values = {
        "name": "a b=c: d",
        "optimizer": {"lr": 1e-05, "betas": [0.5, 0.75]},
        "data.global_batch_size": None,
        "data.crop": 64.0,
        "model.encoder.options": {"text": "it's a\\b = c", "nothing": None, "flag": True},
        "wandb.entity": None,
        "flop_budget": 1e18,
    }
    parameters = {key: {"value": value} for key, value in values.items()}
    argv = read_sweep_file(write_sweep_file(parameters)).build_argv(values)
    assert argv[-len(values) :] == create_sweep_command_args({"args": parameters})["args_no_hyphens"]

    config = load_config("paper", parse_arguments(argv).settings)
    assert (config.name, config.flop_budget, config.wandb.entity) == ("a b=c: d", 1e18, None)
    assert (config.optimizer.lr, config.optimizer.betas, config.optimizer.weight_decay) == (1e-5, [0.5, 0.75], 0.01)
    assert (config.data.global_batch_size, config.data.crop) == (None, 64)
    assert config.model.encoder.options == values["model.encoder.options"]


@pytest.mark.parametrize("method", ["grid", "random"])
@pytest.mark.parametrize("run_cap", [2, "2", 2.0])
def test_run_cap_limits_trials(method, run_cap, write_sweep_file):
    sweep = read_sweep_file(write_sweep_file({"seed": {"values": [1, 2, 3]}}, method=method, run_cap=run_cap))
    assert len(sweep.generate_values()) == 2
    assert len(sweep.generate_values(trial_count=3)) == 3


@pytest.mark.parametrize(
    ("study", "override"), [("codebook", "model.quantizer.codes=8"), ("encoder", "trainer.max_steps=9")]
)
def test_override_of_swept_key_is_rejected(study, override):
    with pytest.raises(InputError, match="the sweep determines"):
        read_sweep_file(f"laptop/{study}", [override])
