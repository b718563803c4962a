"""Edgewise's presence in a Dask worker: it answers coordinators, and keeps the slots that Dask has placed there."""

from __future__ import annotations

import asyncio
import os
import pickle
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from distributed import WorkerPlugin, get_worker

from ..errors import ClusterError
from ..execution.attempt import AttemptFailed
from ..execution.functions import summary
from ..execution.threads import Threads
from .agent import Agent
from .blobs import Blobs
from .messages import NAME, TAKE_OVER, Held, Setup, UnknownRun, UnknownSlot
from .wire import Wire

Answer = TypeVar("Answer")

# Seconds after which a run that has gone silent is forgotten. Its next request sets it up again.
_FORGET = 60.0


class Slot:
    """A thread of the worker's own, which does what it is given."""

    def __init__(self) -> None:
        self.work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._on_end: Callable[[], None] | None = None
        self._lock, self._has_ended = threading.Lock(), False

    def give(self, work: Callable[[], None], on_end: Callable[[], None]) -> None:
        with self._lock:
            if self._has_ended:
                raise UnknownSlot
            self._on_end = on_end
            self.work.put(work)

    def end(self) -> None:
        with self._lock:
            self._has_ended = True
            self.work.put(None)
        if self._on_end is not None:
            self._on_end()


class Station(WorkerPlugin):
    """Each request has a thread of its own, so that none holds up the worker's event loop."""

    name = NAME

    def setup(self, worker: Any) -> None:
        self.worker, self._loop = worker, asyncio.get_running_loop()
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="edgewise-", dir=worker.local_directory))
        self.blobs = Blobs(os.path.join(self.folder, "blobs"))
        self.slots: dict[object, Slot] = {}
        self._agents: dict[str, Agent] = {}
        self._opening, self._is_closed = threading.Lock(), False
        self._threads: Threads[Callable[[], None]] = Threads(lambda work: work())
        self._timer = self._loop.call_later(_FORGET, self._forget_silent)
        worker.handlers.update({NAME: self._handle, TAKE_OVER: self._take_over})

    def teardown(self, worker: Any) -> None:
        self._is_closed = True
        self._timer.cancel()
        self._threads.close()
        del worker.handlers[NAME], worker.handlers[TAKE_OVER]
        while self.slots:
            self.slots.popitem()[1].end()
        while self._agents:
            self._agents.popitem()[1].close()

    def transition(self, key: object, start: str, finish: str, **_: Any) -> None:
        """Dask cancels a slot when its coordinator lets go of it, or dies."""
        if finish in ("cancelled", "released") and key in self.slots:
            self.slots.pop(key).end()

    def slot(self, key: str) -> Slot:
        if (slot := self.slots.get(key)) is None:
            raise UnknownSlot
        return slot

    async def _handle(self, request: bytes) -> bytes:
        reply: Future[bytes] = Future()
        reply.set_running_or_notify_cancel()
        self._threads.submit(lambda: reply.set_result(self._answer(request)))
        return await asyncio.wrap_future(reply)

    def _take_over(self, comm: Any) -> None:
        self._threads.submit(partial(self._serve, Wire(comm)))

    def _serve(self, wire: Wire) -> None:
        with suppress(OSError), closing(wire):
            reply = b""
            # To its coordinator, a worker that shuts down is lost, whatever its stopped attempts came to.
            while not self._is_closed:
                wire.send(reply, lambda: self._is_closed)
                reply = self._answer(wire.receive(lambda: self._is_closed))

    def _answer(self, request: bytes | bytearray) -> bytes:
        try:
            return pickle.dumps((self._call(*pickle.loads(request)), None))
        except (UnknownRun, UnknownSlot, AttemptFailed) as error:
            return pickle.dumps((None, error))
        except Exception as error:
            return pickle.dumps((None, ClusterError(f"the worker {self.worker.address} failed: {summary(error)}")))

    def _call(self, run: str, name: str, arguments: tuple[Any, ...]) -> object:
        if name == "open":
            self._open(run, *arguments)
        elif name == "close":
            self._close(run)
        elif (agent := self._agents.get(run)) is not None:
            agent.heard_at = time.monotonic()
            return getattr(agent, name)(*arguments)
        else:
            raise UnknownRun
        return None

    def _open(self, run: str, setup: Setup) -> None:
        with self._opening:
            if run not in self._agents:
                self._agents[run] = Agent(self, setup)

    def _close(self, run: str) -> None:
        with self._opening:
            if run in self._agents:
                self._agents.pop(run).close()
            if not self._agents:
                self.blobs.trim()

    def _forget_silent(self) -> None:
        for run, agent in list(self._agents.items()):
            if not self.slots and time.monotonic() - agent.heard_at > _FORGET:
                self._threads.submit(partial(self._close, run))
        self._timer = self._loop.call_later(_FORGET, self._forget_silent)

    def blocking(self, work: Coroutine[Any, Any, Answer]) -> Answer:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def hold(self, value: object, client: str, is_shown: bool) -> Held:
        """Puts a value into Dask's memory as `scatter` does: it spills and moves, and is never computed again."""
        key, address = f"edgewise-value-{uuid.uuid4().hex}", self.worker.address
        sizes = self.worker.update_data({key: value})["nbytes"]
        await self.worker.scheduler.update_data(who_has={key: [address]}, nbytes=sizes, client=client)
        return Held(key, address, sizes[key], is_shown)

    async def fetch(self, held: Held) -> object:
        """Raises `KeyError` if no worker has it."""
        worker = self.worker
        if held.key in worker.data:
            return worker.data[held.key]
        await worker.gather(await worker.scheduler.who_has(keys=[held.key]))
        value = worker.data[held.key]
        await worker.scheduler.add_keys(worker=worker.address, keys=[held.key])
        return value


async def install(worker: Any) -> None:
    if NAME not in worker.plugins:
        await worker.plugin_add(Station(), name=NAME, catch_errors=False)


def hold_slot() -> None:
    """The task that Dask places. It returns once it is cancelled."""
    worker: Any = get_worker()
    key, slot = worker.get_current_task(), Slot()

    async def announce() -> None:
        await install(worker)
        if key in worker.state.tasks and worker.state.tasks[key].state == "executing":
            worker.plugins[NAME].slots[key] = slot
            worker.log_event(NAME, {"key": key, "worker": worker.address})
        else:
            slot.end()

    asyncio.run_coroutine_threadsafe(announce(), worker.loop.asyncio_loop).result()
    while (work := slot.work.get()) is not None:
        work()
