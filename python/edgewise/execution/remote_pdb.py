"""pdb, with its prompts and answers on a socket. `debugging` has the other end."""

from __future__ import annotations

import bdb
import os
import pdb
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Listener
from tempfile import TemporaryDirectory
from traceback import format_exception_only
from types import FrameType
from typing import Any

from .folder import RunFolder

# A notebook's kernel puts a subclass in its place, which prints to the kernel's own streams.
_Pdb: Any = next(kind for kind in pdb.Pdb.__mro__ if kind.__module__ == "pdb")


class Console:
    """Standard input and output for pdb. From its first prompt until it is closed, it has the user to itself."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._unsent = ""
        self._connection: Connection | None = None

    def write(self, text: str) -> int:
        self._unsent += text
        return len(text)

    def flush(self) -> None:
        pass

    def ask(self, text: str) -> str:
        self.write(text)
        return self.readline()

    def readline(self) -> str:
        with suppress(OSError, EOFError):
            self._connection = self._connection or self._await_user()
            self._send(self._connection, "?")
            return self._connection.recv_bytes().decode()
        return ""

    def close(self) -> None:
        if self._connection is not None:
            with self._connection, suppress(OSError):
                self._send(self._connection, ".")
            self._connection = None

    def _send(self, connection: Connection, mark: str) -> None:
        connection.send_bytes((mark + self._unsent).encode(errors="backslashreplace"))
        self._unsent = ""

    def _await_user(self) -> Connection:
        self._folder.make()
        # A socket's path has to be short, and the run's folder may lie deep.
        with TemporaryDirectory(prefix="edgewise-") as private, Listener(f"{private}/pdb") as listener:
            while True:
                try:
                    os.symlink(f"{private}/pdb", self._folder.debugger_link)
                    return listener.accept()
                except FileExistsError:
                    time.sleep(0.05)


class _RemotePdb(_Pdb):  # type: ignore[misc]
    def __init__(self, folder: RunFolder) -> None:
        self.console = Console(folder)
        super().__init__(stdin=self.console, stdout=self.console, nosigint=True)

    def interaction(self, frame: FrameType | None, traceback: object) -> None:
        if frame is not None and frame.f_globals.get("__package__") == __package__:
            # A step has led out of the function.
            self.set_continue()
        else:
            super().interaction(frame, traceback)

    def set_continue(self) -> None:
        self.console.close()
        super().set_continue()

    def set_quit(self) -> None:
        self.console.close()
        super().set_quit()


def set_trace(folder: RunFolder, frame: FrameType, header: str | None) -> None:
    debugger = _RemotePdb(folder)
    if header is not None:
        debugger.message(header)
    debugger.set_trace(frame)


def post_mortem(folder: RunFolder, error: BaseException) -> None:
    if error.__traceback__ is None or isinstance(error, bdb.BdbQuit):
        return
    debugger = _RemotePdb(folder)
    debugger.message("".join(format_exception_only(error)).rstrip())
    debugger.reset()
    try:
        debugger.interaction(None, error.__traceback__)
    finally:
        debugger.console.close()
