"""The timeline in Chrome's trace event format, which Perfetto opens."""

from __future__ import annotations

from typing import Any

from .timeline import Timeline

_PROCESS = 1
# Thread 0 is the idle task to Perfetto, so the tracks count from 1.
_NO_WORKER = 1
_FIRST_WORKER = 2


def trace_of(timeline: Timeline, title: str) -> dict[str, Any]:
    """A track for each worker, with a slice for each attempt. What ends without a worker is an instant.

    Not yet masked.
    """
    ids = timeline.plan.graph.internal.nodes.ids()
    critical = set(timeline.critical_path)

    def entry(phase: str, name: str, track: int, time: float, **arguments: object) -> dict[str, Any]:
        known = {key: value for key, value in arguments.items() if value is not None}
        return {"ph": phase, "name": name, "pid": _PROCESS, "tid": track, "ts": round(time * 1e6), "args": known}

    events = []
    for span in timeline.spans:
        cause = None if span.last is None else timeline.events[span.last][5]
        about = {"attempt": span.number, "state": span.outcome, "cause": cause, "critical": span.node in critical}
        event = entry("X", ids[span.node], _FIRST_WORKER + span.worker, span.start, **about)
        events.append({**event, "cat": span.outcome, "dur": round(span.end * 1e6) - event["ts"]})
    for time, (_, node, kind, _, worker, cause) in zip(timeline.times, timeline.events, strict=True):
        if worker is None and node not in timeline.barriers:
            events.append({**entry("i", ids[node], _NO_WORKER, time, state=kind, cause=cause), "cat": kind, "s": "t"})

    def label(kind: str, track: int, name: str) -> dict[str, Any]:
        return {"ph": "M", "name": kind, "pid": _PROCESS, "tid": track, "args": {"name": name}}

    labels = [label("process_name", _NO_WORKER, title if timeline.is_timed else f"{title} (a second is one step)")]
    for track in sorted({event["tid"] for event in events}):
        name = "no worker" if track == _NO_WORKER else f"worker {track - _FIRST_WORKER}"
        labels.append(label("thread_name", track, name))
    return {"traceEvents": labels + events, "displayTimeUnit": "ms"}
