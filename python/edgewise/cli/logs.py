"""Shows logs, which are bytes of any length."""

import os
import re
from functools import cache


def tail(path: str, most_bytes: int, most_lines: int | None = None) -> tuple[bytes, bool]:
    """The end of a log, and whether that is all of it."""
    try:
        with open(path, "rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - most_bytes))
            data = file.read(most_bytes)
    except OSError:
        return b"", True
    return end_of(data, start > 0, most_lines)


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
