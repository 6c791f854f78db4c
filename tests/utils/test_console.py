import logging
import sys

from aminoaseed.utils import console


def test_progress_is_logged_without_a_terminal(monkeypatch, capsys):
    with console.log_to_stderr():
        assert list(console.track_progress("abc", "Quick")) == ["a", "b", "c"]
        monkeypatch.setattr(console, "FIRST_PROGRESS_LINE_SECONDS", 0)
        assert list(console.track_progress("abc", "Slow")) == ["a", "b", "c"]
    assert capsys.readouterr().err == "Slow: 1/3\n"


def test_terminal_output_does_not_interpret_markup(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with console.log_to_stderr():
        for _ in console.track_progress([0], "[/outer]"):
            for _ in console.track_progress([0], "[/inner]"):
                logging.getLogger("aminoaseed.test").info("[bold]name[/bold]")
    assert "[bold]name[/bold]" in capsys.readouterr().err
