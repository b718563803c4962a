"""A graph under one profile and one selection."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from . import _kernel
from .clock import microseconds
from .cluster import placement
from .errors import UsageError
from .graph import Graph, Structure, variant_of
from .objects import Objects, needed_only_by
from .profile import Profile, compiled
from .results import Event, RunResult

if TYPE_CHECKING:
    from .execution.handle import RunHandle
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


@dataclass(frozen=True, slots=True)
class Shard:
    """Which part of a plan, counted from 1, and of how many. As text it is `2/4`."""

    number: int
    count: int

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


class PlanData:
    """A plan's `internal`: what the rest of the package works with. It is no part of the API."""

    __slots__ = ("arguments", "exclude", "goals", "graph", "kernel", "profile", "retries", "select", "shard", "timings")

    def __init__(
        self,
        graph: Graph,
        profile: Profile | None,
        select: list[str] | None,
        exclude: list[str],
        arguments: list[str],
        timings: Mapping[str, float],
    ) -> None:
        self.graph = graph
        self.profile = profile or Profile()
        # Empty for the default selection, and `None` for no node at all.
        self.select = select
        self.exclude = exclude
        self.arguments = arguments
        self.timings = dict(timings)
        # The attempts and the delay that `revised` has put in place of the nodes' own.
        self.retries: tuple[int | None, int | None] = (None, None)
        # For a part of a plan: the nodes that it holds, beside those that they need.
        self.goals: list[int] | None = None
        self.shard: Shard | None = None
        known = known_timings(graph, timings)
        self.kernel = _kernel.Plan(graph.internal.kernel, compiled(profile), select, exclude, arguments, known)


class Plan:
    """What will run and what is paid for, known before anything runs. `Graph.plan` makes one."""

    __slots__ = ("internal",)

    def __init__(self, graph: Graph, profile: Profile | None, *request: Any) -> None:
        self.internal = PlanData(graph, profile, *request)

    @property
    def graph(self) -> Graph:
        return self.internal.graph

    @property
    def profile(self) -> Profile:
        return self.internal.profile

    @property
    def workers(self) -> int:
        return self.internal.kernel.workers

    @property
    def cost(self) -> float:
        """What the funded nodes' first attempts spend."""
        return self.internal.kernel.reserved

    @property
    def findings(self) -> list[_kernel.Finding]:
        """Warnings about the profile."""
        return self.internal.kernel.warnings()

    @property
    def nodes(self) -> list[PlannedNode]:
        """The selected nodes in priority order: longest estimated path first, then graph order."""
        return [PlannedNode(**row) for row in self._rows()]

    def _rows(self) -> list[dict[str, Any]]:
        plan = self.internal.kernel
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
        return self.internal.kernel.barriers()

    @property
    def critical_path(self) -> list[str]:
        """The chain of funded nodes that takes longest, however many workers there are."""
        return self.internal.kernel.critical_path()

    @property
    def shard(self) -> Shard | None:
        """Which part of a larger plan this is, if `take_shard` made it."""
        return self.internal.shard

    def take_shard(self, number: int, count: int) -> Plan:
        """One of `count` parts of the plan, counted from 1, with all that it needs. It may be empty.

        The parts are balanced by estimates or timings. They follow from those, the graph and the selection alone, so
        separate machines agree. An `effect` is in exactly one.
        """
        parts = split(self, count)
        if not 1 <= number <= count:
            raise UsageError(f"the shards are numbered from 1 to {count}, so there is no shard {number}")
        return part_of(self, parts[number - 1] if number <= len(parts) else [], Shard(number, count))

    def fingerprint(self) -> str:
        """The hash of the graph's fingerprint, the profile's decisions and the selection, in hex."""
        return self.internal.kernel.fingerprint()

    def to_dict(self) -> dict[str, Any]:
        """The plan as `plan --format json` gives it. `expected` is in seconds, and `None` without estimates.

        If the graph declares files, each node also has `cache`, as in `forecast`. For a cluster, it has `runs_on`.
        """
        rows = self._rows()
        expected = cache_outlooks(self)
        for row, node in zip(rows, self.internal.kernel.ranking() if expected else (), strict=False):
            row["cache"] = expected[node]
        for row, node in zip(rows, self.internal.kernel.ranking() if self.profile.address else (), strict=False):
            row["runs_on"] = (
                "worker" if placement.is_remote(self.graph.internal.nodes.definition(node)) else "coordinator"
            )
        return {
            "graph": self.graph.fingerprint(),
            "plan": self.fingerprint(),
            "profile": self.profile.name,
            "workers": self.workers,
            "budget": self.profile.budget,
            "gates": self.profile.gates,
            "cost": self.cost,
            "expected": simulate_hits(self, expected).makespan if self.internal.kernel.has_estimates else None,
            "critical_path": self.critical_path,
            "nodes": rows,
            **({"shard": str(self.shard)} if self.shard else {}),
        }

    def forecast(self) -> dict[str, str]:
        """By id, what a run would find now: `cached`, `run`, `skipped`, or `maybe` if a parent has to run first.

        It reads the inputs and the cache, and writes nothing.
        """
        expected = cache_outlooks(self)
        return {
            id: expected[node] if expected else "run"
            for id, node in zip(self.internal.kernel.ids(), self.internal.kernel.ranking(), strict=True)
        }

    def explain(self, id: str) -> Explanation:
        """Why a node ran last time, and why it would run now. It writes nothing."""
        from . import _explain

        return _explain(self, id)

    def without_edges(self, edges: Iterable[tuple[str, str]]) -> Plan:
        """What if these edges, each `(dependency, dependent)`, were not there? The same nodes stay selected.

        The answer can be simulated, but never run: its nodes would start without what they need.
        """
        graph = self.graph
        pairs = []
        for dependency, dependent in edges:
            first = graph.internal.nodes.find(dependency)
            second = graph.internal.nodes.find(dependent)
            if first is None or second is None or not graph.internal.nodes.has_edge(first, second):
                raise UsageError(f"there is no edge from {_kernel.quote(dependency)} to {_kernel.quote(dependent)}")
            pairs.append((first, second))
        plan = _copy(self)
        plan.internal.kernel, thinned = self.internal.kernel.without_edges(pairs)
        plan.internal.graph = variant_of(graph, thinned, graph.internal.origin)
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
        plan = _copy(self)
        data = plan.internal
        data.profile = profile or data.profile
        delay = data.retries[1] if retry_delay is None else microseconds(retry_delay, "the retry delay")
        data.retries = (attempts or data.retries[0], delay)
        known = known_timings(data.graph, timings or {})
        data.kernel = data.kernel.revised(compiled(data.profile), known, *data.retries)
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
            return self.internal.kernel.simulate(fail_fast, limit, failures, choices, lengths, call)

        if not execute:
            return RunResult(self, simulate(None))
        from . import _simulate_with_calls

        return _simulate_with_calls(self, simulate, choices)

    def _by_node(self, by_selector: Mapping[str, Any]) -> dict[int, Any]:
        by_node = {}
        for selector, value in by_selector.items():
            selected = [
                node
                for node in self.graph.internal.nodes.matching([selector])
                if self.internal.kernel.is_selected(node)
            ]
            if not selected:
                raise UsageError(f"{_kernel.quote(selector)} is not part of this plan; select it too")
            by_node.update(dict.fromkeys(selected, value))
        return by_node

    def _check_choice(self, node: int, choice: str) -> None:
        choices = self.graph.internal.nodes.texts(node, "choices")
        name = _kernel.quote(self.graph.internal.nodes.id(node))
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
        strict: bool = False,
        observe: bool = False,
        given: Mapping[str, object] | None = None,
        progress: bool = False,
        pdb: bool = False,
        restore: Literal["all", "needed"] = "all",
    ) -> RunResult:
        """Runs the plan, and returns once every node has ended. A failure is in the result, not an exception.

        `on_event` is called in this thread with each event, in order. On Ctrl-C, TERM or HUP, every process is
        stopped, and `Interrupted` is raised. With `force`, the nodes that were asked for run even if the cache has
        them. Without `record`, the run leaves no record in the root. With `strict`, any finding fails the run. With
        `observe`, uncached nodes are observed too. With `restore="needed"`, a hit's files are put in place only if
        its node was asked for, or an attempt may read them.

        `given` has values that stand in for nodes, by id. What only those nodes need does not run. `progress` shows
        what the command line would, on standard error. With `pdb`, a function that raises stops in the debugger.
        """
        if progress:
            from . import _run_with_progress as run
        else:
            from . import _run_with_callback as run

        return run(
            _with_given(self, given),
            on_event,
            fail_fast=fail_fast,
            deadline=deadline,
            force=force,
            record=record,
            strict=strict,
            observe=observe,
            pdb=pdb,
            restore=restore,
        )

    def start(
        self,
        *,
        fail_fast: bool = False,
        deadline: float | str | None = None,
        on_event: Callable[[Event], object] | None = None,
        force: bool = False,
        record: bool = True,
        strict: bool = False,
        observe: bool = False,
        given: Mapping[str, object] | None = None,
        restore: Literal["all", "needed"] = "all",
    ) -> RunHandle:
        """Like `run`, but returns at once. The run has a thread of its own, in which `on_event` is called."""
        from . import RunHandle

        return RunHandle(
            _with_given(self, given),
            on_event,
            fail_fast=fail_fast,
            deadline=deadline,
            force=force,
            record=record,
            strict=strict,
            observe=observe,
            restore=restore,
        )

    def scheduler(
        self, *, fail_fast: bool = False, deadline: float | str | None = None, lookups: bool = False
    ) -> Scheduler:
        """The state machine that `run` drives, for a tool that carries out the attempts itself.

        With `lookups`, it asks the tool's own cache about each cached node, before that needs a worker or funds.
        """
        from . import Scheduler

        return Scheduler(self, fail_fast=fail_fast, deadline=deadline, lookups=lookups)

    def __len__(self) -> int:
        return len(self.internal.kernel)

    def __repr__(self) -> str:
        return f"<Plan of {len(self)} nodes on {self.workers} workers, profile {self.profile.name!r}>"


def _copy(plan: Plan) -> Plan:
    other = copy.copy(plan)
    other.internal = copy.copy(plan.internal)
    return other


def with_profile(plan: Plan, profile: Profile) -> Plan:
    """The same selection under another profile. Unlike a revised plan, it can be run."""
    data = plan.internal
    whole = Plan(data.graph, profile, data.select, data.exclude, data.arguments, data.timings)
    return whole if data.goals is None else part_of(whole, data.goals, data.shard)


def split(plan: Plan, count: int) -> list[list[int]]:
    """The goals of each shard. There are fewer than `count` if the plan has too few goals."""
    if count < 1:
        raise UsageError(f"a plan can't be split into {count} shards")
    if plan.shard is not None:
        raise UsageError(f"this plan is already the shard {plan.shard}")
    return plan.internal.kernel.split(min(count, len(plan)))


def part_of(plan: Plan, goals: list[int], shard: Shard | None) -> Plan:
    part = _copy(plan)
    part.internal.kernel = plan.internal.kernel.part(goals)
    part.internal.goals = goals
    part.internal.shard = shard
    return part


def _with_given(plan: Plan, given: Mapping[str, object] | None) -> Plan:
    """The same request, of a graph in which these nodes only hand on a value."""
    if not given or plan.internal.kernel.is_what_if:
        return plan
    data = plan.internal
    graph = data.graph
    for id in given:
        if id not in graph:
            raise UsageError(f"there is no node {_kernel.quote(id)}: {_kernel.did_you_mean(id, list(graph))}")
        if any(edge.node.startswith(f"{id}[") for edge in graph[id].needs):
            raise UsageError(f"{_kernel.quote(id)} is a matrix: give each of its copies a value")
    objects = Objects(graph.internal.origin.objects)
    stand_ins = [objects.stand_in(graph[id], value) for id, value in given.items()]
    needs = {id: [edge.node for edge in graph[id].needs] for id in graph}
    asked = graph.select(data.select) if data.select else []
    unneeded = needed_only_by(needs, {node.id for node in stand_ins}, asked)
    changed = graph.derive(add=stand_ins)
    changed.internal.origin.objects = objects.by_name
    return Plan(changed, data.profile, data.select, [*data.exclude, *unneeded], data.arguments, data.timings)


def cache_outlooks(plan: Plan) -> list[str]:
    """By node, as in `Plan.forecast`. Empty if nothing can be cached."""
    nodes = plan.graph.internal.nodes
    if not (nodes.any_has("inputs") or nodes.any_has("cache")):
        return []
    from . import _forecast

    return _forecast(plan)[1]


def simulate_hits(plan: Plan, outlooks: list[str]) -> RunResult:
    hits = [node for node, outlook in enumerate(outlooks) if outlook == "cached"]
    return RunResult(plan, plan.internal.kernel.simulate_hits(hits))


def known_timings(graph: Structure, timings: Mapping[str, float]) -> list[tuple[int, int]]:
    """Timings may come from an older graph, so ids that are gone are passed over."""
    found = ((graph.internal.nodes.find(id), seconds) for id, seconds in timings.items())
    return [(node, microseconds(seconds, "a timing")) for node, seconds in found if node is not None]


def _attempts(selector: str, count: int | None) -> int:
    if count is not None and count < 0:
        raise UsageError(f"{_kernel.quote(selector)} can't fail {count} times")
    return _EVERY_ATTEMPT if count is None else min(count, _EVERY_ATTEMPT)
