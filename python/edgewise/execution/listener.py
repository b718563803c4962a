"""Who is told what happens during a run."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..results import Event, RunResult
    from .folder import RunFolder


class Listener:
    """Hears nothing. `begin` and `hear` are called in the thread that started the run."""

    wants_events = False
    # Whether those include `cached`, of which there may be very many.
    wants_hits = True
    # Whether what functions print in threads goes to their logs.
    captures_prints = False
    # Whether it may show any command's output as that comes.
    follows_logs = False
    # Whether a function that raises waits in the debugger.
    stops_on_errors = False

    def begin(self, result: RunResult, folder: RunFolder) -> None:
        """`result` fills as nodes end."""

    def hear(self, events: list[Event]) -> None:
        """Called many times a second, also when nothing has happened."""

    def notice(self, text: str) -> None:
        """Something that the user should know, such as that a file was moved aside. It may come before `begin`."""

    def before_teardown(self, node: int, attempt: int) -> None:
        """Is called in the teardown's own thread, before that adds to the attempt's log."""

    def upload(self, left: int) -> None:
        """Every node has ended, and this many bytes have yet to reach the remote. It is called many times a second."""

    def step_aside(self) -> None:
        """Every node has ended, and services stay up."""

    def terminal(self) -> AbstractContextManager[object]:
        """Keeps silent while an interactive command has the terminal."""
        return nullcontext()
