"""Standard error during a run: lines that stay, and in a terminal, a status under them."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from . import output
from .output import printable, styled


class Screen:
    """Under `--watch`, several runs share one."""

    def __init__(self) -> None:
        self.stream = sys.stderr
        self.is_terminal = output.is_terminal(sys.stderr)
        self.colour = output.has_colour(sys.stderr)
        self.is_github = os.environ.get("GITHUB_ACTIONS") == "true"
        self.is_gitlab = os.environ.get("GITLAB_CI") == "true"
        self.lend_streams: Callable[[], AbstractContextManager[None]] = nullcontext
        self._height = 0
        self._turn = threading.Lock()
        self._unsaid: list[bytes] = []

    @property
    def is_lent(self) -> bool:
        return self._turn.locked()

    @property
    def has_status(self) -> bool:
        return self._height > 0

    @property
    def rows(self) -> int:
        # After a hang-up the terminal has no size.
        with suppress(OSError):
            return os.get_terminal_size(self.stream.fileno()).lines or 24
        return 24

    def fit(self, text: str) -> str:
        """The runner of GitHub Actions obeys its old form of command anywhere in a line."""
        return text.replace("##[", "## [") if self.is_github else text

    def say(self, text: str) -> None:
        self.write(self.fit(f"{text}\n").encode(errors="backslashreplace"))

    def notice(self, text: str) -> None:
        self.say(f"{styled('note     ', 'yellow', self.colour)} {printable(text)}")

    def write(self, lines: bytes = b"", status: list[str] | None = None) -> None:
        """Takes the old status away. While the terminal is lent, the lines wait."""
        self._unsaid.append(lines)
        if self._turn.acquire(False):
            try:
                self._draw(status or [])
            finally:
                self._turn.release()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Keeps silent while an interactive command has the terminal."""
        with self._turn, self.lend_streams():
            self._draw([])
            yield

    def _draw(self, status: list[str]) -> None:
        unsaid = self._unsaid
        self._unsaid = []
        if self._height:
            unsaid.insert(0, f"\x1b[{self._height}F\x1b[J".encode())
        if status:
            # With wrapping off, each line takes one row, whatever its width.
            unsaid.append(("\x1b[?7l" + "".join(f"{line}\n" for line in status) + "\x1b[?7h").encode())
        self._height = len(status)
        if hasattr(self.stream, "buffer"):
            self.stream.buffer.writelines(unsaid)
        else:
            # A notebook's stream takes only text.
            self.stream.write(b"".join(unsaid).decode(errors="replace"))
        self.stream.flush()
