"""Standard streams that may be closed, full, non-blocking, or piped to a reader that leaves.

No write to them raises an error, so that no command is cut short, and each reaches its own exit status.
"""

from __future__ import annotations

import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Sink(io.FileIO):
    """Waits for a slow reader. After an error, it drops all that follows."""

    failure: OSError | None = None
    # Gets all that is written, while it is set.
    copy: bytearray | None = None

    def write(self, data: Any) -> int:
        while self.failure is None:
            try:
                written = os.write(self.fileno(), data)
                if self.copy is not None:
                    self.copy += data[:written]
                return written
            except BlockingIOError:
                import select

                select.select([], [self], [])
            except OSError as error:
                self.failure = error
        return len(data)


class Copy:
    """What goes to standard error between each `start` and `stop`. Empty if the caller has replaced that stream."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._sink = _sink_of(sys.stderr)

    def start(self) -> None:
        if self._sink is not None:
            self._sink.copy = self._bytes

    def stop(self) -> None:
        if self._sink is not None:
            self._sink.copy = None

    def text(self) -> str:
        return self._bytes.decode(errors="replace")


def _sink_of(stream: object) -> Sink | None:
    sink = getattr(getattr(stream, "buffer", None), "raw", None)
    return sink if isinstance(sink, Sink) else None


def as_text(sink: Sink, *, line_buffering: bool) -> io.TextIOWrapper:
    """Ids come out as UTF-8, whatever the locale."""
    return io.TextIOWrapper(io.BufferedWriter(sink), "utf-8", "backslashreplace", line_buffering=line_buffering)


def prepare() -> None:
    """A stream that the calling program has replaced stays as it is."""
    # A file must never get the number of a closed stream. Each `open` takes the lowest free number.
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None and not _is_open(number):
            # Standard output still refuses writes, since a result that goes there is lost.
            os.set_inheritable(os.open(os.devnull, os.O_WRONLY if number == 2 else os.O_RDONLY), True)
    if sys.stdin is None:
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
    if sys.stdout is sys.__stdout__:
        flush()
        sys.stdout = as_text(Sink(1, "w", closefd=False), line_buffering=os.isatty(1))
    if sys.stderr is sys.__stderr__:
        sys.stderr = as_text(Sink(2, "w", closefd=False), line_buffering=True)


def flush() -> OSError | None:
    """Returns the error by which some of the result was lost. A reader that has seen enough, like `head`, lost none."""
    if sys.stdout is None:
        return None
    sys.stdout.flush()
    sink = _sink_of(sys.stdout)
    if sink is not None and not isinstance(sink.failure, BrokenPipeError):
        return sink.failure
    return None


def _is_open(number: int) -> bool:
    try:
        os.fstat(number)
    except OSError:
        return False
    return True
