"""Threads that are started as they are needed, and reused."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

Job = TypeVar("Job")


class Threads(Generic[Job]):
    """There is no limit, since the scheduler sets it, and no joining, since a function may never return."""

    def __init__(self, work: Callable[[Job], None]) -> None:
        self._work = work
        self._idle: list[SimpleQueue[tuple[Job] | None]] = []
        self._is_closed = False

    def submit(self, job: Job) -> None:
        try:
            self._idle.pop().put((job,))
        except IndexError:
            threading.Thread(target=self._serve, args=((job,),), name="edgewise-worker", daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().put(None)

    def _serve(self, given: tuple[Job] | None) -> None:
        mailbox: SimpleQueue[tuple[Job] | None] = SimpleQueue()
        while given is not None:
            self._work(*given)
            self._idle.append(mailbox)
            given = None if self._is_closed else mailbox.get()
