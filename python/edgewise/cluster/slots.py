"""Asks Dask for worker threads as attempts need them, and gives back those that have become idle.

All of the state is touched only on the client's event loop, so there is no lock.
"""

from __future__ import annotations

import asyncio
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..execution.attempt import Attempt, AttemptFailed, Failure
from .connection import POLL, Connection
from .messages import SLOT_PREFIX, TOPIC
from .worker_plugin import HOLD_SLOT

# Seconds for which a slot waits for another attempt.
_LINGER = 1.0


@dataclass(slots=True)
class Slot:
    key: str
    worker: str
    idle_since: float


class Slots:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # Dask's future of every slot that is asked for, idle or taken. Releasing one cancels its task.
        self._futures: dict[str, Any] = {}
        self._announced: set[str] = set()
        self._idle: list[Slot] = []
        # How many attempts have a slot, or wait for one.
        self._wanted = 0
        self._has_idle = asyncio.Event()
        # `None` leaves Dask free to choose any worker, also one that is yet to join.
        self._allowed_workers: list[str] | None = None
        self._had_workers_at = time.monotonic()
        connection.call_soon(connection.client.subscribe_topic, TOPIC, self._on_announcement)

    def take(self, attempt: Attempt, preferred_worker: str | None) -> Slot:
        """Waits for a slot."""
        return self._connection.wait(self._take(attempt, preferred_worker))

    def give_back(self, slot: Slot, *, is_lost: bool) -> None:
        self._connection.call_soon(self._give_back, slot, is_lost)

    def close(self) -> None:
        self._connection.call_soon(self._close)

    def tidy(self) -> None:
        """Called on the loop after each look at the workers."""
        connection = self._connection
        now = time.monotonic()
        if connection.fit_workers():
            self._had_workers_at = now
        for slot in list(self._idle):
            is_gone = slot.worker not in connection.threads and slot.idle_since < connection.looked_at
            if is_gone or now - slot.idle_since > _LINGER:
                self._end(slot.key)

    async def _take(self, attempt: Attempt, preferred_worker: str | None) -> Slot:
        self._wanted += 1
        try:
            while not self._idle:
                self._raise_if_hopeless(attempt)
                self._ask_for_enough()
                self._has_idle.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_idle.wait(), POLL)
        except BaseException:
            self._wanted -= 1
            raise
        slot = next((slot for slot in self._idle if slot.worker == preferred_worker), self._idle[-1])
        self._idle.remove(slot)
        return slot

    def _raise_if_hopeless(self, attempt: Attempt) -> None:
        attempt.raise_if_stopped()
        if self._connection.is_down or self._connection.is_closed():
            raise AttemptFailed("the cluster's scheduler was lost", Failure.CLUSTER)
        if time.monotonic() - self._had_workers_at > self._connection.timeout:
            raise AttemptFailed(f"the cluster has had no worker for {self._connection.timeout:g} s", Failure.CLUSTER)

    def _ask_for_enough(self) -> None:
        connection = self._connection
        allowed = connection.fit_workers() if any(connection.problems.values()) else None
        for key in self._futures.keys() - self._announced:
            # A slot fails on a worker that is unfit. One that still waits may be bound to the wrong workers.
            if self._futures[key].done() or allowed != self._allowed_workers:
                self._end(key)
        self._allowed_workers = allowed
        while len(self._futures) < self._wanted and allowed != []:
            key = SLOT_PREFIX + uuid.uuid4().hex
            self._futures[key] = connection.client.submit(HOLD_SLOT, key=key, workers=allowed)

    def _on_announcement(self, event: tuple[float, Any]) -> None:
        """Other runs' slots are announced here too."""
        key = event[1]["key"]
        if key in self._announced:
            # Dask has started it again, so its first worker is lost.
            self._end(key)
        elif key in self._futures:
            self._announced.add(key)
            self._make_idle(Slot(key, event[1]["worker"], 0))

    def _make_idle(self, slot: Slot) -> None:
        slot.idle_since = time.monotonic()
        self._idle.append(slot)
        self._has_idle.set()

    def _give_back(self, slot: Slot, is_lost: bool) -> None:
        self._wanted -= 1
        if is_lost:
            for lost in [slot, *(idle for idle in self._idle if idle.worker == slot.worker)]:
                self._end(lost.key)
        elif slot.key in self._futures:
            self._make_idle(slot)

    def _end(self, key: str) -> None:
        self._idle = [slot for slot in self._idle if slot.key != key]
        self._announced.discard(key)
        if key in self._futures:
            self._futures.pop(key).release()

    def _close(self) -> None:
        for key in list(self._futures):
            self._end(key)
        if not self._connection.is_closed():
            self._connection.client.unsubscribe_topic(TOPIC)
