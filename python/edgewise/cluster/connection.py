"""The coordinator's Dask client, and what it knows of the workers.

The client is asynchronous, on an event loop of its own. So any wait for the cluster can be given up.
"""

from __future__ import annotations

import asyncio
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextlib import suppress
from typing import Any, TypeVar

import dask.config
from dask.utils import parse_timedelta
from distributed import Client

from .. import _kernel
from ..errors import ClusterError
from ..execution.attempt import AttemptFailed, Failure
from ..execution.functions import summary
from . import worker_plugin
from .messages import Setup, UnknownRun

Answer = TypeVar("Answer")

# Seconds between two looks at the workers, and at whether to go on waiting.
POLL = 0.25
# Seconds. A scheduler or a worker that is there answers well within this.
PROMPT = 5.0


class Lost(AttemptFailed):
    """A worker does not answer. Whether it got the request is not known, so none is sent again."""

    def __init__(self, worker: str) -> None:
        super().__init__(f"its worker, {worker}, was lost", Failure.CLUSTER)


def _never() -> bool:
    return False


class Connection:
    """Raises `ClusterError` if there is no scheduler at the address."""

    def __init__(self, address: str, setup: Setup) -> None:
        self.address = address
        self.timeout = float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
        # The threads of each worker, as they were no earlier than `looked_at`.
        self.threads: dict[str, int] = {}
        self.looked_at = 0.0
        # For each worker that has been checked, why it can't run Edgewise, or `None` if it can.
        self.problems: dict[str, str | None] = {}
        self.notices: deque[str] = deque()
        self.is_down = False
        self._setup = setup
        self._run_id = uuid.uuid4().hex
        self._used_workers: set[str] = set()
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run_loop, name="edgewise-dask", daemon=True).start()
        try:
            self.client: Any = self.wait(self._connect())
        except Exception as error:
            self.call_soon(self._loop.stop)
            raise ClusterError(
                f"there is no Dask scheduler to be reached at {_kernel.quote(address)}"
                f" ({summary(error.__cause__ or error)});"
                " start one with `dask scheduler`, or correct the profile's `address`"
            ) from None

    def _run_loop(self) -> None:
        # The runner cancels what is left, and closes the loop.
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()

    async def _connect(self) -> Any:
        return await Client(
            self.address,
            asynchronous=True,
            timeout=min(PROMPT, self.timeout),
            set_as_default=False,
            name="edgewise",
            # Each attempt under way holds a connection, and must not keep a request to stop from getting one.
            connection_limit=1 << 16,
        )

    def call_soon(self, function: Callable[..., object], *arguments: object) -> None:
        """On the client's loop. An attempt that was abandoned may outlast that."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(function, *arguments)

    def _submit(self, work: Coroutine[Any, Any, Answer]) -> futures.Future[Answer]:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop)
        except RuntimeError:
            work.close()
            raise ClusterError("the connection to the cluster is closed") from None

    def wait(self, work: Coroutine[Any, Any, Answer], gives_up: Callable[[], bool] = _never) -> Answer:
        """Runs a coroutine on the client's loop. Raises `TimeoutError` once `gives_up` says so."""
        future = self._submit(work)
        while not futures.wait([future], POLL).done:
            if gives_up():
                future.cancel()
                raise TimeoutError("the cluster does not answer")
        return future.result()

    def is_closed(self) -> bool:
        return bool(self.client.status != "running")

    def fit_workers(self) -> list[str]:
        return sorted(worker for worker in self.threads if self.problems.get(worker, "unchecked") is None)

    def watch(self, on_look: Callable[[], None]) -> None:
        """Keeps `threads` and `problems` up to date, and calls `on_look` on the client's loop each time."""
        self._watching = self._submit(self._watch(on_look))

    async def _watch(self, on_look: Callable[[], None]) -> None:
        # This waits for every worker, even for one that hangs. Each worker's check tells whether it got there.
        installing = asyncio.create_task(self._install_plugin())
        try:
            while not self.is_down and not self.is_closed():
                began = time.monotonic()
                self.threads = await asyncio.wait_for(self.client.nthreads(), self.timeout)
                self.looked_at = began
                for worker in self._checks.keys() - self.threads.keys():
                    self._checks.pop(worker).cancel()
                    self.problems.pop(worker, None)
                for worker in self.threads.keys() - self._checks.keys():
                    self._checks[worker] = asyncio.create_task(self._check(worker))
                on_look()
                await asyncio.sleep(POLL)
        except OSError:
            pass
        finally:
            self.is_down = True
            installing.cancel()

    async def _install_plugin(self) -> None:
        with suppress(Exception):
            await self.client.register_plugin(worker_plugin.Installer())

    async def _check(self, worker: str) -> None:
        give_up_at = time.monotonic() + self.timeout
        problem = None
        try:
            while not (await self.client.run(worker_plugin.IS_READY, workers=[worker]))[worker]:
                if time.monotonic() > give_up_at:
                    raise ImportError("Edgewise was not there when the worker started")
                await asyncio.sleep(0.05)
        except OSError:
            # It is going away. If it stays, it is checked again.
            del self._checks[worker]
            return
        except Exception as error:
            problem = summary(error)
            self.notices.append(f"passed over the worker {worker}, which can't run Edgewise ({problem})")
        self.problems[worker] = problem

    def wait_for_workers(self, notice: Callable[[str], None]) -> list[str]:
        """Returns the fit workers, once there is one and the others have had the time to be checked."""
        began = time.monotonic()
        first_fit_at = None
        has_told = False
        while True:
            threads = self.threads
            problems = self.problems.copy()
            are_all_checked = threads.keys() <= problems.keys()
            if fit := self.fit_workers():
                first_fit_at = first_fit_at or time.monotonic()
                if are_all_checked or time.monotonic() - first_fit_at > PROMPT:
                    return fit
            elif threads and are_all_checked:
                worker = min(threads)
                hint = "give every worker this machine's versions of Python and Edgewise, and restart it"
                raise ClusterError(f"the worker {worker} can't run Edgewise ({problems[worker]}); {hint}")
            elif self.is_down:
                raise ClusterError(f"the Dask scheduler at {_kernel.quote(self.address)} does not answer")
            elif time.monotonic() - began > self.timeout:
                hint = f"start one with `dask worker {self.address}`"
                raise ClusterError(f"the cluster has had no worker for {self.timeout:g} s; {hint}")
            elif self.looked_at and not self.threads and not has_told:
                notice(f"waiting for a worker to join the cluster at {self.address}")
                has_told = True
            time.sleep(0.002)

    async def _request(self, worker: str, method: str, *arguments: object) -> Any:
        request = pickle.dumps((self._run_id, method, arguments))
        try:
            replies = await self.client.run(worker_plugin.edgewise_request, request, workers=[worker])
        except Exception:
            # The worker's own errors come back in the reply.
            raise Lost(worker) from None
        answer, error = pickle.loads(replies[worker])
        if error is not None:
            raise error
        return answer

    async def _ask(self, worker: str, method: str, *arguments: object) -> Any:
        if worker in self._used_workers:
            # A worker forgets a run that has long been silent.
            with suppress(UnknownRun):
                return await self._request(worker, method, *arguments)
        await self._request(worker, "open", self._setup)
        self._used_workers.add(worker)
        return await self._request(worker, method, *arguments)

    def ask(self, worker: str, method: str, *arguments: object, gives_up: Callable[[], bool] = _never) -> Any:
        """Calls a method of the run's agent on a worker."""
        began = time.monotonic()

        def is_gone() -> bool:
            return self.is_down or (self.looked_at > began and worker not in self.threads) or gives_up()

        if self.is_down:
            raise Lost(worker)
        try:
            return self.wait(self._ask(worker, method, *arguments), is_gone)
        except (TimeoutError, UnknownRun):
            raise Lost(worker) from None

    async def _request_quietly(self, worker: str, method: str, *arguments: object) -> None:
        with suppress(AttemptFailed, OSError, UnknownRun):
            await asyncio.wait_for(self._request(worker, method, *arguments), self.timeout)

    def tell(self, worker: str, method: str, *arguments: object) -> None:
        """Like `ask`, but returns at once, and a worker that is lost does not matter."""
        if not self.is_down:
            self._submit(self._request_quietly(worker, method, *arguments))

    def end_run(self) -> None:
        """Has the workers forget the run. The client stays, and with it the values that the cluster holds."""
        workers = set() if self.is_down else self._used_workers & self.threads.keys()
        futures.wait([self._submit(self._request_quietly(worker, "close")) for worker in workers], PROMPT)
        self.is_down = True

    def close(self) -> None:
        async def close_client() -> None:
            await asyncio.wait_for(self.client.close(), PROMPT)

        self.is_down = True
        with suppress(OSError):
            self.wait(close_client())
        self.call_soon(self._loop.stop)
