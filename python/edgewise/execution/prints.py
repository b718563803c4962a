"""Sends what a function prints in a thread to its own log."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .. import _kernel

# Gives the log of the attempt that the current thread or task works for.
current_log: ContextVar[Callable[[], _kernel.Log] | None] = ContextVar("current_log", default=None)


class _Switch(io.RawIOBase):
    """What belongs to no attempt goes to standard error, which keeps standard output for the result."""

    def __init__(self, secrets: _kernel.Secrets) -> None:
        self._masker = _kernel.Masker(secrets)
        self._other = sys.stderr.buffer

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._other.fileno()

    def write(self, data: Any) -> int:
        log = current_log.get()
        if log is None:
            self._other.write(self._masker.push(bytes(data)))
            self._other.flush()
        else:
            log().write(bytes(data))
        return len(data)

    def finish(self) -> None:
        self._other.write(self._masker.finish())
        self._other.flush()


@contextmanager
def prints_to_logs(secrets: _kernel.Secrets) -> Iterator[None]:
    before = sys.stdout, sys.stderr
    switch: Any = _Switch(secrets)
    sys.stdout = sys.stderr = io.TextIOWrapper(switch, "utf-8", "backslashreplace", write_through=True)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = before
        switch.finish()
