"""A run's use of a cluster, and the runner that sends jobs there."""

from __future__ import annotations

import copy
import dataclasses
import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from functools import cached_property, partial
from typing import Any

import cloudpickle
from distributed import Variable

from .. import _kernel
from ..errors import ClusterError, RecordError
from ..execution.attempt import Attempt, AttemptFailed, AttemptResult, Failure
from ..execution.calls import call_of
from ..execution.folder import RunFolder
from ..execution.functions import importing_from, summary, unpack_error
from ..execution.keys import FunctionKeys
from ..execution.runner import Job, Prepare, Runner, mark_failed
from ..pickling.digests import Snapshot
from ..pickling.packed import Packed
from ..pickling.packing import globals_of, pack
from ..plan import Plan, with_profile
from ..results import Deferred
from ..values import secrets_of
from . import code, files, placement
from .connection import PROMPT, Connection, Lost
from .hosts import RemoteHosts
from .messages import AttemptId, PackedJob, Progress, Setup, this_process
from .slots import Slot, Slots
from .staging import RootFiles, Staging
from .values import SharedFuture, lost_value, unique_name

# How often one attempt may start for want of files.
_MOST_STARTS = 20


class Cluster:
    """Raises `ClusterError` if it can't be used. `plan` is the one to run: the cluster may set its workers."""

    def __init__(self, plan: Plan, notice: Callable[[str], None], *, stops_on_errors: bool = False) -> None:
        self.plan = plan
        setup = dataclasses.replace(_setup(plan), stops_on_errors=stops_on_errors)
        self.connection = connection = Connection(plan.profile.address or "", setup)
        self.slots = Slots(connection)
        self.hosts = RemoteHosts(plan.graph.internal.nodes, connection)
        self._notice = notice
        self._lease: _Lease | None = None
        self._lease_lock = threading.Lock()
        try:
            connection.watch(self.slots.tidy)
            workers = connection.wait_for_workers(notice)
            self.tell_notices()
        except BaseException:
            connection.close()
            raise
        # A cluster may have far more threads than this machine has.
        self.local_workers = plan.profile.workers or _kernel.cpu_count()
        if plan.profile.workers is None:
            threads = sum(connection.threads.get(worker, 0) for worker in workers)
            self.plan = with_profile(plan, dataclasses.replace(plan.profile, workers=max(threads, 1)))

    def tell_notices(self) -> None:
        """For the thread that started the run."""
        while self.connection.notices:
            self._notice(self.connection.notices.popleft())

    def runner(
        self,
        local: Runner,
        folder: RunFolder,
        cache: _kernel.Cache | None,
        state_of: Callable[[int], str | None],
        keys: FunctionKeys | None,
    ) -> Runner:
        return _ClusterRunner(self, local, folder, cache, state_of, keys)

    def lease(self) -> _Lease:
        with self._lease_lock:
            self._lease = self._lease or _Lease(self.connection, self.plan.graph.internal.origin.root)
            return self._lease

    def close(self) -> None:
        self.slots.close()
        self.connection.end_run()
        self.hosts.remember(self.plan.graph.internal.origin.root)
        if self._lease is None:
            self.connection.close()
        self._lease = None


def _setup(plan: Plan) -> Setup:
    nodes = plan.graph.internal.nodes
    origin = plan.graph.internal.origin
    modules = set()
    for node in filter(plan.internal.kernel.is_selected, nodes.having("call")):
        name = nodes.definition(node)["call"]
        modules.add(name.partition(":")[0])
        if isinstance(function := origin.functions.get(name), partial):
            modules.add(getattr(function.func, "__module__", None) or "builtins")
    sources = code.gather(origin.root, sorted(modules))
    profile = plan.profile
    return Setup(
        plan.graph.internal.kernel.document(), list(profile.pass_env), float(profile.grace), sources, this_process()
    )


class _Lease:
    """Keeps the client open after the run, for as long as a result refers to a value that the cluster holds."""

    def __init__(self, connection: Connection, root: str) -> None:
        self._connection = connection
        self._root = root
        # The garbage collector may run in the client's own thread, which can't wait for itself.
        closing = weakref.finalize(self, lambda: threading.Thread(target=connection.close, daemon=True).start())
        closing.atexit = False

    def fetch(self, future: Any, id: str) -> object:
        async def gather() -> object:
            return await self._connection.client.gather(future)

        try:
            with importing_from(self._root):
                return self._connection.wait(gather(), self._connection.is_closed)
        except CancelledError:
            raise ClusterError(lost_value(id)) from None
        except Exception as error:
            name = _kernel.quote(id)
            raise ClusterError(f"the value of {name} can't be fetched from the cluster: {summary(error)}") from None


class _HeldValue(Deferred):
    """Dask frees the value when this goes, and its future with it."""

    def __init__(self, lease: _Lease, future: Any, id: str, shared: SharedFuture, worker: str) -> None:
        super().__init__(partial(lease.fetch, future, id), shared.is_shown)
        self.future = future
        self.size = shared.size
        self.worker = worker


class _Reservation:
    """An attempt's slot, and the way to its worker."""

    def __init__(self, connection: Connection, slot: Slot, job: Job, attempt: Attempt) -> None:
        self.slot = slot
        self.id: AttemptId = (job.node, job.number)
        self.is_lost = False
        self._connection = connection
        self._attempt = attempt
        self._needs_process = job.needs_process
        self._give_up_at = float("inf")

    def stop(self, grace: float) -> None:
        # A function in a thread keeps its locks until it returns. A worker that does not confirm a kill is given up.
        if self._needs_process:
            self._give_up_at = min(self._give_up_at, time.monotonic() + grace + PROMPT)
        self._connection.tell(self.slot.worker, "stop", self.id, grace)

    def ask(self, method: str, *arguments: object) -> Any:
        try:
            return self._connection.ask(self.slot.worker, method, *arguments, gives_up=self._gives_up)
        except Lost:
            self.is_lost = True
            raise

    def ask_unless_stopped(self, method: str, *arguments: object) -> Any:
        self._attempt.raise_if_stopped()
        return self.ask(method, *arguments)

    def _gives_up(self) -> bool:
        return time.monotonic() > self._give_up_at


class _ClusterRunner:
    """Sends a job to a worker, or hands it to the `local` runner if it must stay here."""

    def __init__(
        self,
        cluster: Cluster,
        local: Runner,
        folder: RunFolder,
        cache: _kernel.Cache | None,
        state_of: Callable[[int], str | None],
        keys: FunctionKeys | None,
    ) -> None:
        self._keys = keys
        self._cluster = cluster
        self._connection = cluster.connection
        self._local = local
        self._folder = folder
        self._cache = cache
        self._nodes = cluster.plan.graph.internal.nodes
        self._root = cluster.plan.graph.internal.origin.root
        self._secrets = secrets_of(self._nodes)
        self._local_turns = threading.Semaphore(cluster.local_workers)
        self._pickled_functions: dict[str, bytes] = {}
        self._root_files = RootFiles(self._nodes, self._root, cache, state_of)

    def run(self, job: Job, attempt: Attempt, prepare: Prepare | None = None) -> AttemptResult:
        if job.unkeyed is not None or not placement.is_remote(job.definition):
            return self._run_here(job, attempt, prepare)
        job.needs_process = placement.needs_process(job.definition, job.is_cached, self._cluster.plan.profile.isolation)
        held = [value for value in job.values.values() if isinstance(value, _HeldValue)]
        preferred_worker = max(held, key=lambda value: value.size).worker if held else None
        slot = self._cluster.slots.take(attempt, preferred_worker)
        reservation = _Reservation(self._connection, slot, job, attempt)
        try:
            self._cluster.hosts.place(job.node, slot.worker)
            if prepare is not None:
                prepare(job)
            return self._run_there(job, attempt, reservation)
        finally:
            self._cluster.slots.give_back(slot, is_lost=reservation.is_lost)

    def _run_here(self, job: Job, attempt: Attempt, prepare: Prepare | None) -> AttemptResult:
        if "service" in job.definition:
            # It would keep its turn for as long as it is up.
            return self._local.run(job, attempt, prepare)
        while not self._local_turns.acquire(timeout=0.05):
            attempt.raise_if_stopped()
        try:
            return self._local.run(job, attempt, prepare)
        finally:
            self._local_turns.release()

    def _start_staged(self, job: Job, attempt: Attempt, reservation: _Reservation) -> AttemptResult:
        """An observed job starts again if it lacked files that the root has, since its result would be another."""
        staging = Staging(self._root_files, job)
        for _ in range(_MOST_STARTS):
            files.send(reservation.ask_unless_stopped, reservation.id, job, self._root_files.tree)
            result = self._start_and_follow(reservation, job)
            if self._cache is None or result.staged_reads is None or attempt.is_stopped:
                return result
            lacking = self._cache.take_staged_reads(job.node, result.staged_reads)
            if not lacking:
                return result
            name = _kernel.quote(lacking[0][0] or ".")
            if not staging.add(lacking):
                if result.state == "failed":
                    result.text = f"{result.text}; its worker lacked {name}, so add that to its `inputs`"
                return result
            if isinstance(result.value, SharedFuture):
                self._take_over(result.value, self._nodes.id(job.node), reservation.slot.worker)
            if result.log_path is not None:
                os.remove(result.log_path)
        raise AttemptFailed(f"it kept needing more files, such as {name}; add them to its `inputs`", Failure.STAGING)

    def _run_there(self, job: Job, attempt: Attempt, reservation: _Reservation) -> AttemptResult:
        worker = reservation.slot.worker
        attempt.stop_with(reservation.stop)
        attempt.is_unstoppable = not job.needs_process
        if placement.is_staged(job.definition, job.is_cached):
            result = self._start_staged(job, attempt, reservation)
        else:
            result = self._start_and_follow(reservation, job)
        if job.needs_process and not job.is_cached:
            # It may have installed something.
            self._cluster.hosts.forget(worker)
        try:
            if isinstance(result.value, SharedFuture):
                result.value = self._take_over(result.value, self._nodes.id(job.node), worker)
            if written := [*result.outputs, *result.reports]:
                scratch = self._folder.temporary_folder()
                files.receive(reservation.ask_unless_stopped, reservation.id, written, self._root, scratch)
        except (AttemptFailed, OSError, RecordError) as error:
            mark_failed(result, error, Failure.COLLECTION, self._secrets)
        return result

    def _start_and_follow(self, reservation: _Reservation, job: Job) -> AttemptResult:
        """Copies the log as it grows, so an attempt whose worker is lost still has most of it."""
        log_path = self._folder.log_path(*reservation.id)
        log = None
        result = AttemptResult("failed")
        with ExitStack() as stack:
            try:
                packed = self._pack(job, stack)
                progress: Progress = reservation.ask_unless_stopped("start", reservation.slot.key, packed)
                while True:
                    if progress.printed:
                        self._folder.make()
                        log = log or _kernel.Log(log_path, self._secrets)
                        log.write(progress.printed)
                    if progress.result is not None:
                        break
                    if progress.has_stopped:
                        self._debug(reservation)
                    progress = reservation.ask("follow", reservation.id)
                result = progress.result
                if progress.error is not None:
                    result.error = unpack_error(progress.error, result.text, f"On the worker {reservation.slot.worker}")
            except (AttemptFailed, OSError) as error:
                reservation.stop(0)
                mark_failed(result, error, Failure.CLUSTER, self._secrets)
        result.log_path = log_path if log is not None and log.close() else None
        return result

    def _debug(self, reservation: _Reservation) -> None:
        """To the user, this thread stands in for the function that has stopped."""
        from ..execution.debugging import converse
        from ..execution.remote_pdb import Console

        with closing(Console(self._folder)) as console:
            converse(partial(reservation.ask, "debug", reservation.id), console.write, console.ask)

    @cached_property
    def _keyed_by_value(self) -> set[int]:
        cached = filter(self._nodes.is_cached, self._nodes.having("call") + self._nodes.having("run"))
        return {other for node in cached for other in _kernel.referred(self._nodes, node)}

    def _pack(self, job: Job, stack: ExitStack) -> PackedJob:
        bare = copy.copy(job)
        bare.is_keyed_by_value = job.node in self._keyed_by_value
        values = dict(job.values)
        if job.is_cached and "call" in job.definition and self._keys is not None:
            needed = []
            for id, value in values.items():
                if value is not None and not isinstance(value, _HeldValue):
                    values[id] = packed = self._packed(value, job)
                    needed += globals_of(packed)
            bare.call = call_of(job, self._keys, needed)
        else:
            # The worker has none of the script's classes, which cloudpickle takes along.
            values = {id: value.load() if isinstance(value, Packed) else value for id, value in values.items()}
        values = {id: self._share(id, it, stack) if isinstance(it, _HeldValue) else it for id, it in values.items()}
        bare.function = None
        bare.values = {}
        return PackedJob(bare, self._pickled_function(job), cloudpickle.dumps(values) if values else b"")

    def _packed(self, value: object, job: Job) -> Packed:
        if isinstance(value, Packed):
            return value
        path = partial(self._folder.temporary_path, job.node, job.number, "argument")
        return Packed(pack(value, path, Snapshot(self._root)).read())

    def _pickled_function(self, job: Job) -> bytes | None:
        """Nothing for one that the worker imports by its name, or that is in the job's `call`."""
        if job.function is None or job.is_cached:
            return None
        name = job.definition["call"]
        if name not in self._pickled_functions:
            try:
                self._pickled_functions[name] = cloudpickle.dumps(job.function)
            except Exception as error:
                raise AttemptFailed(f"its function can't be sent to a worker: {summary(error)}") from None
        return self._pickled_functions[name]

    def _share(self, id: str, value: _HeldValue, stack: ExitStack) -> SharedFuture:
        variable = Variable(unique_name(), self._connection.client)
        stack.callback(self._connection.call_soon, variable.delete)

        async def share() -> None:
            if value.future.status != "finished":
                raise AttemptFailed(lost_value(id), Failure.CLUSTER)
            await variable.set(value.future)

        self._connection.wait(share(), self._connection.is_closed)
        return SharedFuture(variable.name)

    def _take_over(self, shared: SharedFuture, id: str, worker: str) -> _HeldValue:
        async def take() -> Any:
            variable = Variable(shared.variable, self._connection.client)
            future = await variable.get()
            variable.delete()
            return future

        future = self._connection.wait(take(), self._connection.is_closed)
        return _HeldValue(self._cluster.lease(), future, id, shared, worker)
