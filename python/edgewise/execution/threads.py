"""Threads that are started as they are needed, and reused."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

from ..errors import EdgewiseError

Job = TypeVar("Job")


class Threads(Generic[Job]):
    """The scheduler limits how many work at once. None is joined, since a function may never return."""

    def __init__(self, work: Callable[[Job], None]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._idle: list[SimpleQueue[tuple[Job] | None]] = []
        self._waiting: deque[Job] = deque()
        self._count = 0
        # How many threads there may be. It is set when the system first refuses one.
        self._limit = float("inf")

    def submit(self, job: Job) -> None:
        """If no thread can be had, the job waits for one."""
        with self._lock:
            if not self._assign(job):
                self._waiting.append(job)

    def try_submit(self, job: Job) -> bool:
        """Returns false, and drops the job, if it would have to wait."""
        with self._lock:
            return self._assign(job)

    def close(self) -> None:
        with self._lock:
            self._limit = 0
            self._count -= len(self._idle)
            while self._idle:
                self._idle.pop().put(None)

    def _assign(self, job: Job) -> bool:
        if self._idle:
            self._idle.pop().put((job,))
            return True
        if self._count >= max(self._limit, 1):
            return False
        try:
            threading.Thread(target=self._serve, args=((job,),), name="edgewise-worker", daemon=True).start()
        except (RuntimeError, MemoryError):
            if not self._count:
                raise EdgewiseError("the system lets no thread start") from None
            # Commands need memory and process ids too, so give some back.
            self._limit = max(self._count // 2, 1)
            return False
        self._count += 1
        return True

    def _serve(self, given: tuple[Job] | None) -> None:
        mailbox: SimpleQueue[tuple[Job] | None] = SimpleQueue()
        while given is not None:
            self._work(*given)
            given = self._next(mailbox)

    def _next(self, mailbox: SimpleQueue[tuple[Job] | None]) -> tuple[Job] | None:
        """Returns `None` if the thread should end."""
        with self._lock:
            if self._waiting and self._count <= max(self._limit, 1):
                return (self._waiting.popleft(),)
            if self._count > self._limit:
                self._count -= 1
                return None
            self._idle.append(mailbox)
        return mailbox.get()
