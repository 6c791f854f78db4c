"""Log messages and progress, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

FIRST_PROGRESS_LINE_SECONDS = 10.0
PROGRESS_LINE_INTERVAL_SECONDS = 30.0
logger = logging.getLogger(__name__)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print this package's log messages of level INFO and above to standard error in the block.

    On a terminal, rich prints them above any progress bar. Otherwise each message is one unwrapped line.
    """
    handler: logging.Handler = logging.StreamHandler(sys.stderr)
    if sys.stderr.isatty():
        from rich.highlighter import NullHighlighter
        from rich.logging import RichHandler

        handler = RichHandler(
            console=_get_console(),
            show_time=False,
            show_level=False,
            show_path=False,
            highlighter=NullHighlighter(),
            keywords=[],
        )
    package_logger = logging.getLogger("aminoaseed")
    previous_handlers = package_logger.handlers
    previous_level = package_logger.level
    previous_propagate = package_logger.propagate
    package_logger.handlers = [handler]
    package_logger.setLevel(logging.INFO)
    package_logger.propagate = False
    try:
        yield
    finally:
        package_logger.handlers = previous_handlers
        package_logger.setLevel(previous_level)
        package_logger.propagate = previous_propagate


@cache
def _get_console() -> Console:
    """Return the one console of this process. Log messages and nested bars overwrite each other on separate ones."""
    from rich.console import Console

    return Console(stderr=True)


def create_progress_bar(enabled: bool = True) -> Progress:
    """Return a rich progress display that is drawn only if `enabled` is set and standard error is a terminal."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    description_column = TextColumn("{task.description}", markup=False)
    return Progress(
        description_column,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=_get_console(),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not (enabled and sys.stderr.isatty()),
    )


@contextmanager
def report_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function `advance(count)` that adds `count` completed units to a progress display.

    A terminal shows a bar. Otherwise a line is logged after 10 seconds and then every 30 seconds.

    Args:
        description: The label of the display, such as "Reading files".
        total: The number of units, or None if it is unknown.
    """
    if sys.stderr.isatty():
        with create_progress_bar() as bar:
            task_id = bar.add_task(description, total=total)
            yield lambda count: bar.advance(task_id, count)
        return
    completed = 0
    next_line_time = time.monotonic() + FIRST_PROGRESS_LINE_SECONDS

    def advance(count: int) -> None:
        nonlocal completed, next_line_time
        completed += count
        if time.monotonic() >= next_line_time:
            next_line_time = time.monotonic() + PROGRESS_LINE_INTERVAL_SECONDS
            logger.info("%s: %s/%s", description, completed, "?" if total is None else total)

    yield advance


def track_progress[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` and count each in `report_progress(description, total)`; `total` defaults to `len(items)`."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with report_progress(description, total) as advance:
        for item in items:
            yield item
            advance(1)
