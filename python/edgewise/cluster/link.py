"""The coordinator's connections: one to Dask's scheduler, and one to a worker for each request under way."""

from __future__ import annotations

import asyncio
import pickle
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import dask.config
from dask.utils import parse_timedelta
from distributed import Client
from distributed.comm.core import Comm, connect
from distributed.core import send_recv

from .. import _kernel
from ..errors import ClusterError
from ..execution.functions import summary
from .messages import NAME, TAKE_OVER, Setup, UnknownRun
from .wire import LOOK, Wire

Answer = TypeVar("Answer")

# Seconds. A scheduler or a worker that is there answers a connection well within this.
_CONNECT = 5.0


class Lost(ConnectionError):
    """A worker does not answer. Whether it got the request is not known."""


def entry_points() -> tuple[Callable[..., Any], Callable[[], None]]:
    """`install` and `hold_slot` of `station`. They are pickled by value, so Dask's scheduler need not have Edgewise."""
    module, version = f"{__package__}.station", _kernel.__version__

    def station() -> Any:
        if (found := __import__("edgewise").__version__) != version:
            raise ImportError(f"it has Edgewise {found}, and the coordinating machine has {version}")
        return __import__(module, fromlist=["install"])

    async def install(dask_worker: object) -> None:
        await station().install(dask_worker)

    return install, lambda: station().hold_slot()


def unfit(error: BaseException) -> str:
    return f"can't run Edgewise ({summary(error)}); give every worker this machine's versions of Python and Edgewise"


class Link:
    """Raises `ClusterError` if there is no scheduler at the address."""

    def __init__(self, address: str) -> None:
        self.setup: Setup | None = None
        self.patience = float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
        self._run = uuid.uuid4().hex
        try:
            client: Any = Client(address, timeout=min(_CONNECT, self.patience), set_as_default=False, name=NAME)
        except Exception as error:
            raise ClusterError(
                f"there is no Dask scheduler to be reached at {_kernel.quote(address)}"
                f" ({summary(error.__cause__ or error)});"
                " start one with `dask scheduler`, or correct the profile's `address`"
            ) from None
        self.client = client
        self._loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop
        # The threads of each worker, as they were no earlier than `looked_at`.
        self.workers: dict[str, int] = {}
        self.looked_at = 0.0
        self.is_down = False
        self._opened: set[str] = set()
        self._relayed: set[str] = set()
        self._spare: defaultdict[str, list[Wire | Comm]] = defaultdict(list)
        self._watch: Future[None] | None = None

    def watch(self, on_look: Callable[[], None]) -> None:
        """Keeps `workers` up to date, and calls `on_look` in Dask's thread each time."""

        async def look() -> None:
            try:
                while self.client.status == "running" and not self.is_down:
                    began = time.monotonic()
                    self.workers = await asyncio.wait_for(self.client.scheduler.ncores(), self.patience)
                    self.looked_at = began
                    on_look()
                    await asyncio.sleep(LOOK)
            except OSError:
                pass
            finally:
                self.is_down = True

        self._watch = asyncio.run_coroutine_threadsafe(look(), self._loop)

    def wait(self, work: Coroutine[Any, Any, Answer], gives_up: Callable[[], bool]) -> Answer:
        """Has Dask's thread do the work. Raises `Lost` if it is given up."""
        if self.client.status != "running":
            work.close()
            raise Lost("the connection to the cluster's scheduler is closed")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        while True:
            with suppress(TimeoutError):
                future.exception(LOOK)
            if future.done():
                return future.result()
            if gives_up() or self.client.status != "running":
                future.cancel()
                raise Lost("it does not answer")

    def ask(self, worker: str, name: str, *arguments: object, gives_up: Callable[[], bool] = bool) -> Any:
        """Calls a method of the run's agent on a worker."""
        began = time.monotonic()

        def is_gone() -> bool:
            return self.is_down or (self.looked_at > began and worker not in self.workers) or gives_up()

        def send(name: str, *arguments: object) -> Any:
            try:
                reply = self._exchange(worker, pickle.dumps((self._run, name, arguments)), is_gone)
            except OSError:
                raise Lost(f"its worker, {worker}, was lost") from None
            self._opened.add(worker)
            answer, error = pickle.loads(reply)
            if error is not None:
                raise error
            return answer

        with suppress(UnknownRun):
            return send(name, *arguments)
        send("open", self.setup)
        return send(name, *arguments)

    def tell(self, worker: str, name: str, *arguments: object) -> threading.Thread:
        """Like `ask`, but in a thread of its own, and a worker that is lost does not matter."""
        give_up_at = time.monotonic() + _CONNECT

        def send() -> None:
            with suppress(OSError):
                self.ask(worker, name, *arguments, gives_up=lambda: time.monotonic() > give_up_at)

        thread = threading.Thread(target=send, daemon=True)
        thread.start()
        return thread

    async def _connect(self, worker: str) -> Comm:
        comm: Comm = await connect(worker, timeout=min(_CONNECT / 2, self.patience), **self.client.connection_args)
        return comm

    async def _open(self, worker: str) -> Wire | Comm | None:
        try:
            comm = await self._connect(worker)
        except OSError:
            # Often only the scheduler can be reached from outside a cluster.
            self._relayed.add(worker)
            return None
        if not Wire.suits(worker):
            return comm
        await comm.write({"op": TAKE_OVER, "reply": False})
        return Wire(comm)

    def _exchange(self, worker: str, request: bytes, gives_up: Callable[[], bool]) -> bytes | bytearray:
        """Nothing here sends a request twice."""
        try:
            route, is_new = self._spare[worker].pop(), False
        except IndexError:
            opened = None if worker in self._relayed else self.wait(self._open(worker), gives_up)
            if opened is None:
                return bytes(
                    self.wait(
                        self.client.scheduler.proxy(msg={"op": NAME, "request": request}, worker=worker), gives_up
                    )
                )
            route, is_new = opened, True
        reply: bytes | bytearray
        try:
            if isinstance(route, Wire):
                if is_new:
                    # The worker says when Dask no longer reads the connection.
                    route.receive(gives_up)
                route.send(request, gives_up)
                reply = route.receive(gives_up)
            else:
                reply = self.wait(send_recv(route, op=NAME, request=request), gives_up)
        except BaseException:
            self._drop(route)
            raise
        self._spare[worker].append(route)
        return reply

    def _drop(self, route: Wire | Comm) -> None:
        with suppress(RuntimeError):
            route.close() if isinstance(route, Wire) else self._loop.call_soon_threadsafe(route.abort)

    def end_run(self) -> None:
        """Has the workers forget the run. The client stays, and with it the held values."""
        for thread in [self.tell(worker, "close") for worker in self._opened & self.workers.keys()]:
            thread.join()
        self.is_down = True
        for routes in list(self._spare.values()):
            while routes:
                self._drop(routes.pop())

    def close(self) -> None:
        with suppress(RuntimeError):
            if self._watch is not None:
                self._watch.cancel()
        with suppress(OSError, RuntimeError):
            self.client.close(timeout=_CONNECT)
