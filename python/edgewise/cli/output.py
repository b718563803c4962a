"""Results go to standard output, and all else to standard error."""

from __future__ import annotations

import os
import sys

from ..wording import counted as counted
from ..wording import duration as duration
from ..wording import printable as printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterable, Sequence
    from typing import TextIO

    from .._kernel import Finding

# Findings shown as text before the rest are only counted.
SHOWN = 50
_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def styled(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and text else text


def listed(names: Sequence[str], shown: int = 20) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(f"`{printable(name)}`" for name in names[:shown]) + more


def error(message: str) -> None:
    label = styled("error", "red", has_colour(sys.stderr))
    sys.stderr.write(f"{label}: " + "\n".join(map(printable, message.split("\n"))) + "\n")


def note(message: str) -> None:
    sys.stderr.write(f"{styled('note', 'cyan', has_colour(sys.stderr))}: {printable(message)}\n")


def write(*texts: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    stream.writelines(texts)
    stream.flush()


def json(data: object) -> None:
    import json

    write(json.dumps(data, ensure_ascii=False, check_circular=False), "\n")


def lines(texts: Iterable[str]) -> None:
    listed = texts if isinstance(texts, list) else list(texts)
    if listed:
        write("\n".join(listed), "\n")


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with the cells in columns. A very long cell pushes only its own line out."""
    widest = 60
    widths = [min(max(map(len, column)), widest) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def findings(found: Sequence[Finding], stream: TextIO, shown: int = SHOWN) -> None:
    """Each with its source lines. If they don't all fit, errors go before warnings."""
    colour = has_colour(stream)
    kept = found if len(found) <= shown else sorted(found, key=lambda finding: finding.severity)[:shown]
    for finding in kept:
        write(finding.render(colour=colour), "\n\n", stream=stream)
    if len(found) > shown:
        write(f"... and {len(found) - shown:,} more; `edgewise check --all` shows every one\n", stream=stream)


def refusal(found: Sequence[Finding], args: Namespace) -> None:
    """Why a command gives no answer."""
    if getattr(args, "format", None) == "json":
        json({"findings": [finding.to_dict() for finding in found]})
    findings(found, sys.stderr)


def bare(name: str) -> str:
    """A name as YAML and TOML both take it."""
    import re
    from json import dumps

    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", name) and name.lower() not in ("null", "true", "false")
    return name if is_plain else dumps(name, ensure_ascii=False)


def size(count: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >> power:
            return f"{count / (1 << power):.1f} {unit}"
    return f"{count} B"
