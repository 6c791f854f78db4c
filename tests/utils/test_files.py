import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from aminoaseed import InputError
from aminoaseed.utils.files import (
    check_output_is_not_input,
    check_overwrite,
    has_prefix,
    lock_directory,
    remove_stale_partial_files,
    write_atomically,
)


def test_failed_write_keeps_the_target_and_names_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = Path("table.csv")
    target.write_text("previous")
    with pytest.raises(OSError) as caught, write_atomically(target) as temporary_path:
        temporary_path.write_text("incomplete")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert caught.value.filename == "table.csv"
    assert list(Path().iterdir()) == [target]
    assert target.read_text() == "previous"


def test_directory_is_replaced_completely(tmp_path):
    for name in ("first", "second"):
        with write_atomically(tmp_path / "output") as temporary_path:
            temporary_path.mkdir()
            (temporary_path / name).touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["output", "second"]


def test_only_partial_files_of_dead_writers_are_removed(tmp_path):
    script = """
import os, pathlib, sys
from aminoaseed.utils.files import write_atomically
with write_atomically(pathlib.Path(sys.argv[1])) as path:
    path.touch()
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "killed"], check=True)
    assert len(list(tmp_path.iterdir())) == 1
    kept_names = {".notes.partial", ".remote.00000000-1-0123abcd.partial"}
    for name in (*kept_names, ".old.0123abcd.partial", ".interrupted.0123abcd.replaced"):
        (tmp_path / name).touch()
    with write_atomically(tmp_path / "running") as temporary_path:
        assert not list(tmp_path.glob(".killed.*"))
        temporary_path.touch()
        remove_stale_partial_files(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == kept_names | {"running", "interrupted"}


def test_only_a_previous_output_may_be_overwritten(tmp_path):
    path = tmp_path / "scores.csv"

    def check_scores():
        check_overwrite(path, lambda existing: has_prefix(existing, "chain,score"), "a score table")

    check_scores()
    for content in ("", "chain,score\na,1"):
        path.write_text(content)
        check_scores()
    path.write_text("chain,label\na,1")
    with pytest.raises(InputError, match=r"scores\.csv.* is not a score table"):
        check_scores()


def test_output_that_links_to_an_input_is_rejected(tmp_path):
    (tmp_path / "input").touch()
    (tmp_path / "link").symlink_to("input")
    check_output_is_not_input(tmp_path / "new", [tmp_path / "input"])
    with pytest.raises(InputError, match="it is the input"):
        check_output_is_not_input(tmp_path / "link", [tmp_path / "input"])


def test_locked_directory_is_rejected(tmp_path):
    with lock_directory(tmp_path), pytest.raises(InputError, match="in use"), lock_directory(tmp_path):
        pass


def test_named_pipe_is_not_replaced(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with pytest.raises(InputError, match="not a regular file"):
        check_overwrite(path, lambda _: True, "a table")
    with pytest.raises(InputError, match="not a regular file"), write_atomically(path) as temporary_path:
        temporary_path.touch()
    assert path.is_fifo()
