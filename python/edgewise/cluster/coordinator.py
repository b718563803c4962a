"""A run's use of a cluster, and the course of each attempt there."""

from __future__ import annotations

import dataclasses
import pickle
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import cloudpickle

from .. import _kernel
from ..errors import ClusterError, RecordError
from ..execution import caching
from ..execution.attempt import Attempt, AttemptFailed
from ..execution.functions import importing_from, summary
from ..plan import Plan
from ..results import Deferred
from . import code, hosts, placement
from .files import Files
from .link import Link, Lost, entry_points, unfit
from .messages import Held, Job, Outcome, Setup, UnknownSlot
from .runner import this_process
from .slots import Slot, Slots

if TYPE_CHECKING:
    from ..execution.attempts import Attempts, Definition

# Seconds past the grace period after which a worker that does not confirm a stop is given up.
_CONFIRM = 5.0


class _Tenancy:
    """Keeps the client, and so the held values, for as long as a result refers to one of them."""

    def __init__(self, link: Link, root: str) -> None:
        self._link, self._root = link, root
        # The collector may run in Dask's own thread, which can't wait for itself.
        closing = weakref.finalize(self, lambda: threading.Thread(target=link.close, daemon=True).start())
        closing.atexit = False

    def fetch(self, held: Held, id: str) -> object:
        link, name = self._link, _kernel.quote(id)
        try:
            with importing_from(self._root):
                reply = link.wait(link.client.scheduler.gather(keys=[held.key]), bool)
        except Exception as error:
            raise ClusterError(f"the value of {name} can't be fetched from the cluster: {summary(error)}") from None
        if reply["status"] != "OK":
            raise ClusterError(f"the value of {name} was lost with its worker")
        return reply["data"][held.key]


class Cluster:
    """Raises `ClusterError` if it can't be used. `plan` is the one to run: the cluster may set its workers."""

    def __init__(self, plan: Plan, notice: Callable[[str], None]) -> None:
        self.plan, self._address = plan, plan.profile.address or ""
        self._nodes, self._root = plan.graph._nodes, plan.graph._origin.root
        self._link = link = Link(self._address)
        self._slots = Slots(link)
        self._tenancy: _Tenancy | None = None
        self._held: dict[int, Held] = {}
        # The worker that each node's latest attempt has, and each worker's answers about itself.
        self._placed: dict[int, str] = {}
        self._answers: dict[str, dict[hosts.Question, hosts.Parts]] = {}
        self._local_turns: threading.Semaphore | None = None
        self._pickled = cache(self._pickle_function)
        self._lock = threading.Lock()
        try:
            link.watch(self._slots.tidy)
            link.setup = self._setup()
            self._sample = self._greet(notice)
        except BaseException:
            link.close()
            raise
        if plan.profile.workers is None:
            profile = dataclasses.replace(plan.profile, workers=max(sum(link.workers.values()), 1))
            self.plan = Plan(plan.graph, profile, *plan._request)
            self._local_turns = threading.Semaphore(_kernel.cpu_count())

    def _setup(self) -> Setup:
        plan, nodes, functions = self.plan, self._nodes, self.plan.graph._origin.functions
        names = {nodes.definition(node)["call"] for node in nodes.having("call") if plan._plan.is_selected(node)}
        wrapped = [each.func for each in map(functions.get, names) if isinstance(each, partial)]
        modules = {name.partition(":")[0] for name in names} | {
            getattr(each, "__module__", None) or "builtins" for each in wrapped
        }
        profile = {**plan.profile._compiled().row(), "backend": "local", "address": None}
        sources = code.gather(self._root, sorted(modules))
        return Setup(
            plan.graph._graph.document(), profile, plan._request[:3], sources, self._link.client.id, this_process()
        )

    def _greet(self, notice: Callable[[str], None]) -> str:
        """A worker that is fit to answer for all of them."""
        link, began, has_told = self._link, time.monotonic(), False
        while not link.workers:
            if link.is_down:
                raise ClusterError(f"the Dask scheduler at {_kernel.quote(self._address)} does not answer")
            if time.monotonic() - began > link.patience:
                hint = f"start one with `dask worker {self._address}`"
                raise ClusterError(f"the cluster has had no worker for {link.patience:g} s; {hint}")
            if link.looked_at and not link.workers and not has_told:
                notice(f"waiting for a worker to join the cluster at {self._address}")
                has_told = True
            time.sleep(0.002)
        worker = min(link.workers)
        try:
            link.client.run(entry_points()[0], workers=[worker], callback_timeout=link.patience)
        except Exception as error:
            raise ClusterError(f"the worker {worker} {unfit(error)}") from None
        return worker

    def asker(self) -> hosts.Ask:
        """The collector can't see into the cache, so a strong reference from there would keep held values for ever."""
        cluster = weakref.proxy(self)
        return lambda node, question: cluster._describe(node, question)

    def _describe(self, node: int, question: hosts.Question) -> hosts.Parts | None:
        """A lookup comes before placement, so one worker stands for all."""
        if hosts.is_for_this_machine(self._nodes, node, question):
            return None
        if node not in self._placed and self._sample not in self._link.workers:
            self._sample = self._greet(lambda _: None)
        worker = self._placed.get(node, self._sample)
        known = self._answers.setdefault(worker, {})
        if question not in known:
            known[question] = self._link.ask(worker, "describe", question)
        return known[question]

    def attach(self, local: Attempts) -> Callable[[Attempt], None]:
        """Returns what carries out attempts. `local` has the run's cache, folder and values."""
        self._local, self._files = local, Files(local)
        return self._run_attempt

    def close(self) -> None:
        self._slots.close()
        self._link.end_run()
        if answers := self._answers.get(self._sample):
            hosts.remember(self._root, self._address, answers)
        if self._tenancy is None:
            self._link.close()
        self._tenancy = None

    def _run_attempt(self, attempt: Attempt) -> None:
        definition = self._nodes.definition(attempt.node)
        if not placement.is_remote(definition):
            return self._run_here(attempt)
        try:
            job = Job((attempt.node, attempt.number), self._values_for(attempt.node), None)
            if "call" in definition and not self._local._is_cached(attempt.node):
                job.function = self._pickled(definition["call"])
            held = (value for value in job.values.values() if isinstance(value, Held))
            largest = max(held, key=lambda value: value.size, default=None)
            near = largest.worker if largest else None
            while not self._try_slot(self._slots.take(attempt, near), attempt, job, definition):
                pass
        except (AttemptFailed, OSError, RecordError) as failure:
            self._local._fail(attempt, failure)

    def _run_here(self, attempt: Attempt) -> None:
        """A cluster may have far more threads than this machine has."""
        if self._local_turns is None:
            return self._local.run_attempt(attempt)
        while not self._local_turns.acquire(timeout=0.05):
            if attempt.is_stopped:
                return None
        try:
            return self._local.run_attempt(attempt)
        finally:
            self._local_turns.release()

    def _values_for(self, node: int) -> dict[int, object]:
        local, values = self._local, dict[int, object]()
        for other in _kernel.referred(self._nodes, node):
            if other in self._held and local._state_of(other) == "succeeded":
                values[other] = self._held[other]
            elif (value := local._run_data.value(other, local._state_of(other))) is not None:
                values[other] = pickle.dumps(value)
        return values

    def _pickle_function(self, name: str) -> bytes | None:
        """Nothing for one that the worker imports by name."""
        function = self.plan.graph._origin.functions.get(name)
        try:
            return None if function is None else bytes(cloudpickle.dumps(function))
        except Exception as error:
            raise AttemptFailed(f"its function can't be sent to a worker: {summary(error)}") from None

    def _try_slot(self, slot: Slot, attempt: Attempt, job: Job, definition: Definition) -> bool:
        """Says whether the slot was still there. If not, nothing has started."""
        is_lost = False
        try:
            self._run_in(slot, attempt, job, definition)
        except UnknownSlot:
            is_lost = True
        except Lost:
            is_lost = True
            raise
        finally:
            self._slots.give_back(slot, is_lost=is_lost)
        return not is_lost

    def _run_in(self, slot: Slot, attempt: Attempt, job: Job, definition: Definition) -> None:
        local, node, worker = self._local, attempt.node, slot.worker
        is_cached, give_up_at = local._is_cached(node), float("inf")
        is_process = placement.needs_process(definition, is_cached, self.plan.profile.isolation)

        def stop(grace: float) -> None:
            nonlocal give_up_at
            # A function in a thread keeps its locks until it returns.
            give_up_at = min(give_up_at, time.monotonic() + grace + _CONFIRM) if is_process else give_up_at
            self._link.tell(worker, "stop", job.ticket, grace)

        ask = partial(self._link.ask, worker, gives_up=lambda: time.monotonic() > give_up_at)
        self._placed[node] = worker
        attempt.stop_with(stop)
        job.wants_json = is_followed = local._cache is not None and local._cache.begin(node)
        if placement.is_staged(definition, is_cached):
            job.files = self._files.send(attempt, ask)
        attempt.is_unstoppable = not is_process
        if attempt.is_stopped:
            raise AttemptFailed("it was stopped")
        outcome = self._follow(attempt, ask, slot, job)
        if is_process and not is_cached:
            # It may have installed something.
            self._answers.pop(worker, None)
        if outcome.files and not attempt.is_stopped:
            self._files.receive(attempt, outcome.files, ask)
        self._take_in(attempt, outcome)
        if local._cache is not None and is_followed and attempt.state == "succeeded" and not attempt.is_stopped:
            caching.hand_over(local._cache, attempt, local.secrets)

    def _follow(self, attempt: Attempt, ask: Callable[..., Any], slot: Slot, job: Job) -> Outcome:
        folder, log = self._local._folder, None
        try:
            printed, outcome = ask("start", slot.key, job)
            while True:
                if printed and log is None:
                    folder.make()
                    log = _kernel.Log(folder.log_path(*job.ticket), self._local.secrets)
                if printed and log is not None:
                    log.write(printed)
                if outcome is not None:
                    return pickle.loads(outcome)  # type: ignore[no-any-return]
                printed, outcome = ask("follow", job.ticket)
        except BaseException:
            self._link.tell(slot.worker, "stop", job.ticket, 0)
            raise
        finally:
            if log is not None and log.close():
                attempt.log_path = folder.log_path(*job.ticket)

    def _take_in(self, attempt: Attempt, outcome: Outcome) -> None:
        attempt.state, attempt.text, attempt.imported = outcome.state, outcome.text, outcome.imported
        attempt.value = outcome.value
        if attempt.is_abandoned:
            return
        self._held.pop(attempt.node, None)
        if isinstance(held := outcome.value, Held):
            with self._lock:
                tenancy = self._tenancy = self._tenancy or _Tenancy(self._link, self._root)
            self._held[attempt.node] = held
            attempt.value = Deferred(partial(tenancy.fetch, held, self._nodes.id(attempt.node)), held.is_shown)
        if outcome.error is not None:
            attempt.error, trace = RuntimeError(outcome.text), outcome.error[1]
            # An exception class may be unable to rebuild its own instances.
            with suppress(Exception):
                attempt.error = pickle.loads(outcome.error[0])
            if trace:
                attempt.error.add_note(f"On the worker {self._placed[attempt.node]}:\n{trace}")
