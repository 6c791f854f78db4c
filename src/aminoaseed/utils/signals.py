"""Conversion of SIGINT and SIGTERM to exceptions, so that `finally` blocks run and exit statuses are correct."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def raise_signal_exception(signal_number: int) -> NoReturn:
    """Raise `KeyboardInterrupt` if `signal_number` is SIGINT, else `SystemExit(128 + signal_number)`."""
    if signal_number == signal.SIGINT:
        raise KeyboardInterrupt
    raise SystemExit(128 + signal_number)


@contextmanager
def handle_stop_signals(callback: Callable[[int], None]) -> Iterator[None]:
    """Call `callback(signal_number)` on SIGINT and SIGTERM in the block, then restore the previous handlers.

    This has no effect outside the main thread, where Python cannot install handlers, or on an ignored signal.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    owner_pid = os.getpid()

    def handle_signal(signal_number: int, _frame: object) -> None:
        if os.getpid() == owner_pid:
            callback(signal_number)
        elif signal_number == signal.SIGTERM:
            # A forked worker inherits this handler. Its parent handles SIGINT, and must be able to terminate it.
            signal.signal(signal_number, signal.SIG_DFL)
            signal.raise_signal(signal_number)

    handled_signals = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous_handlers = {number: signal.signal(number, handle_signal) for number in handled_signals}
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)


@contextmanager
def raise_on_stop_signals() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on SIGINT and `SystemExit(143)` on SIGTERM in the block.

    The exception leaves the block even if a library suppresses or replaces it. Lightning's Trainer would otherwise
    exit with status 1 on SIGINT and with status 0 on SIGTERM.
    """
    received_signals: list[int] = []

    def record_and_raise(signal_number: int) -> None:
        received_signals.append(signal_number)
        raise_signal_exception(signal_number)

    try:
        with handle_stop_signals(record_and_raise):
            yield
    finally:
        if received_signals:
            raise_signal_exception(received_signals[0])
