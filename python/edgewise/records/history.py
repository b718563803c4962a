"""A record's events, answering the questions that a result asks of a scheduler."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from .. import _kernel
from ..results import LONG_LIVED_KINDS, State
from . import layout

_STATES = tuple(map(str, State))
_KINDS = (*_STATES, "started", "stopping", "retrying", "held", *LONG_LIVED_KINDS)
Row = tuple[float, int, str, int, int | None, str | None]
Account = tuple[str, str | None, str | None, int, int | None, float | None, float | None]


def lines(data: bytes) -> list[Any]:
    """A last line that has no end was cut short by a kill."""
    return [json.loads(line) for line in data.split(b"\n")[:-1]]


class History:
    """A node that had not ended when the record stops counts as cancelled, with `unfinished` as its cause."""

    def __init__(
        self, plan: _kernel.Plan, nodes: _kernel.Nodes, header: layout.Header, events: bytes, unfinished: str
    ) -> None:
        self._plan = plan
        self._nodes = nodes
        self.verdict: str = header.get("verdict", "interrupted")
        self.spent = float(header.get("spent", 0))
        # A run that repeats another has that one's events, and may have been quicker.
        self._latest = float(header["makespan"]) if "repeats" in header else float("inf")
        self._events: list[Row] = []
        self._accounts: dict[int, Account] = {}
        # The attempts so far, the last one's worker, the first one's start and the last one's end.
        self._ran: dict[int, tuple[int, int | None, float | None, float | None]] = {}
        for line in lines(events):
            for event in line:
                self._note(*event)
        self.makespan = self._events[-1][0] if self._events else 0.0
        for node in plan.ranking():
            if node not in self._accounts:
                attempts, worker, _, end = self._ran.get(node, (0, None, None, None))
                self._note(
                    self.makespan * 1e6, node, "cancelled", attempts, worker if end is None else None, unfinished
                )

    def _note(
        self,
        time: float,
        node: int,
        kind: str,
        attempt: int,
        worker: int | None = None,
        cause: str | None = None,
        root: int | None = None,
    ) -> None:
        if kind not in _KINDS or not self._plan.is_selected(node) or not isinstance(cause, str | None):
            raise ValueError("no such event")
        time = min(time / 1e6, self._latest)
        attempt = int(attempt)
        worker = None if worker is None else int(worker)
        self._events.append((time, node, kind, attempt, worker, cause))
        ran = self._ran.get(node, (0, None, None, None))
        if worker is not None and kind != "stopping":
            ran = self._ran[node] = (
                attempt,
                worker,
                time if ran[2] is None else ran[2],
                None if kind == "started" else time,
            )
        if kind in _STATES:
            self._accounts[node] = (
                kind,
                cause,
                None if cause is None else self._nodes.id(node if root is None else root),
                *ran,
            )

    def counts(self) -> dict[str, int]:
        counts = Counter(account[0] for account in self._accounts.values())
        return {state: counts[state] for state in _STATES if state in counts}

    def state(self, node: int) -> str | None:
        return self._accounts[node][0] if node in self._accounts else None

    def account(self, node: int) -> Account | None:
        return self._accounts.get(node)

    def ended_as(self, state: str) -> list[int]:
        return [node for node, account in self._accounts.items() if account[0] == state]

    def accounts(self) -> dict[str, dict[str, Any]]:
        keys = ("state", "cause", "root", "attempts", "worker", "start", "end")
        return {
            self._nodes.id(node): dict(zip(keys, self._accounts[node], strict=True)) for node in self._plan.ranking()
        }

    def events(self, first: int) -> list[Row]:
        return self._events[first:]
