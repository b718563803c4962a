"""Feeds the scheduler with the real time and with the ends of attempts.

No thread is in charge. One that ends an attempt puts it in the inbox and, unless another is at it, reports the whole
inbox and takes the next attempt itself. So a short node costs no switch between threads. The thread that started the
run only waits, for timers and signals, and tells the listener: an exception there never finds the scheduler half-told.
"""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from .. import _kernel
from ..results import RunData
from .attempt import Attempt, Failure
from .threads import Threads

if TYPE_CHECKING:
    from .jobserver import Jobserver

# Microseconds for which the waiting thread sleeps at most, and while only services are up.
NAP = 40_000
IDLE_NAP = 200_000

# What a thread does between two reports.
Work = Attempt | _kernel.Batch


class Driver:
    def __init__(
        self,
        scheduler: _kernel.Scheduler,
        run_attempt: Callable[[Attempt], None],
        run_data: RunData,
        grace: float,
        cache: _kernel.Cache | None = None,
        *,
        services: Container[int] = (),
        jobserver: Jobserver | None = None,
    ) -> None:
        self._scheduler = scheduler
        self._run_attempt = run_attempt
        self._run_data = run_data
        self._grace = grace
        self._cache = cache
        self._services = services
        self.skips_teardowns = False
        self._jobserver = jobserver
        self._threads: Threads[Work | None] = Threads(self._work)
        # The batches of lookups that are being answered, or wait for a thread.
        self._batches: set[_kernel.Batch] = set()
        # Attempts that have ended. `None` only asks for a poll.
        self._inbox: deque[Attempt | None] = deque()
        # Services that have become ready.
        self._ready: deque[Attempt] = deque()
        self._lock = threading.Lock()
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._running: dict[int, Attempt] = {}
        self._abandoned: set[Attempt] = set()
        self._origin = _kernel.running_ns()
        self._now = -1
        self._alarm: int | None = 0
        # When the waiting thread looks at the alarm next. It is rung only for one that is due before.
        self._wakes_at = math.inf
        # Whether the last poll found nothing to wait for. Services that are kept may still be up.
        self._is_idle = False
        self._is_outdated = False
        self._fault: BaseException | None = None
        if jobserver is not None:
            jobserver.on_token = self._poll

    def wait(self, tell: Callable[[], None], *, until_done: bool = False, until: Callable[[], bool] = bool) -> None:
        """Calls `tell` often, until only kept services are left, or nothing is, or `until` returns true.

        After an exception, call it again.
        """
        longest_nap = IDLE_NAP if until_done else NAP
        while not self.is_idle or (until_done and not self._scheduler.is_done):
            if self._fault is not None:
                raise self._fault
            if until():
                break
            self._wakes_at = math.inf
            now = self._clock()
            alarm = self._alarm
            nap = longest_nap if alarm is None else min(longest_nap, alarm - now)
            if nap <= 0:
                self._alarm = None
                self._poll()
                continue
            self._wakes_at = now + nap
            with suppress(Empty):
                self._bell.get(timeout=nap / 1e6)
            tell()
        tell()

    @property
    def is_idle(self) -> bool:
        """The scheduler is asked too, since it may have been told to stop something after the last poll."""
        return self._is_idle and self._scheduler.is_idle

    def ring(self) -> None:
        """Has `wait` call its `tell` at once. Any thread may call this."""
        self._bell.put(None)

    def drop_cache(self) -> None:
        """For a run that is idle, and lets go of its root."""
        with self._lock:
            self._cache = None
        self._poll()

    def dismiss(self, nodes: list[int]) -> None:
        self._scheduler.dismiss(nodes)
        self._poll()

    def outdate(self, nodes: list[int]) -> None:
        self._is_outdated = True
        self._scheduler.outdate(nodes)
        self._poll()

    def unended(self) -> list[int]:
        """The nodes whose attempts are under way."""
        return [node for node in list(self._running) if self._scheduler.state(node) is None]

    def only_waits(self) -> bool:
        """Whether all its work is to wait for processes that have started, and are not being stopped."""
        with self._lock:
            attempts = list(self._running.values())
            has_work = bool(self._batches or self._abandoned)
        # A thread that found the lock taken has left its report.
        if self._inbox:
            self._poll()
        return not has_work and not any(it.is_stopped or it.is_teardown or it.on_stop is None for it in attempts)

    def interrupt(self) -> None:
        self._scheduler.interrupt()
        if self._cache is not None:
            self._cache.cancel()
        self._poll()

    def hurry(self, *, skips_teardowns: bool) -> None:
        """After an interrupt: ends the grace period of what is being stopped, and of what will be."""
        self._grace = 0
        if skips_teardowns:
            self.skips_teardowns = True
            self._scheduler.skip_teardowns()
        for attempt in list(self._running.values()):
            if attempt.is_stopped:
                attempt.stop(0)

    def _kill(self) -> None:
        """Ends every process without a grace period."""
        self._grace = 0
        for attempt in list(self._running.values()):
            attempt.stop(0)

    def close(self) -> None:
        """Gives cancelled coroutines the grace period to clean up."""
        end = self._clock() + self._grace * 1e6
        while any(attempt.on_stop for attempt in list(self._abandoned)) and self._clock() < end:
            time.sleep(0.002)
        # After a fault a lookup may still be putting files back, which must end before the root is let go.
        while self._batches:
            time.sleep(0.002)
        self._threads.close()

    def _poll(self) -> None:
        """A time-out or an interrupt must not wait for a thread, so if there is none, this one reports."""
        if not self._threads.try_submit(None) and (work := self._report(None)) is not None:
            self._threads.submit(work)

    def _note_ready(self, attempt: Attempt) -> None:
        self._ready.append(attempt)
        self._poll()

    def _clock(self) -> int:
        return (_kernel.running_ns() - self._origin) // 1000

    def _time_of_answers(self) -> int:
        """A report under way has read the clock already. With 0, the scheduler's time stays where that needs it."""
        now = self._clock()
        return 0 if self._lock.locked() else now

    def _work(self, work: Work | None) -> None:
        run_attempt = self._run_attempt
        try:
            work = work or self._report(None)
            while work is not None:
                if isinstance(work, Attempt):
                    run_attempt(work)
                    work = self._report(work)
                else:
                    self._answer(work)
                    work = self._report(None)
        except BaseException as fault:
            self._fault = fault
            self._kill()
            self._bell.put(None)

    def _answer(self, batch: _kernel.Batch) -> None:
        try:
            if self._cache is not None:
                self._cache.answer(batch, self._scheduler, self._time_of_answers)
        finally:
            self._batches.discard(batch)

    def _report(self, ended: Attempt | None) -> Work | None:
        """Returns work for the calling thread, if there is any."""
        inbox = self._inbox
        scheduler = self._scheduler
        own: Work | None = None
        inbox.append(ended)
        while inbox and self._fault is None and self._lock.acquire(False):
            try:
                # Each poll has an instant of its own, so that the events alone say what was known when.
                now = (_kernel.running_ns() - self._origin) // 1000
                now = self._now = now if now > self._now else self._now + 1
                while inbox:
                    ended = inbox.popleft()
                    # A service that was ready before it ended must be reported in that order.
                    while self._ready:
                        ready = self._ready.popleft()
                        if self._running.get(ready.node) is ready:
                            scheduler.ready(ready.node, now)
                    if ended is not None:
                        self._finish(ended, now)
                if self._jobserver is not None:
                    scheduler.limit_workers(self._jobserver.slots)
                if self._cache is None:
                    actions = scheduler.poll(now)
                    alarm = scheduler.next_wake()
                else:
                    actions, batches, alarm = self._cache.poll(scheduler, now)
                    self._batches.update(batches)
                    for batch in batches:
                        if own is None:
                            own = batch
                        else:
                            self._threads.submit(batch)
                if self._jobserver is not None:
                    self._jobserver.want(scheduler.wanted_workers())
                for action, node, number, _ in actions:
                    if action == "cancel":
                        self._cancel(self._running[node], now)
                        continue
                    attempt = self._running[node] = Attempt(node, number)
                    if action == "teardown":
                        attempt.is_teardown = True
                        attempt.number = scheduler.attempts(node)
                    elif node in self._services:
                        attempt.on_ready = partial(self._note_ready, attempt)
                    if own is None:
                        own = attempt
                    else:
                        self._threads.submit(attempt)
                self._alarm = alarm
                self._is_idle = scheduler.is_idle and not self._batches
                if self._is_idle or self._is_outdated or (alarm is not None and alarm < self._wakes_at):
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
        if attempt.is_teardown:
            self._scheduler.finish(node, result.state, result.text, now)
            return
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
