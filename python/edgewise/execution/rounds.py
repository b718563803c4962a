"""The runs of `--watch`. Each builds on the last, and one stays open while its services are up."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from .. import _kernel
from ..results import SUCCESSES
from .listener import Listener
from .run import Options, Run, Standing, drive, wind_down

if TYPE_CHECKING:
    from ..plan import Plan

_FAILURES = ("failed", "blocked", "cancelled", "unfunded")


def _nodes_of(run: Run) -> _kernel.Nodes:
    return run.result.plan.graph.internal.nodes


def _long_lived(nodes: _kernel.Nodes) -> list[int]:
    return [*nodes.having("service"), *nodes.having("teardown")]


class Rounds:
    def __init__(self) -> None:
        self.last: Run | None = None
        # Oldest first. A later one's services may need an earlier one's.
        self._open: list[Run] = []

    @property
    def has_services(self) -> bool:
        return bool(self._open)

    def run(
        self,
        plan: Plan,
        interests: _kernel.Interests,
        outdated: Iterable[str],
        listener: Listener,
        options: Options,
        follow: Callable[[Run], None],
    ) -> Run:
        """Runs what is `outdated` or has no result, and looks the cached nodes up. It calls `follow` often."""
        standing = self._standing(plan, interests, outdated)
        nodes = plan.graph.internal.nodes
        self._dismiss_all_but(set(nodes.ids(list(standing.nodes))) if standing else set())
        current = self.last = Run(plan, listener, options, standing)
        self._open.append(current)

        def tell() -> None:
            for run in self._open:
                run.tell()
            follow(current)

        try:
            drive(current.driver, tell)
        finally:
            current.step_aside()
        self.tend()
        return current

    def tend(self) -> None:
        """Shows what the services have printed, and closes each run that has none left."""
        for run in list(self._open):
            is_over = run.driver.is_idle and run.scheduler.is_done
            run.tell()
            if is_over:
                self._open.remove(run)
                run.close()

    def close(self) -> None:
        """Stops the services and runs the teardowns, newest first."""
        skips_teardowns = False
        while self._open:
            run = self._open.pop()
            try:
                if skips_teardowns:
                    run.driver.hurry(skips_teardowns=True)
                wind_down(run.driver, run.tell)
                skips_teardowns = run.driver.skips_teardowns
            finally:
                run.close()

    def _up(self, run: Run) -> dict[str, int]:
        nodes = _nodes_of(run)
        return {nodes.id(node): node for node in _long_lived(nodes) if run.scheduler.is_up(node)}

    def _standing(self, plan: Plan, interests: _kernel.Interests, outdated: Iterable[str]) -> Standing | None:
        last = self.last
        if last is None:
            return None
        nodes = plan.graph.internal.nodes
        before = _nodes_of(last)
        stale = set(outdated)
        for state in _FAILURES:
            stale.update(before.ids(last.scheduler.ended_as(state)))
        up = {id for run in self._open for id, node in self._up(run).items() if run.scheduler.state(node) in SUCCESSES}
        had_started = (node for node in _long_lived(before) if last.scheduler.state(node) in SUCCESSES)
        stale.update(id for id in before.ids(list(had_started)) if id not in up)
        pairs = {}
        for node in plan.internal.kernel.ranking():
            then = node if nodes is before else before.find(nodes.id(node))
            if then is None or (nodes is not before and nodes.body(node) != before.body(then)):
                stale.add(nodes.id(node))
            elif not nodes.is_cached(node) and last.scheduler.state(then) in SUCCESSES:
                pairs[node] = then
        seeds = [node for node in map(nodes.find, stale) if node is not None]
        for node in [*interests.concerned([], seeds)[0], *nodes.hollow()]:
            pairs.pop(node, None)
        return Standing(last, pairs)

    def _dismiss_all_but(self, kept: set[str]) -> None:
        for run in reversed(self._open):
            if unwanted := [node for id, node in self._up(run).items() if id not in kept]:
                run.driver.dismiss(unwanted)
                drive(run.driver, run.tell)
        self.tend()
