"""The events of a run or a simulation, paired into attempts, and the critical path through them."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..clock import microseconds
from ..profile import compiled
from ..results import LONG_LIVED_KINDS, SUCCESSES, RunResult

if TYPE_CHECKING:
    from ..records.record import Record


class Span(NamedTuple):
    """One attempt. `first` and `last` index the events that open and close it. If it never closed, `last` is `None`."""

    node: int
    number: int
    worker: int
    start: float
    end: float
    first: int
    last: int | None
    outcome: str


class Timeline:
    """Times are in seconds if `is_timed`. A simulation without durations counts steps instead.

    `barriers` are the nodes that only gather others. They have events, but no spans.
    """

    def __init__(self, result: RunResult, record: Record | None = None) -> None:
        self.result = result
        self.plan = result.plan
        self.record = record
        self.events = [event for event in result.internal.scheduler.events(0) if event[2] not in LONG_LIVED_KINDS]
        self.times = [event[0] for event in self.events]
        spans = self._spans()
        # A simulation can give a barrier a duration or a failure. Then it stands for work.
        working = {span.node for span in spans if span.end > span.start or span.outcome == "failed"}
        self.barriers = set(self.plan.graph.internal.nodes.hollow()) - working
        self.is_timed = (
            result.run_id is not None
            or any(span.end > span.start for span in spans)
            or any(map(self.plan.internal.kernel.estimate, self.plan.internal.kernel.ranking()))
        )
        if not self.is_timed:
            self.times = self._steps(spans)
            spans = self._spans()
        self.spans = [span for span in spans if span.node not in self.barriers]
        self.end = self.times[-1] if self.times else 0
        self.critical_path, self.critical_length = self._critical_path()

    def _spans(self) -> list[Span]:
        firsts = []
        last_by_first = {}
        first_by_node = {}
        for index, (_, node, kind, *_) in enumerate(self.events):
            if kind == "started":
                first_by_node[node] = index
                firsts.append(index)
            elif kind != "stopping" and node in first_by_node:
                last_by_first[first_by_node.pop(node)] = index

        def span(first: int, last: int | None) -> Span:
            _, node, _, number, worker, _ = self.events[first]
            outcome = "cancelled" if last is None else _outcome(self.events[last][2], self.events[last][5])
            if outcome == "succeeded" and self.result.internal.scheduler.state(node) == "failed":
                outcome = "failed"
            end = self.times[-1 if last is None else last]
            return Span(node, number, worker or 0, self.times[first], end, first, last, outcome)

        return [span(first, last_by_first.get(first)) for first in firsts]

    def _steps(self, spans: list[Span]) -> list[float]:
        """With no time to pass, the simulator starts all that it can, ends those, and so on. Each round is a step."""
        lasts = {span.last for span in spans if span.node not in self.barriers}
        steps: list[float] = []
        step = 0
        has_started_work = False
        for index, (_, node, kind, *_) in enumerate(self.events):
            if kind == "started" and node not in self.barriers:
                has_started_work = True
            elif has_started_work and index in lasts:
                step += 1
                has_started_work = False
            steps.append(step)
        return steps

    @cached_property
    def time_taken(self) -> dict[int, float]:
        """For each node that started, the time from its first start to its end, with its retries and their delays."""
        last_times: dict[int, float] = {}
        succeeded = set()
        for (_, node, kind, *_), time in zip(self.events, self.times, strict=True):
            # A success that is overruled later took no longer for that.
            if node not in succeeded:
                last_times[node] = time
            if kind in SUCCESSES:
                succeeded.add(node)
        starts: dict[int, float] = {}
        taken = {}
        for span in self.spans:
            start = starts.setdefault(span.node, span.start)
            # The wait for a gate that it raced is the gate's time.
            is_held = span.last is not None and self.events[span.last][2] == "held"
            taken[span.node] = (span.end if is_held else last_times[span.node]) - start
        return taken

    def _critical_path(self) -> tuple[list[int], float]:
        """The longest chain of dependent nodes, by what happened. A node that never started took no time."""
        plan = self.plan.internal.kernel
        taken = self.time_taken
        timings = [(node, microseconds(taken.get(node, 0), "an attempt's time")) for node in plan.ranking()]
        # A budget would be shared out anew by these timings, and could leave out a node that did run.
        profile = dataclasses.replace(self.plan.profile, budget=None)
        chain, length = plan.revised(compiled(profile), timings, None, None).critical_chain()
        state_of = self.result.internal.scheduler.state
        happened = [index for index, node in enumerate(chain) if node in taken or state_of(node) in SUCCESSES]
        return (chain[happened[0] : happened[-1] + 1] if happened else []), length


def _outcome(kind: str, cause: str | None) -> str:
    """How an attempt ended, from the event that closed it."""
    if kind == "held":
        return "failed" if cause else "held"
    return "failed" if kind == "retrying" else kind
