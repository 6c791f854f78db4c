import shutil

import pytest
from filelock import FileLock
from hypothesis import settings
from support import REFERENCE_DIRECTORY, TINY_OVERRIDES, list_sample_files, run_python

from aminoaseed import load_tokenizer
from aminoaseed.commands import main
from aminoaseed.data.tasks.example_suite import write_example_suite

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's cache directory."""
    directory = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("platformdirs.user_cache_path", lambda name: directory)
        yield


@pytest.fixture(scope="session")
def suite(tmp_path_factory):
    return write_example_suite(tmp_path_factory.mktemp("suite"), list_sample_files())


@pytest.fixture(scope="session")
def structures(tmp_path_factory):
    directory = tmp_path_factory.mktemp("structures")
    for path in list_sample_files():
        shutil.copy(path, directory)
    return directory


@pytest.fixture(scope="session")
def run(tmp_path_factory, structures):
    directory = tmp_path_factory.mktemp("run")
    arguments = [
        "--config",
        "small",
        *TINY_OVERRIDES,
        f"data.path={structures}",
        f"run_dir={directory}",
        "trainer.max_steps=60",
    ]
    arguments += ["optimizer.lr=0.01"]
    assert main(["fit", *arguments]) == 0
    return directory


@pytest.fixture(scope="session")
def tokenizer(run):
    return load_tokenizer(run, device="cpu")


@pytest.fixture(scope="session")
def real_data(tmp_path_factory, worker_id):
    """Unpack the reference data once for all workers."""
    worker_directory = tmp_path_factory.getbasetemp()
    directory = (worker_directory if worker_id == "master" else worker_directory.parent) / "real"
    with FileLock(directory.with_suffix(".lock")):
        if not directory.exists():
            assert run_python(REFERENCE_DIRECTORY / "unpack.py", directory).returncode == 0
    return directory


@pytest.fixture
def command(capsys):
    """Return a function that runs `aminoaseed ...` in this process, and returns its exit status and its output."""

    def run_command(*arguments):
        status = main(list(map(str, arguments)))
        captured = capsys.readouterr()
        return status, captured.out + captured.err

    return run_command
