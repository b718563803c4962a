"""The course of a run or a simulation: its events, paired into attempts."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..results import RunResult

if TYPE_CHECKING:
    from ..records.record import Record


class Span(NamedTuple):
    """One attempt. `first` and `last` are the events that open and close it; one that never closed has no `last`."""

    node: int
    number: int
    worker: int
    start: float
    end: float
    first: int
    last: int | None
    outcome: str


class Course:
    """Times are in seconds if `is_timed`. A simulation without durations counts steps instead."""

    def __init__(self, result: RunResult, record: Record | None = None) -> None:
        self.result, self.plan, self.record = result, result.plan, record
        self.events = result._scheduler.events(0)
        self.times = [event[0] for event in self.events]
        self.spans = self._spans()
        self.is_timed = (
            result.run_id is not None
            or any(span.end > span.start for span in self.spans)
            or any(map(self.plan._plan.estimate, self.plan._plan.ranking()))
        )
        if not self.is_timed:
            self.times = self._steps()
            self.spans = self._spans()
        self.end = self.times[-1] if self.times else 0
        self.critical_path, self.critical_length = self._critical()

    def _spans(self) -> list[Span]:
        firsts, lasts, running = [], {}, {}
        for at, (_, node, kind, *_) in enumerate(self.events):
            if kind == "started":
                running[node] = at
                firsts.append(at)
            elif kind != "stopping" and node in running:
                lasts[running.pop(node)] = at

        def span(first: int, last: int | None) -> Span:
            _, node, _, number, worker, _ = self.events[first]
            outcome = "cancelled" if last is None else _outcome(self.events[last][2], self.events[last][5])
            end = self.times[-1 if last is None else last]
            return Span(node, number, worker or 0, self.times[first], end, first, last, outcome)

        return [span(first, lasts.get(first)) for first in firsts]

    def _steps(self) -> list[float]:
        """With no time to pass, the simulator starts all that it can, ends those, and so on. Each round is a step."""
        lasts = {span.last for span in self.spans}
        steps: list[float] = []
        step, has_started = 0, False
        for at, event in enumerate(self.events):
            if event[2] == "started":
                has_started = True
            elif has_started and at in lasts:
                step, has_started = step + 1, False
            steps.append(step)
        return steps

    def _critical(self) -> tuple[list[int], float]:
        """By the durations that the page shows. In a simulation, a node that did not succeed keeps its estimate."""
        plan = self.plan._plan
        if self.result.run_id is not None:
            lengths = dict.fromkeys(plan.ranking(), 0.0)
            for span in self.spans:
                lengths[span.node] += span.end - span.start
        elif self.is_timed:
            lengths = {span.node: span.end - span.start for span in self.spans if span.outcome == "succeeded"}
        else:
            lengths = dict.fromkeys(plan.ranking(), 1.0)
        timings = [(node, min(round(seconds * 1e6), 2**63)) for node, seconds in lengths.items()]
        return plan.revised(self.plan.profile._compiled(), timings, None, None).critical_chain()


def _outcome(kind: str, cause: str | None) -> str:
    """How an attempt ended, from the event that closed it."""
    if kind == "held":
        return "failed" if cause else "held"
    return "failed" if kind == "retrying" else kind
