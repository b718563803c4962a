"""What a command is given, and what it leaves."""

from __future__ import annotations

import os
import signal
from typing import NoReturn

from .attempt import AttemptFailed

VALUE_LIMIT = 64 << 20


def shell_arguments(script: str, extra: list[str]) -> list[str]:
    """Extra arguments follow the script's last command, unless the script reads them itself."""
    if extra and not any(use in script for use in ("$@", "${@")):
        script = f'{script.rstrip()} "$@"'
    return ["/bin/sh", "-c", script, "sh", *extra]


def describe_status(status: int) -> str:
    if status > 0:
        return f"exit status {status}"
    if -status == getattr(signal, "SIGTTIN", None):
        return "it asked for the terminal, as a prompt does; give it `interactive: true`"
    names = {known.value: known.name for known in signal.Signals}
    return f"killed by {names.get(-status, f'signal {-status}')}"


def read_value(path: str) -> object:
    """The JSON that a command wrote to `$EDGEWISE_VALUE`, if any."""
    if not os.access(path, os.F_OK):
        return None
    import json

    with open(path, "rb") as file:
        data = file.read(VALUE_LIMIT + 1)
    os.remove(path)
    if len(data) > VALUE_LIMIT:
        raise AttemptFailed(f"its value takes more than {VALUE_LIMIT >> 20} MiB; pass large data in an output")
    try:
        return json.loads(data, parse_constant=_refuse_constant) if data.strip() else None
    except (ValueError, RecursionError) as error:
        hint = """a text needs its double quotes, as in `echo '"fast"'`"""
        raise AttemptFailed(f"what it wrote to $EDGEWISE_VALUE is not JSON ({error}); {hint}") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no number")
