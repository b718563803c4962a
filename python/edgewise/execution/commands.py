"""What a command is given, and what it leaves."""

from __future__ import annotations

import os
import signal
import sys
from typing import NoReturn

from .. import _kernel
from ..errors import UsageError
from .attempt import AttemptFailed

VALUE_LIMIT = 64 << 20
_LOG_END = 1 << 20
_FILES_PER_COMMAND = 4
_FILES_FOR_THE_RUN = 32
_NO_PLACE = 'its script does not show which command gets the arguments after `--`; write "$@" where they belong'


def shell_arguments(script: str, extra: list[str]) -> list[str]:
    """Extra arguments follow the script's last command, unless the script reads them itself."""
    placed = _kernel.with_arguments(script, len(extra)) if extra else script
    if placed is None:
        raise AttemptFailed(_NO_PLACE)
    return ["/bin/sh", "-ec", placed, "sh", *extra]


def check_arguments(nodes: _kernel.Nodes, node: int, extra: list[str]) -> None:
    """Refuses arguments after `--` that the node's script has no place for."""
    script = nodes.definition(node)["run"]
    if isinstance(script, str) and _kernel.with_arguments(script, len(extra)) is None:
        raise UsageError(f"{_kernel.quote(nodes.id(node))} can't run: {_NO_PLACE}")


def most_at_once() -> int:
    """How many commands the limit on open files has room for.

    The limit is not raised, since commands would inherit that, and some programs break on high descriptors.
    """
    if sys.platform == "win32" or (limit := os.sysconf("SC_OPEN_MAX")) < 0:
        return sys.maxsize
    in_use = len(os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else 0
    return max((limit - in_use - _FILES_FOR_THE_RUN) // _FILES_PER_COMMAND, 1)


def describe_status(status: int) -> str:
    if status > 0:
        return f"exit status {status}"
    if -status == getattr(signal, "SIGTTIN", None):
        return "it asked for the terminal, as a prompt does; give it `interactive: true`"
    names = {known.value: known.name for known in signal.Signals}
    return f"killed by {names.get(-status, f'signal {-status}')}"


def observers_part(trace: _kernel.Trace, log_path: str) -> str:
    """What to add to the reason of a failure that being observed may have caused."""
    if program := trace.set_id_program:
        return f"; {_kernel.quote(program)} gets no special rights while it is observed, so set `observe: false`"
    if trace.was_interrupted and _tells_of_interruption(log_path):
        return "; a signal can interrupt a call on a file while that is observed, so set `observe: false`"
    return ""


def _tells_of_interruption(log_path: str) -> bool:
    """Most interrupted calls are repeated, and do no harm."""
    try:
        with open(log_path, "rb") as log:
            log.seek(max(os.fstat(log.fileno()).st_size - _LOG_END, 0))
            text = log.read().lower()
    except OSError:
        return False
    return b"eintr" in text or b"interrupted system call" in text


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
