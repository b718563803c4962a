"""What each node came to, as the formats for CI services show it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from ..results import State
from . import excerpts
from .masking import Mask
from .timeline import Timeline


class Outcome(NamedTuple):
    """`id` and `cause` are masked. `seconds` includes retries, and is 0 for a node that never started."""

    node: int
    id: str
    state: State
    cause: str
    attempts: int
    seconds: float


class Outcomes:
    """All texts that come from here are masked."""

    def __init__(self, timeline: Timeline, mask: Mask) -> None:
        self.timeline = timeline
        self.result = timeline.result
        self.mask = mask

    @cached_property
    def by_node(self) -> dict[int, Outcome]:
        """In priority order, without barriers."""
        timeline = self.timeline
        nodes = timeline.plan.graph.internal.nodes
        outcomes = {}
        for node in timeline.plan.internal.kernel.ranking():
            account = self.result.internal.scheduler.account(node)
            if account is None or (node in timeline.barriers and account[0] != "failed"):
                continue
            state, cause, _, attempts, *_ = account
            seconds = timeline.time_taken.get(node, 0) if timeline.is_timed else 0
            id = self.mask.text(nodes.id(node))
            outcomes[node] = Outcome(node, id, State(state), self.mask.text(cause or ""), attempts, seconds)
        return outcomes

    def ended_as(self, state: State) -> list[Outcome]:
        return [outcome for outcome in self.by_node.values() if outcome.state is state]

    def log(self, outcome: Outcome, most_bytes: int) -> str:
        """The end of its last attempt's log, without colours. For a hit, that of the attempt behind it."""
        if self.result.run_id is None or not (outcome.attempts or outcome.state is State.CACHED):
            return ""
        return self.mask.text(excerpts.log_text(self.result, outcome.node, outcome.attempts, most_bytes))

    @cached_property
    def findings(self) -> list[str]:
        return [self.mask.text(f"{finding.code}: {finding.message}") for finding in self.result.findings]
