"""Signals that end or pause a run."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .. import _kernel


class Terminated(KeyboardInterrupt):
    """TERM or HUP. One event may send them twice, so unlike a second Ctrl-C they skip no teardown."""


def _terminate(_number: int, _frame: object) -> None:
    raise Terminated


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """Has TERM and HUP act as Ctrl-C does, and Ctrl-Z pause the commands too, unless the program handles them."""
    process = os.getpid()

    def suspend(number: int, _frame: object) -> None:
        if os.getpid() == process:
            _kernel.suspend()
        else:
            # A function has forked, and the commands are not this child's.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    handlers: dict[str, Callable[..., object]] = {
        "SIGTERM": _terminate,
        "SIGHUP": _terminate,
        "SIGTSTP": suspend,
    }
    taken = []
    if threading.current_thread() is threading.main_thread():
        for name, handler in handlers.items():
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, handler)
                taken.append(number)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
