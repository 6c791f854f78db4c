import errno
import shlex
import signal
import sys
from importlib import import_module

import pytest
from support import run_python

from aminoaseed import InputError
from aminoaseed.commands import get_command_names, main, parse_arguments
from aminoaseed.utils.errors import WorkerError


@pytest.mark.parametrize("name", get_command_names())
def test_help_has_an_example_that_parses(name, capsys):
    with pytest.raises(SystemExit) as caught:
        main([name, "--help"])
    assert caught.value.code == 0
    example = capsys.readouterr().out.rpartition("example:")[2].replace("\\\n", " ")
    command_lines = [line for line in example.splitlines() if line.strip().startswith(f"aminoaseed {name}")]
    assert command_lines
    for command_line in command_lines:
        arguments = parse_arguments(shlex.split(command_line, comments=True)[1:])
        assert arguments.run is import_module(f"aminoaseed.commands.{name}").run


def test_help_imports_no_heavy_library():
    script = """
import contextlib, sys
sys.modules.update(dict.fromkeys(["torch", "numpy", "biotite"]))
from aminoaseed.commands import get_command_names, main
for argv in [[], *([name] for name in get_command_names())]:
    with contextlib.suppress(SystemExit):
        main([*argv, "--help"])
"""
    result = run_python("-c", script)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("usage:") == 1 + len(get_command_names())


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InputError("invalid key"), "invalid key"),
        (WorkerError("worker 1 exited"), "worker 1 exited"),
        (OSError(errno.ENOSPC, "No space left on device", "out.csv"), "out.csv: No space left on device"),
    ],
)
def test_expected_error_is_one_line(command, monkeypatch, error, message):
    def raise_error(_):
        raise error

    monkeypatch.setattr("aminoaseed.commands.fit.run", raise_error)
    assert command("fit") == (2, f"Error: {message}\n")


def test_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr("aminoaseed.commands.fit.run", lambda _: {}["key"])
    with pytest.raises(KeyError):
        main(["fit"])


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_signal_sets_the_status_although_a_library_exits_with_another(command, monkeypatch, signal_number, status):
    def exit_successfully_on_signal(_):
        try:
            signal.raise_signal(signal_number)
        finally:
            sys.exit(0)

    monkeypatch.setattr("aminoaseed.commands.fit.run", exit_successfully_on_signal)
    assert command("fit") == (status, "")
