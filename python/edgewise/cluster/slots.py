"""Asks Dask for worker threads as attempts need them, and gives back those that have become idle."""

from __future__ import annotations

import threading
import time
import uuid
from dataclasses import dataclass
from typing import Any

from distributed import KilledWorker

from ..execution.attempt import Attempt, AttemptFailed
from .link import Link, entry_points, unfit
from .messages import NAME

# Seconds for which a slot waits for another attempt.
_LINGER = 1.0


@dataclass(slots=True)
class Slot:
    key: str
    worker: str
    idle_since: float


class Slots:
    def __init__(self, link: Link) -> None:
        self._link, self._hold = link, entry_points()[1]
        self._changed = threading.Condition()
        # Of every slot that is asked for, idle or taken.
        self._futures: dict[str, Any] = {}
        self._placed: set[str] = set()
        self._idle: list[Slot] = []
        self._wanted = 0
        self._had_workers_at = time.monotonic()
        link.client.subscribe_topic(NAME, self._announced)

    def take(self, attempt: Attempt, preferred: str | None) -> Slot:
        """Waits for a slot. Of those that are idle, one on the preferred worker goes first."""
        with self._changed:
            self._wanted += 1
            try:
                while not self._idle:
                    attempt.stop_with(lambda _: self._wake())
                    self._refuse_if_hopeless(attempt)
                    if len(self._futures) < self._wanted:
                        self._ask()
                    self._changed.wait(0.25)
            except BaseException:
                self._wanted -= 1
                raise
            near = (at for at, slot in enumerate(self._idle) if slot.worker == preferred) if preferred else iter(())
            return self._idle.pop(next(near, -1))

    def give_back(self, slot: Slot, *, is_lost: bool) -> None:
        with self._changed:
            self._wanted -= 1
            if is_lost:
                self._end([slot, *(idle for idle in self._idle if idle.worker == slot.worker)])
            elif slot.key in self._futures:
                slot.idle_since = time.monotonic()
                self._idle.append(slot)
            self._changed.notify()

    def tidy(self) -> None:
        link, now = self._link, time.monotonic()
        if link.workers:
            self._had_workers_at = now
        with self._changed:
            gone = [slot for slot in self._idle if slot.worker not in link.workers and slot.idle_since < link.looked_at]
            self._end(gone + [slot for slot in self._idle if now - slot.idle_since > _LINGER])

    def close(self) -> None:
        with self._changed:
            self._idle.clear()
            while self._futures:
                self._futures.popitem()[1].release()
        if self._link.client.status == "running":
            self._link.client.unsubscribe_topic(NAME)

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _refuse_if_hopeless(self, attempt: Attempt) -> None:
        if attempt.is_stopped:
            raise AttemptFailed("it was stopped")
        if self._link.is_down:
            raise AttemptFailed("the cluster's scheduler was lost")
        if time.monotonic() - self._had_workers_at > self._link.patience:
            raise AttemptFailed(f"the cluster has had no worker for {self._link.patience:g} s")
        for key in [key for key, future in self._futures.items() if future.done()]:
            future = self._futures.pop(key)
            error = future.exception() if future.status == "error" else None
            if error is not None and not isinstance(error, KilledWorker):
                raise AttemptFailed(f"a worker {unfit(error)}")

    def _ask(self) -> None:
        key = f"edgewise-slot-{uuid.uuid4().hex}"
        self._futures[key] = self._link.client.submit(self._hold, key=key)

    def _announced(self, event: tuple[float, Any]) -> None:
        """Other runs announce their slots too. One that Dask has started again has lost its worker, and is not used."""
        key, worker = event[1]["key"], event[1]["worker"]
        with self._changed:
            if key in self._placed:
                self._end([slot for slot in self._idle if slot.key == key])
            elif key in self._futures:
                self._placed.add(key)
                self._idle.append(Slot(key, worker, time.monotonic()))
                self._changed.notify()

    def _end(self, slots: list[Slot]) -> None:
        """Dask cancels a task whose future is released, and the worker's plugin sees that."""
        keys = {slot.key for slot in slots}
        self._idle = [slot for slot in self._idle if slot.key not in keys]
        self._placed -= keys
        for key in keys & self._futures.keys():
            self._futures.pop(key).release()
