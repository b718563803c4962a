"""Feeds the scheduler with the real time and with the ends of attempts.

No thread is in charge. One that ends an attempt puts it in the inbox and, unless another is at it, reports the whole
inbox and takes the next attempt itself. So a short node costs no switch between threads. The thread that started the
run only waits, for timers and signals, and tells the listener: an exception there never finds the scheduler half-told.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from .. import _kernel
from ..results import RunData
from .attempt import Attempt, Failure
from .threads import Threads

# Microseconds for which the waiting thread sleeps at most.
_NAP = 40_000


class Driver:
    def __init__(
        self,
        scheduler: _kernel.Scheduler,
        run_attempt: Callable[[Attempt], None],
        run_data: RunData,
        grace: float,
        cache: _kernel.Cache | None = None,
    ) -> None:
        self._scheduler, self._run_attempt, self._run_data, self._grace = scheduler, run_attempt, run_data, grace
        self._cache = cache
        self._threads: Threads[Attempt | list[int] | None] = Threads(self._work)
        # The first node of each batch of lookups that has a thread of its own.
        self._slow: set[int] = set()
        # Attempts that have ended. `None` only asks for a poll.
        self._inbox: deque[Attempt | None] = deque()
        self._lock = threading.Lock()
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._running: dict[int, Attempt] = {}
        self._abandoned: set[Attempt] = set()
        self._origin = _kernel.running_ns()
        self._now = -1
        self._alarm: int | None = 0
        self._is_done = False
        self._fault: BaseException | None = None

    def wait(self, tell: Callable[[], None]) -> None:
        """Returns when every node has ended, and calls `tell` often until then. After an exception, call it again."""
        while not self._is_done:
            if self._fault is not None:
                raise self._fault
            alarm, nap = self._alarm, _NAP
            if alarm is not None:
                nap = min(nap, alarm - self._clock())
            if nap <= 0:
                self._alarm = None
                self._poll()
                continue
            with suppress(Empty):
                self._bell.get(timeout=nap / 1e6)
            tell()
        tell()

    def interrupt(self) -> None:
        self._scheduler.interrupt()
        if self._cache is not None:
            self._cache.halt()
        self._poll()

    def kill(self) -> None:
        """Ends every process without a grace period."""
        self._grace = 0
        for attempt in list(self._running.values()):
            attempt.stop(0)

    def close(self) -> None:
        """Gives cancelled coroutines the grace period to clean up."""
        end = self._clock() + self._grace * 1e6
        while any(attempt.on_stop for attempt in list(self._abandoned)) and self._clock() < end:
            time.sleep(0.002)
        # A lookup may be putting files back, which must end before the root is let go.
        while self._slow:
            time.sleep(0.002)
        self._threads.close()

    def _poll(self) -> None:
        """A time-out or an interrupt must not wait for a thread, so if there is none, this one reports."""
        if not self._threads.try_submit(None) and (attempt := self._report(None)) is not None:
            self._threads.submit(attempt)

    def _clock(self) -> int:
        return (_kernel.running_ns() - self._origin) // 1000

    def _look_up(self, nodes: list[int]) -> None:
        try:
            if self._cache is not None:
                self._cache.look_up(nodes)
        finally:
            self._slow.discard(nodes[0])

    def _work(self, job: Attempt | list[int] | None) -> None:
        try:
            if isinstance(job, list):
                self._look_up(job)
            attempt = job if isinstance(job, Attempt) else self._report(None)
            while attempt is not None:
                self._run_attempt(attempt)
                attempt = self._report(attempt)
        except BaseException as fault:
            self._fault = fault
            self.kill()
            self._bell.put(None)

    def _report(self, ended: Attempt | None) -> Attempt | None:
        """Returns an attempt for the calling thread, if there is one."""
        inbox, scheduler, own = self._inbox, self._scheduler, None
        inbox.append(ended)
        while inbox and self._fault is None and self._lock.acquire(False):
            try:
                # Each poll has an instant of its own, so that the events alone say what was known when.
                now = self._now = max(self._clock(), self._now + 1)
                while inbox:
                    if (ended := inbox.popleft()) is not None:
                        self._finish(ended, now)
                if self._cache is None:
                    actions = scheduler.poll(now)
                else:
                    actions, slow, now = self._cache.poll(scheduler, now)
                    self._now = now
                    if slow:
                        self._slow.add(slow[0])
                        self._threads.submit(slow)
                for action, node, number, _ in actions:
                    if action == "cancel":
                        self._cancel(self._running[node], now)
                        continue
                    attempt = self._running[node] = Attempt(node, number)
                    if own is None:
                        own = attempt
                    else:
                        self._threads.submit(attempt)
                alarm = self._alarm = scheduler.next_wake()
                self._is_done = scheduler.is_done
                if self._is_done or (alarm is not None and alarm < now + _NAP):
                    self._bell.put(None)
            finally:
                self._lock.release()
        return own

    def _finish(self, attempt: Attempt, now: int) -> None:
        node = attempt.node
        result = attempt.result
        if result.log_path is not None:
            self._run_data.logs[node, attempt.number] = result.log_path
        if attempt.is_abandoned:
            self._abandoned.discard(attempt)
            self._scheduler.release(node)
            return
        del self._running[node]
        if result.value is not None or attempt.number > 1:
            self._run_data.values[node] = result.value
        if result.error is not None:
            self._run_data.errors[node] = result.error
        elif attempt.number > 1:
            self._run_data.errors.pop(node, None)
        if result.state == "failed" and result.failure is Failure.INTERRUPTED:
            result.state = "cancelled"
            self._scheduler.interrupt()
        self._scheduler.finish(node, result.state, result.text, now)

    def _cancel(self, attempt: Attempt, now: int) -> None:
        attempt.stop(self._grace)
        if attempt.is_unstoppable:
            attempt.is_abandoned = True
            self._abandoned.add(self._running.pop(attempt.node))
            self._run_data.errors.pop(attempt.node, None)
            self._scheduler.abandon(attempt.node, now)
            self._inbox.append(None)
