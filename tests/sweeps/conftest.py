import pytest
import yaml
from support import TINY_OVERRIDES


@pytest.fixture
def fit_command(run):
    """Return the start of a sweep file's command that trains a tiny model for two steps."""
    program = ["${env}", "${interpreter}", "-m", "aminoaseed.fit", "--config", "small"]
    return [*program, *TINY_OVERRIDES, f"data.path={run / 'store'}", "trainer.max_steps=2"]


@pytest.fixture
def write_sweep_file(tmp_path, fit_command):
    def write(parameters, command=fit_command, **other_keys):
        content = {"method": "grid", "parameters": parameters, "command": [*command, "${args_no_hyphens}"]}
        path = tmp_path / "study.yaml"
        path.write_text(yaml.safe_dump(content | other_keys, sort_keys=False))
        return str(path)

    return write


@pytest.fixture
def wandb_service(tmp_path, monkeypatch):
    from wandb_support import serve_fake_wandb

    monkeypatch.chdir(tmp_path)
    with serve_fake_wandb(tmp_path / "home") as service:
        yield service
