"""`breakpoint()` and `--pdb`, wherever a function runs.

pdb runs beside the function, which may have no terminal: in a thread, a worker process, or on a cluster. It listens on
a socket, and puts a link to that in the run's folder. The thread that started the run looks for the link, and passes
each prompt to the user and each answer back. So one function is debugged at a time, and a notebook's input box works.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from .folder import RunFolder

# What pdb has printed, and whether it waits for a line.
Said = tuple[str, bool]

# The folder of the run that the current thread or task works for.
current_folder: ContextVar[RunFolder | None] = ContextVar("current_folder", default=None)
# For a worker process: someone may have changed what its function gives.
has_stopped = False
_users = 0
_replaced_hook = sys.__breakpointhook__
_users_lock = threading.Lock()


def stopped_in(folder: RunFolder) -> Session | None:
    """The function that waits for a user, if there is one."""
    try:
        address = os.readlink(folder.debugger_link)
        os.remove(folder.debugger_link)
        from multiprocessing.connection import Client

        return Session(Client(address))
    except OSError:
        return None


def post_mortem(folder: RunFolder, error: BaseException | None) -> None:
    """For what a function has raised."""
    if error is not None and os.name == "posix":
        from . import remote_pdb

        remote_pdb.post_mortem(folder, error)


class Session:
    """The user's end of a conversation with pdb."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def exchange(self, line: str | None) -> Said:
        """Sends the answer to the last prompt, if there was one. An empty line is the end of the input."""
        with suppress(OSError, EOFError):
            if line is not None:
                self._connection.send_bytes(line.encode(errors="backslashreplace"))
            message = self._connection.recv_bytes().decode(errors="replace")
            return message[1:], message[0] == "?"
        return "", False

    def close(self) -> None:
        """pdb takes this as `quit`."""
        self._connection.close()


def converse(exchange: Callable[[str | None], Said], write: Callable[[str], object], ask: Callable[[str], str]) -> None:
    """Passes on what pdb says and what the user answers, until the function goes on."""
    text, is_prompt = exchange(None)
    while is_prompt:
        text, is_prompt = exchange(ask(text))
    write(text)


def _show(text: str) -> None:
    print(text, end="", flush=True)


def _ask_user(text: str) -> str:
    lines, newline, prompt = text.rpartition("\n")
    _show(lines + newline)
    try:
        return input(prompt) + "\n"
    except (EOFError, OSError, NotImplementedError):
        # The last is a notebook's, when it is run without a user.
        return ""


def attend(folder: RunFolder, terminal: Callable[[], AbstractContextManager[object]]) -> None:
    """For the thread that started the run: lets the user talk to a function that has stopped, if one has."""
    if (session := stopped_in(folder)) is not None:
        with closing(session), terminal():
            converse(session.exchange, _show, _ask_user)


def _on_breakpoint(*arguments: Any, **keywords: Any) -> Any:
    global has_stopped
    folder = current_folder.get()
    if folder is None or os.environ.get("PYTHONBREAKPOINT") or os.name != "posix":
        return sys.__breakpointhook__(*arguments, **keywords)
    from .remote_pdb import set_trace

    has_stopped = True
    return set_trace(folder, sys._getframe(1), keywords.get("header"))  # noqa: SLF001


@contextmanager
def handling_breakpoints() -> Iterator[None]:
    """A hook that someone else has set stays. A notebook's kernel sets pydevd's, which idles until it is attached."""
    global _users, _replaced_hook
    pydevd = sys.modules.get("pydevd")
    with _users_lock:
        _users += 1
        is_free = sys.breakpointhook is sys.__breakpointhook__ or (pydevd and pydevd.get_global_debugger() is None)
        if is_free and sys.breakpointhook is not _on_breakpoint:
            _replaced_hook = sys.breakpointhook
            sys.breakpointhook = _on_breakpoint
    try:
        yield
    finally:
        with _users_lock:
            _users -= 1
            if not _users and sys.breakpointhook is _on_breakpoint:
                sys.breakpointhook = _replaced_hook
