"""Edgewise's plugin in a Dask worker. It answers coordinators, and keeps the slots that Dask has placed there."""

from __future__ import annotations

import asyncio
import logging
import os
import pickle
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from importlib import import_module
from typing import Any

from distributed import WorkerPlugin, get_worker

from .. import _kernel
from ..errors import ClusterError
from ..execution.attempt import AttemptFailed, Failure
from ..execution.functions import summary
from ..execution.threads import Threads
from ..state import CACHE_SIZE
from .agent import Agent, Slot
from .messages import SLOT_PREFIX, TOPIC, Setup, UnknownRun

# Seconds after which a run that has gone silent is forgotten. Its next request sets it up again.
_FORGET = 60.0

# By Dask's worker. One process may have several.
plugins: dict[object, EdgewisePlugin] = {}


class EdgewisePlugin(WorkerPlugin):
    def setup(self, worker: Any) -> None:
        self._address = worker.address
        self._folder = os.path.realpath(tempfile.mkdtemp(prefix="edgewise-", dir=worker.local_directory))
        self._store = _kernel.Store(os.path.join(self._folder, "store"))
        self._slots: dict[object, Slot] = {}
        self._agents: dict[str, Agent] = {}
        self._agents_lock = threading.Lock()
        self._threads: Threads[Callable[[], None]] = Threads(lambda work: work())
        self._timer = asyncio.get_running_loop().call_later(_FORGET, self._forget_silent_runs)
        logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
        plugins[worker] = self

    def teardown(self, worker: Any) -> None:
        del plugins[worker]
        self._timer.cancel()
        self._threads.close()
        while self._slots:
            self._slots.popitem()[1].end()
        while self._agents:
            self._agents.popitem()[1].close()

    def transition(self, key: object, start: str, finish: str, **_: Any) -> None:
        """Dask cancels a slot's task when its coordinator lets go of it, or dies."""
        if finish == "executing" and str(key).startswith(SLOT_PREFIX):
            self._slots.setdefault(key, Slot())
        elif finish in ("cancelled", "released") and key in self._slots:
            self._slots.pop(key).end()

    def hold_slot(self, worker: Any) -> None:
        """The body of a slot's task."""
        key = worker.get_current_task()
        if (slot := self._slots.get(key)) is not None:
            worker.log_event(TOPIC, {"key": key, "worker": self._address})
            slot.serve()

    async def answer(self, request: bytes) -> bytes:
        """Each request has a thread of its own, so that none holds up the worker's event loop."""
        reply: Future[bytes] = Future()
        reply.set_running_or_notify_cancel()
        self._threads.submit(lambda: reply.set_result(self._answer(request)))
        return await asyncio.wrap_future(reply)

    def _answer(self, request: bytes) -> bytes:
        try:
            return pickle.dumps((self._dispatch(*pickle.loads(request)), None))
        except (UnknownRun, AttemptFailed) as error:
            return pickle.dumps((None, error))
        except Exception as error:
            return pickle.dumps((None, ClusterError(f"the worker {self._address} failed: {summary(error)}")))

    def _dispatch(self, run: str, method: str, arguments: tuple[Any, ...]) -> object:
        if method == "open":
            self._open(run, *arguments)
            return None
        if method == "close":
            self._close(run)
            return None
        if (agent := self._agents.get(run)) is None:
            raise UnknownRun
        agent.heard_at = time.monotonic()
        return getattr(agent, method)(*arguments)

    def _slot(self, key: str) -> Slot:
        if (slot := self._slots.get(key)) is None:
            raise AttemptFailed(f"Dask took away its thread on the worker {self._address}", Failure.CLUSTER)
        return slot

    def _open(self, run: str, setup: Setup) -> None:
        with self._agents_lock:
            if run not in self._agents:
                self._agents[run] = Agent(setup, self._folder, self._store, self._slot)

    def _close(self, run: str) -> None:
        with self._agents_lock:
            if run in self._agents:
                self._agents.pop(run).close()
            # No receipt names these blobs, so a collection keeps only the recent ones.
            if not self._agents and self._store.usage()[0] > CACHE_SIZE:
                self._store.collect(CACHE_SIZE, None, False, None)

    def _forget_silent_runs(self) -> None:
        for run, agent in list(self._agents.items()):
            if not self._slots and time.monotonic() - agent.heard_at > _FORGET:
                self._threads.submit(partial(self._close, run))
        self._timer = asyncio.get_running_loop().call_later(_FORGET, self._forget_silent_runs)


async def edgewise_request(request: bytes, dask_worker: object) -> bytes:
    """What a coordinator passes to `Client.run`."""
    return await plugins[dask_worker].answer(request)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Dask logs a line for each call of `Client.run`."""
    return record.args != (edgewise_request.__name__,)


def _entry_points(module: str, version: str) -> tuple[Callable[..., Any], ...]:
    """Functions for machines that may lack Edgewise, as Dask's scheduler may. Closures are pickled by value."""

    def this_module() -> Any:
        found = import_module("edgewise").__version__
        if found != version:
            raise ImportError(f"it has Edgewise {found}, and the coordinating machine has {version}")
        return import_module(module)

    def make_plugin() -> Any:
        try:
            return this_module().EdgewisePlugin()
        except Exception:
            # An error here would keep the worker from starting, also for the cluster's other users.
            return WorkerPlugin()

    def is_ready(dask_worker: object) -> bool:
        return dask_worker in this_module().plugins

    def hold_slot() -> None:
        worker = get_worker()
        this_module().plugins[worker].hold_slot(worker)

    return make_plugin, is_ready, hold_slot


_MAKE_PLUGIN, IS_READY, HOLD_SLOT = _entry_points(__name__, _kernel.__version__)


class Installer(WorkerPlugin):
    """What is registered with Dask. A worker unpickles it as an `EdgewisePlugin`, or as one that does nothing."""

    name = f"edgewise-{_kernel.__version__}"
    idempotent = True

    def __reduce__(self) -> tuple[Callable[[], Any], tuple[()]]:
        return _MAKE_PLUGIN, ()
