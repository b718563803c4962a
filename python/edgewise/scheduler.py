"""The scheduler for a tool with an executor of its own. It does no I/O, starts no thread and reads no clock."""

from __future__ import annotations

from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Literal

from . import _kernel
from .clock import microseconds
from .errors import SchedulerError, UsageError
from .results import SUCCESSES, Event, RunData, RunResult, State, events_from

if TYPE_CHECKING:
    from .plan import Plan

Outcome = State | Literal["succeeded", "cached", "failed", "skipped", "cancelled"]


@dataclass(frozen=True, slots=True)
class Start:
    """Begin this attempt, and report its end. `attempt` counts from 1, and `worker` from 0."""

    node: str
    attempt: int
    worker: int


@dataclass(frozen=True, slots=True)
class Cancel:
    """Stop this attempt or service if you can. It holds its worker, resources and locks until you report its end."""

    node: str
    attempt: int


@dataclass(frozen=True, slots=True)
class Lookup:
    """See whether a stored result can stand in. Report `cached`, or call `miss`."""

    node: str


@dataclass(frozen=True, slots=True)
class Teardown:
    """Run this node's teardown, and report its end. It takes no worker."""

    node: str


class Scheduler:
    """Says what to start and to cancel. `Plan.scheduler` makes one. Use it from one thread at a time.

    Times are seconds on any clock that never goes back, and the run starts at the first one given. A call that is
    refused raises `SchedulerError`, and changes nothing.
    """

    __slots__ = ("_branches", "_lookups", "_nodes", "_origin", "_plan", "_run_data", "_running", "_scheduler")

    def __init__(self, plan: Plan, *, fail_fast: bool, deadline: float | str | None, lookups: bool) -> None:
        if plan.internal.kernel.is_what_if:
            raise UsageError(
                "a plan that lacks edges can only be simulated: its nodes would start without what they need"
            )
        limit = None if deadline is None else microseconds(deadline, "the deadline")
        self._scheduler = _kernel.Scheduler(
            plan.internal.kernel, fail_fast=fail_fast, deadline=limit, lookups=lookups, keep="targets"
        )
        self._plan = plan
        self._nodes = plan.graph.internal.nodes
        self._run_data = RunData()
        self._branches = frozenset(self._nodes.having("choices"))
        self._origin: float | None = None
        self._running: dict[int, int] = {}
        self._lookups: set[int] = set()

    def poll(self, now: float) -> list[Start | Cancel | Lookup | Teardown]:
        """What to do now. Each action is given once. Report all that has ended first."""
        polled = self._scheduler.poll(self._elapsed(now))
        if self._origin is None:
            self._origin = now
        actions: list[Start | Cancel | Lookup | Teardown] = []
        for kind, node, attempt, worker in polled:
            if kind == "start":
                self._running[node] = attempt
                actions.append(Start(self._nodes.id(node), attempt, worker))
            elif kind == "cancel":
                actions.append(Cancel(self._nodes.id(node), self._running[node]))
            elif kind == "teardown":
                self._running[node] = self._scheduler.attempts(node)
                actions.append(Teardown(self._nodes.id(node)))
            else:
                self._lookups.add(node)
                actions.append(Lookup(self._nodes.id(node)))
        return actions

    def finish(
        self,
        action: Start | Cancel | Lookup | Teardown | str,
        state: Outcome,
        now: float,
        *,
        value: object = None,
        error: BaseException | str | None = None,
    ) -> None:
        """Reports how an attempt, a service, a teardown or a lookup ended, by its action or its node's id.

        A branch gives its choice as `value`. Whatever is reported of an attempt that was cancelled, it commits nothing.
        """
        node = self._awaited(action)
        text = None
        if state == "failed":
            text = _reason(error)
        elif error is not None and state != "cancelled":
            raise SchedulerError(f"an attempt with an `error` ends as failed or cancelled, not as {str(state)!r}")
        elif value is not None and node in self._branches:
            text = _choice(value)
        is_after_end = self._scheduler.is_up(node)
        if not self._is_moot(node):
            self._scheduler.finish(node, state, text, self._elapsed(now))
        self._running.pop(node, None)
        self._lookups.discard(node)
        if is_after_end:
            return
        if value is not None and state in SUCCESSES:
            self._run_data.values[node] = value
        elif self._run_data.values:
            self._run_data.values.pop(node, None)
        if isinstance(error, BaseException):
            self._run_data.errors[node] = error
        elif self._run_data.errors:
            self._run_data.errors.pop(node, None)

    def ready(self, action: Start | str, now: float) -> None:
        """Reports that a service is ready. Report the end of its process with `finish`, whenever that comes."""
        self._scheduler.ready(self._awaited(action), self._elapsed(now))

    def miss(self, action: Lookup | str, now: float) -> None:
        """Reports that a lookup found nothing, so that the node runs if it is funded."""
        node = self._awaited(action)
        if not self._is_moot(node):
            self._scheduler.miss(node, self._elapsed(now))
        self._lookups.discard(node)

    def interrupt(self) -> None:
        """Cancels all that is unfinished, at the next poll."""
        self._scheduler.interrupt()

    @property
    def done(self) -> bool:
        """Whether every selected node has ended, every service is gone and every teardown has run."""
        return self._scheduler.is_done

    @property
    def next_wake(self) -> float | None:
        """When to poll if nothing ends before: the time of the next time-out, retry or deadline."""
        wake = self._scheduler.next_wake()
        return None if wake is None or self._origin is None else self._origin + wake / 1e6

    def timeout(self, now: float) -> float | None:
        """The seconds from `now` to `next_wake`, as `wait` and `select` take them."""
        wake = self.next_wake
        return None if wake is None else max(wake - now, 0.0)

    def state(self, id: str) -> State | None:
        """`None` until the node has ended."""
        state = self._scheduler.state(self._number(id))
        return None if state is None else State(state)

    def value(self, id: str) -> object:
        """What was reported as a node's value, once its success counts."""
        node = self._number(id)
        return self._run_data.values.get(node) if self._scheduler.state(node) in SUCCESSES else None

    def events(self, first: int = 0) -> list[Event]:
        """What has happened so far, less the `first` events. It tells of nodes that end without an attempt, too."""
        if first < 0:
            raise SchedulerError(f"events are counted from 0, not from {first}")
        return events_from(self._scheduler, self._nodes, first)

    def result(self) -> RunResult:
        """What the run came to, once it is `done`."""
        if not self.done:
            raise SchedulerError(f"there is no result yet: {self._progress()}")
        return RunResult(self._plan, self._scheduler, self._run_data)

    def __repr__(self) -> str:
        return f"<Scheduler: {self._progress()}>"

    def _progress(self) -> str:
        ended = sum(self._scheduler.counts().values())
        return f"{ended} of {len(self._plan)} nodes have ended, and {len(self._running)} are running"

    def _elapsed(self, now: float) -> int:
        if not isfinite(now):
            raise SchedulerError(f"the time is a finite number of seconds, not {now!r}")
        elapsed = 0 if self._origin is None else round((now - self._origin) * 1e6)
        if elapsed < 0:
            raise SchedulerError(f"time can't go back: it is {now} s now, and the run started at {self._origin} s")
        return min(elapsed, 2**63)

    def _number(self, id: str) -> int:
        node = self._nodes.find(id)
        if node is None:
            raise SchedulerError(f"there is no node {_kernel.quote(id) if isinstance(id, str) else repr(id)}")
        return node

    def _awaited(self, action: Start | Cancel | Lookup | Teardown | str) -> int:
        """A report that comes twice must not pass for one about the node's next attempt."""
        if isinstance(action, Start | Cancel):
            node = self._number(action.node)
            if (current := self._running.get(node, action.attempt)) != action.attempt:
                name = _kernel.quote(action.node)
                raise SchedulerError(f"attempt {action.attempt} of {name} is not running: attempt {current} is")
        elif isinstance(action, Lookup):
            node = self._number(action.node)
            if node not in self._lookups:
                raise SchedulerError(f"the lookup of {_kernel.quote(action.node)} is not waiting for an answer")
        else:
            node = self._number(action.node if isinstance(action, Teardown) else action)
        if node not in self._running and node not in self._lookups and self._scheduler.awaits_lookup(node):
            raise SchedulerError(f"{_kernel.quote(self._nodes.id(node))} is not running: no poll has asked for it")
        return node

    def _is_moot(self, node: int) -> bool:
        """Whether a node was cancelled while it was being looked up, which its driver is not told."""
        return node in self._lookups and not self._scheduler.awaits_lookup(node)


def _reason(error: BaseException | str | None) -> str | None:
    if isinstance(error, BaseException):
        from .execution.functions import summary

        error = summary(error)
    return None if error is None else str(error).encode(errors="backslashreplace").decode()


def _choice(value: object) -> str:
    from .execution.attempt import AttemptFailed
    from .execution.references import as_text

    try:
        return as_text(value).encode(errors="backslashreplace").decode()
    except AttemptFailed:
        return f"<{type(value).__name__}>"
