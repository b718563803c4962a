"""A graph under one profile and one selection."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _kernel
from .clock import microseconds
from .cluster import placement
from .errors import UsageError
from .profile import Profile, compiled
from .results import Event, RunResult

if TYPE_CHECKING:
    from .execution.handle import RunHandle
    from .graph import Graph, Structure
    from .records.explain import Explanation
    from .scheduler import Scheduler

_EVERY_ATTEMPT = 2**32 - 1


@dataclass(frozen=True, slots=True)
class PlannedNode:
    """`reason` says why a node is not funded. `estimate` is in seconds, and 0 if none is known."""

    id: str
    funded: bool
    reason: str | None
    cost: float
    estimate: float


class Plan:
    """What will run and what is paid for, known before anything runs. `Graph.plan` makes one."""

    __slots__ = ("_graph", "_plan", "_profile", "_request", "_retries")

    def __init__(
        self,
        graph: Graph,
        profile: Profile | None,
        select: list[str] | None,
        exclude: list[str],
        arguments: list[str],
        timings: Mapping[str, float],
    ) -> None:
        """An empty `select` is the default selection, and `None` is no node at all."""
        self._graph, self._profile = graph, profile or Profile()
        # The attempts and the delay that `revised` has put in place of the nodes' own.
        self._retries: tuple[int | None, int | None] = (None, None)
        self._request = select, exclude, arguments, dict(timings)
        known = known_timings(graph, timings)
        self._plan = _kernel.Plan(graph._graph, compiled(profile), select, exclude, arguments, known)

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def profile(self) -> Profile:
        return self._profile

    @property
    def workers(self) -> int:
        return self._plan.workers

    @property
    def cost(self) -> float:
        """What the funded nodes' first attempts spend."""
        return self._plan.reserved

    @property
    def findings(self) -> list[_kernel.Finding]:
        """Warnings about the profile."""
        return self._plan.warnings()

    @property
    def nodes(self) -> list[PlannedNode]:
        """The selected nodes in priority order: longest estimated path first, then graph order."""
        return [PlannedNode(**row) for row in self._rows()]

    def _rows(self) -> list[dict[str, Any]]:
        plan = self._plan
        ranking = plan.ranking()
        return [
            {
                "id": id,
                "funded": reason is None,
                "reason": reason,
                "cost": plan.cost(node),
                "estimate": plan.estimate(node),
            }
            for id, node, reason in zip(plan.ids(), ranking, map(plan.why_unfunded, ranking), strict=True)
        ]

    @property
    def barriers(self) -> list[str]:
        """The selected nodes that only gather others, and have no work, estimate or cost of their own."""
        return self._plan.barriers()

    @property
    def critical_path(self) -> list[str]:
        """The chain of funded nodes that takes longest, however many workers there are."""
        return self._plan.critical_path()

    def fingerprint(self) -> str:
        """The hash of the graph's fingerprint, the profile's decisions and the selection, in hex."""
        return self._plan.fingerprint()

    def to_dict(self) -> dict[str, Any]:
        """The plan as `plan --format json` gives it. `expected` is in seconds, and `None` without estimates.

        If the graph declares files, each node also has `cache`, as in `forecast`. For a cluster, it has `runs_on`.
        """
        rows, expected = self._rows(), self._expected()
        for row, node in zip(rows, self._plan.ranking() if expected else (), strict=False):
            row["cache"] = expected[node]
        for row, node in zip(rows, self._plan.ranking() if self._profile.address else (), strict=False):
            row["runs_on"] = "worker" if placement.is_remote(self._graph._nodes.definition(node)) else "coordinator"
        return {
            "graph": self._graph.fingerprint(),
            "plan": self.fingerprint(),
            "profile": self._profile.name,
            "workers": self.workers,
            "budget": self._profile.budget,
            "gates": self._profile.gates,
            "cost": self.cost,
            "expected": self._simulate_hits(expected).makespan if self._plan.has_estimates else None,
            "critical_path": self.critical_path,
            "nodes": rows,
        }

    def _expected(self) -> list[str]:
        """By node. Empty if nothing can be cached."""
        if not (self._graph._nodes.any_has("inputs") or self._graph._nodes.any_has("cache")):
            return []
        from .records.explain import forecast

        return forecast(self)[1]

    def _simulate_hits(self, expected: list[str]) -> RunResult:
        hits = [node for node, outlook in enumerate(expected) if outlook == "cached"]
        return RunResult(self, self._plan.simulate_hits(hits))

    def forecast(self) -> dict[str, str]:
        """By id, what a run would find now: `cached`, `run`, `skipped`, or `maybe` if a parent has to run first.

        It reads the inputs and the cache, and writes nothing.
        """
        expected = self._expected()
        return {
            id: expected[node] if expected else "run"
            for id, node in zip(self._plan.ids(), self._plan.ranking(), strict=True)
        }

    def explain(self, id: str) -> Explanation:
        """Why a node ran last time, and why it would run now. It writes nothing."""
        from .records.explain import explain

        return explain(self, id)

    def without_edges(self, edges: Iterable[tuple[str, str]]) -> Plan:
        """What if these edges, each `(dependency, dependent)`, were not there? The same nodes stay selected.

        The answer can be simulated, but never run: its nodes would start without what they need.
        """
        graph, pairs = self._graph, []
        for dependency, dependent in edges:
            first, second = graph._nodes.find(dependency), graph._nodes.find(dependent)
            if first is None or second is None or not graph._nodes.has_edge(first, second):
                raise UsageError(f"there is no edge from {_kernel.quote(dependency)} to {_kernel.quote(dependent)}")
            pairs.append((first, second))
        plan = copy.copy(self)
        plan._plan, thinned = self._plan.without_edges(pairs)
        plan._graph = graph._of(thinned, graph._origin)
        return plan

    def revised(
        self,
        profile: Profile | None = None,
        *,
        timings: Mapping[str, float] | None = None,
        attempts: int | None = None,
        retry_delay: float | str | None = None,
    ) -> Plan:
        """What if the same nodes had another profile, these durations, or these retries in place of their own?

        The answer can be simulated, but never run.
        """
        if attempts is not None and not 1 <= attempts <= _EVERY_ATTEMPT:
            raise UsageError(f"attempts count from 1, and can't be {attempts}")
        plan = copy.copy(self)
        plan._profile = profile or self._profile
        delay = self._retries[1] if retry_delay is None else microseconds(retry_delay, "the retry delay")
        plan._retries = (attempts or self._retries[0], delay)
        plan._plan = self._plan.revised(
            plan._profile._compiled(), known_timings(self._graph, timings or {}), *plan._retries
        )
        return plan

    def simulate(
        self,
        *,
        fail: str | Iterable[str] | Mapping[str, int | None] = (),
        choose: Mapping[str, str] | None = None,
        durations: Mapping[str, float | Sequence[float]] | None = None,
        fail_fast: bool = False,
        deadline: float | str | None = None,
        execute: bool = False,
    ) -> RunResult:
        """Runs the plan on a virtual clock, on which each attempt takes its `estimate`.

        `fail` holds selectors whose every attempt fails, or maps them to how many first attempts do. `choose` gives
        a branch's choice; otherwise it takes the first in sorted order. `durations` gives the seconds of a node's
        attempts, and leaves priorities as planned. With `execute`, `call` nodes that are no `effect` really run.
        """
        times = fail if isinstance(fail, Mapping) else dict.fromkeys([fail] if isinstance(fail, str) else fail)
        failures = self._by_node({selector: _attempts(selector, count) for selector, count in times.items()})
        choices = self._by_node(choose or {})
        for node, choice in choices.items():
            self._check_choice(node, choice)
        lengths = {
            node: [microseconds(each, "a duration") for each in (given if isinstance(given, Sequence) else [given])]
            for node, given in self._by_node(durations or {}).items()
        }
        limit = None if deadline is None else microseconds(deadline, "the deadline")

        def simulate(call: Callable[[int], tuple[str, str | None] | None] | None) -> _kernel.Scheduler:
            return self._plan.simulate(fail_fast, limit, failures, choices, lengths, call)

        if not execute:
            return RunResult(self, simulate(None))
        from .execution.modelled import simulate_with_calls

        return simulate_with_calls(self, simulate, choices)

    def _by_node(self, by_selector: Mapping[str, Any]) -> dict[int, Any]:
        by_node = {}
        for selector, value in by_selector.items():
            selected = [node for node in self._graph._nodes.matching([selector]) if self._plan.is_selected(node)]
            if not selected:
                raise UsageError(f"{_kernel.quote(selector)} is not part of this plan; select it too")
            by_node.update(dict.fromkeys(selected, value))
        return by_node

    def _check_choice(self, node: int, choice: str) -> None:
        choices, name = self._graph._nodes.texts(node, "choices"), _kernel.quote(self._graph._nodes.id(node))
        if choice not in choices:
            hint = _kernel.did_you_mean(choice, choices)
            raise UsageError(f"{_kernel.quote(choice)} is not a choice of {name}: {hint}")

    def run(
        self,
        *,
        fail_fast: bool = False,
        deadline: float | str | None = None,
        on_event: Callable[[Event], object] | None = None,
        force: bool = False,
        record: bool = True,
    ) -> RunResult:
        """Runs the plan, and returns once every node has ended. A failure is in the result, not an exception.

        `on_event` is called in this thread with each event, in order. On Ctrl-C, TERM or HUP, every process is
        stopped, and `Interrupted` is raised. With `force`, the nodes that were asked for run even if the cache has
        them. Without `record`, the run leaves no record in the root.
        """
        from .execution.listener import Callback, Listener
        from .execution.run import run

        listener = Callback(on_event) if on_event else Listener()
        return run(self, listener, fail_fast=fail_fast, deadline=deadline, force=force, record=record)

    def start(
        self,
        *,
        fail_fast: bool = False,
        deadline: float | str | None = None,
        on_event: Callable[[Event], object] | None = None,
        force: bool = False,
        record: bool = True,
    ) -> RunHandle:
        """Like `run`, but returns at once. The run has a thread of its own, in which `on_event` is called."""
        from .execution.handle import RunHandle

        return RunHandle(self, on_event, fail_fast=fail_fast, deadline=deadline, force=force, record=record)

    def scheduler(
        self, *, fail_fast: bool = False, deadline: float | str | None = None, lookups: bool = False
    ) -> Scheduler:
        """The state machine that `run` drives, for a tool that carries out the attempts itself.

        With `lookups`, it asks the tool's own cache about each cached node, before that needs a worker or funds.
        """
        from .scheduler import Scheduler

        return Scheduler(self, fail_fast=fail_fast, deadline=deadline, lookups=lookups)

    def __len__(self) -> int:
        return len(self._plan)

    def __repr__(self) -> str:
        return f"<Plan of {len(self)} nodes on {self.workers} workers, profile {self._profile.name!r}>"


def known_timings(graph: Structure, timings: Mapping[str, float]) -> list[tuple[int, int]]:
    """Timings may come from an older graph, so ids that are gone are passed over."""
    found = ((graph._nodes.find(id), seconds) for id, seconds in timings.items())
    return [(node, microseconds(seconds, "a timing")) for node, seconds in found if node is not None]


def _attempts(selector: str, count: int | None) -> int:
    if count is not None and count < 0:
        raise UsageError(f"{_kernel.quote(selector)} can't fail {count} times")
    return _EVERY_ATTEMPT if count is None else min(count, _EVERY_ATTEMPT)
