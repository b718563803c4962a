"""Shows logs, which are bytes of any length."""

import os
import re
import sys
import time
from functools import cache


def tail(
    path: str, most_bytes: int, most_lines: int | None = None, offset: int = 0, end: int = sys.maxsize
) -> tuple[bytes, bool]:
    """The end of a log's part from `offset` to `end`, and whether that is all of the part."""
    try:
        with open(path, "rb") as file:
            end = min(end, file.seek(0, os.SEEK_END))
            start = file.seek(max(offset, end - most_bytes))
            data = file.read(max(end - start, 0))
    except OSError:
        return b"", True
    return end_of(data, start > offset, most_lines)


def end_of(data: bytes, is_cut: bool, most_lines: int | None) -> tuple[bytes, bool]:
    lines = data.removesuffix(b"\n").split(b"\n") if data else []
    whole_lines = lines[1:] if is_cut and len(lines) > 1 else lines
    kept = whole_lines if most_lines is None else whole_lines[-most_lines:]
    return b"\n".join([*kept, b""]), not is_cut and len(kept) == len(lines)


@cache
def _controls() -> re.Pattern[str]:
    """A colour, in a group; or any other escape sequence or control character, or a line that a return overwrites."""
    return re.compile(
        r"(\x1b\[[0-9;:]*m)|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
        r"|\x1b[ -/]*[0-~]|^[^\n]*\r(?=[^\r\n])|[\x00-\x08\x0b-\x1f\x7f-\x9f]",
        re.MULTILINE,
    )


def for_terminal(log: bytes, colour: bool) -> str:
    """A log may colour its own text, but not move the cursor or talk to the terminal."""
    text = _controls().sub(lambda match: (match[1] or "") if colour else "", log.decode(errors="replace"))
    return text + "\x1b[0m" if "\x1b" in text else text


def for_github(heading: bytes, log: bytes, *, is_folded: bool) -> bytes:
    """A log is text: no line of it is a command to the runner."""
    token = os.urandom(16).hex().encode()
    log = b"::stop-commands::%b\n%b::%b::\n" % (token, log, token)
    return b"::group::%b%b::endgroup::\n" % (heading.replace(b"%", b"%25"), log) if is_folded else heading + log


def for_gitlab(heading: bytes, log: bytes, seconds: float, *, is_folded: bool) -> bytes:
    """A section's marker must end in just these bytes. In the log they get a spelling that means the same."""
    marker_end = b"\r\x1b[0K"
    log = log.replace(marker_end, b"\r\x1b[K")
    if not is_folded:
        return heading + log
    name = b"edgewise_" + os.urandom(6).hex().encode()
    now = int(time.time())
    start = b"\x1b[0Ksection_start:%d:%b[collapsed=true]%b" % (now - round(seconds), name, marker_end)
    end = b"\x1b[0Ksection_end:%d:%b%b\n" % (now, name, marker_end)
    return start + heading + log + end


class Follower:
    """Reads a growing log in whole lines."""

    def __init__(self, path: str, offset: int = 0) -> None:
        self.path = path
        self.offset = offset
        # What follows is another's.
        self.end = sys.maxsize

    def unread(self) -> int:
        return max(min(size(self.path), self.end) - self.offset, 0)

    def skip_to_end(self, most_bytes: int) -> int:
        """Leaves about that many bytes unread, and returns how many it has passed over."""
        before = self.offset
        if self.unread() > most_bytes:
            self.offset += self.unread() - most_bytes
            self.offset += self._peek(most_bytes).find(b"\n") + 1
        return self.offset - before

    def read(self, most_bytes: int, *, has_ended: bool) -> bytes:
        """A line without an end waits, unless the log has ended or the line alone is longer than `most_bytes`."""
        data = self._peek(most_bytes) if self.unread() else b""
        length = data.rfind(b"\n") + 1
        if (has_ended and len(data) < most_bytes) or (length == 0 and len(data) == most_bytes):
            length = len(data)
        self.offset += length
        return data[:length]

    def _peek(self, most_bytes: int) -> bytes:
        try:
            with open(self.path, "rb") as file:
                file.seek(self.offset)
                return file.read(min(most_bytes, self.end - self.offset))
        except OSError:
            return b""


def size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0
