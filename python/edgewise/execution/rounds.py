"""The runs of `--watch`. Each builds on the last, and one stays open while its services are up.

A run that a change has outdated falls behind if it only waits for commands that the change does not concern. Until
those end, each later run leaves out what needs them. One more run then does the rest.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from .. import _kernel
from ..results import SUCCESSES
from .listener import Listener
from .run import Options, Run, Standing, drive, wind_down

if TYPE_CHECKING:
    from ..plan import Plan
    from .lock import RootLock

_FAILURES = ("failed", "blocked", "cancelled", "unfunded")
# A later run would not know what such a node holds.
_KEYS_THAT_HOLD_UP = ("call", "interactive", "jobserver", "locks", "resources", "service", "teardown")


def _nodes_of(run: Run) -> _kernel.Nodes:
    return run.result.plan.graph.internal.nodes


def _long_lived(nodes: _kernel.Nodes) -> list[int]:
    return [*nodes.having("service"), *nodes.having("teardown")]


def _with_dependents(nodes: _kernel.Nodes, some: set[int]) -> set[int]:
    return set(nodes.matching([f"{id}+" for id in nodes.ids(list(some))]))


def _only_waits(run: Run) -> bool:
    """Whether all that an outdated run has left is plain commands, and nodes that are cancelled when those end."""
    nodes = _nodes_of(run)
    unended = {node for node in run.result.plan.internal.kernel.ranking() if run.scheduler.state(node) is None}
    going = set(run.driver.unended())
    return (
        run.driver.only_waits()
        and unended <= _with_dependents(nodes, going)
        # A clean-up starts even in an outdated run.
        and unended.isdisjoint(nodes.having("trigger"))
        and all(going.isdisjoint(nodes.having(key)) for key in _KEYS_THAT_HOLD_UP)
    )


def _are_down(run: Run, nodes: list[int]) -> bool:
    return not any(map(run.scheduler.is_up, nodes))


def _can_overlap(plan: Plan) -> bool:
    """Whether a part of a plan can run beside another part."""
    nodes = plan.graph.internal.nodes
    holding = {*nodes.having("locks"), *nodes.having("resources")}
    is_whole = plan.internal.arguments or plan.profile.address is not None or plan.profile.budget is not None
    return not is_whole and holding.isdisjoint(_long_lived(nodes))


class Rounds:
    def __init__(self) -> None:
        self.last: Run | None = None
        # Oldest first. A later one's services may need an earlier one's.
        self._open: list[Run] = []
        # Those that have fallen behind, each with the nodes that it was left with. They need a hold on the root.
        self._behind: dict[Run, list[int]] = {}
        self._root_lock: RootLock | None = None
        # By node, the latest run that selected it. All are of one plan, or of parts of it.
        self._latest: dict[int, Run] = {}
        # What changes have concerned since the last run began.
        self._outdated: set[int] = set()
        # What earlier changes concerned, and had to wait for a run that is behind.
        self._put_off: set[int] = set()
        self._is_plan_outdated = False
        # A run has fallen behind, and none has done the rest.
        self.has_more = False

    @property
    def has_services(self) -> bool:
        return len(self._open) > len(self._behind)

    @property
    def is_behind(self) -> bool:
        return bool(self._behind)

    def outdate(self, nodes: list[int], is_plan_outdated: bool) -> None:
        """Cancels these nodes' attempts, and all that has not started."""
        self._outdated.update(nodes)
        self._is_plan_outdated |= is_plan_outdated
        for run in self._open:
            if run is self.last or run in self._behind:
                run.driver.outdate(nodes)

    def can_begin(self, plan: Plan) -> bool:
        return not self._behind or self._can_run_beside(plan, [*self._behind])

    def run(
        self,
        plan: Plan,
        interests: _kernel.Interests,
        listener: Listener,
        options: Options,
        follow: Callable[[], None],
    ) -> Run:
        """Runs what is outdated or has no result, and looks the cached nodes up. It calls `follow` often."""
        standing, stale = self._standing(plan, interests)
        part = self._part(plan, stale) if self._behind else plan
        self.has_more = part is not plan
        self._dismiss_all_but(set(plan.graph.internal.nodes.ids(list(standing))))
        current = self.last = Run(part, listener, options._replace(root_lock=self._root_lock), standing)
        self._open.append(current)
        selected = dict.fromkeys(part.internal.kernel.ranking(), current)
        self._latest = self._latest | selected if self.has_more else selected
        self._put_off = self._put_off.union(self._outdated).difference(selected) if self.has_more else set()
        self._outdated = set()
        self._is_plan_outdated = False

        def tell() -> None:
            for run in self._open:
                run.tell()
            follow()

        def can_go_on() -> bool:
            return self._can_run_beside(plan, [*self._behind, current])

        try:
            drive(current.driver, tell, until=can_go_on)
        except BaseException:
            current.step_aside()
            raise
        if current.driver.is_idle:
            current.step_aside()
        else:
            self._behind[current] = current.driver.unended()
            self.has_more = True
            self._hold_root(current.fall_behind())
        self.tend()
        return current

    def tend(self) -> None:
        """Between runs: shows what services and commands have printed, and closes each run that has none left."""
        for run in list(self._open):
            is_idle = run.driver.is_idle
            is_over = is_idle and run.scheduler.is_done
            run.tell()
            if is_idle and run in self._behind:
                del self._behind[run]
                run.step_aside()
            if is_over:
                self._open.remove(run)
                run.close()
        if not self._behind:
            self._hold_root(None)

    def close(self) -> None:
        """Stops the services and runs the teardowns, newest first."""
        for run in self._behind:
            run.driver.interrupt()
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
        self._hold_root(None)

    def _hold_root(self, lock: RootLock | None) -> None:
        if self._root_lock is not None:
            self._root_lock.release()
        self._root_lock = lock

    def _can_run_beside(self, plan: Plan, runs: list[Run]) -> bool:
        """Whether some outdated node can run beside all that these runs are left with."""
        if not self._outdated or self._is_plan_outdated or not _can_overlap(plan):
            return False
        if not all(map(_only_waits, runs)):
            return False
        nodes = plan.graph.internal.nodes
        going = {node for run in runs for node in run.driver.unended()}
        if not 0 < len(going) < plan.workers:
            return False
        # A result counts only once its run has caught up.
        left = going.union(*self._behind.values())
        return left.isdisjoint(self._outdated) and not self._outdated <= _with_dependents(nodes, left)

    def _part(self, plan: Plan, stale: list[int]) -> Plan:
        """What can be done without the runs that are behind, by the workers that they leave."""
        nodes = plan.graph.internal.nodes
        waiting = _with_dependents(nodes, {node for left in self._behind.values() for node in left})
        busy = sum(len(run.driver.unended()) for run in self._behind)
        profile = dataclasses.replace(plan.profile, workers=plan.workers - busy)
        return plan.graph.plan(profile, nodes.ids(sorted(set(stale) - waiting)), timings=plan.internal.timings)

    def _up(self, run: Run) -> dict[str, int]:
        nodes = _nodes_of(run)
        return {nodes.id(node): node for node in _long_lived(nodes) if run.scheduler.is_up(node)}

    def _standing(self, plan: Plan, interests: _kernel.Interests) -> tuple[Standing, list[int]]:
        """The results that stand, and the nodes that have to run again."""
        if self.last is None:
            return {}, []
        nodes = plan.graph.internal.nodes
        before = _nodes_of(self.last)
        up = {id for run in self._open for id, node in self._up(run).items() if run.scheduler.state(node) in SUCCESSES}
        gone = {then for then in _long_lived(before) if before.id(then) not in up}
        standing: Standing = {}
        outdated = self._outdated | self._put_off
        seeds = []
        for node in plan.internal.kernel.ranking():
            then = node if nodes is before else before.find(nodes.id(node))
            if then is None or (nodes is not before and nodes.body(node) != before.body(then)):
                seeds.append(node)
                continue
            state = self._latest[then].scheduler.state(then) if then in self._latest else None
            if then in outdated or state in _FAILURES or (state in SUCCESSES and then in gone):
                seeds.append(node)
            elif state in SUCCESSES and not nodes.is_cached(node):
                standing[node] = (self._latest[then], then)
        stale = interests.concerned([], seeds)[0]
        for node in [*stale, *nodes.hollow()]:
            standing.pop(node, None)
        return standing, stale

    def _dismiss_all_but(self, kept: set[str]) -> None:
        for run in reversed(self._open):
            if unwanted := [node for id, node in self._up(run).items() if id not in kept]:
                run.driver.dismiss(unwanted)
                drive(run.driver, run.tell, until=partial(_are_down, run, unwanted))
        self.tend()
