"""Progress of an encoding job as a percentage of its input."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aminoaseed.utils.console import report_progress


@contextmanager
def report_fraction(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that sets the completed fraction, from 0 to 1, of a display labeled `description`."""
    with report_progress(f"{description} (%)", total=100) as advance:
        displayed_percent = 0

        def set_fraction(fraction: float) -> None:
            nonlocal displayed_percent
            percent = max(displayed_percent, int(100 * fraction))
            advance(percent - displayed_percent)
            displayed_percent = percent

        yield set_fraction
