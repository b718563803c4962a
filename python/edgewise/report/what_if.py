"""Answers what-if questions with the simulator, and says which controls can change the answer."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any

from .. import _kernel
from ..analysis.audit import Audit
from ..clock import microseconds
from ..errors import UsageError
from ..plan import Plan
from ..profile import UNLIMITED_WORKERS, Profile
from ..results import RunResult
from ..settings import read_settings
from .audit_table import audit_of
from .course import Course
from .document import title_of
from .scenario import MOST_ATTEMPTS, Scenario
from .story import story_of

Planner = Callable[[Mapping[str, str]], Plan]
_NO_DURATIONS = "No node has a duration."


class WhatIf:
    def __init__(
        self,
        source: Plan | Planner,
        *,
        execute: bool,
        fail_fast: bool,
        deadline: float | str | None,
        config: str | None,
        title: str | None,
    ) -> None:
        if not (isinstance(source, Plan) or callable(source)):
            raise TypeError(f"a view shows a plan, or a function that makes one, not {type(source).__name__}")
        self._planner: Planner = source if callable(source) else lambda _: source
        self._takes_params = execute and callable(source)
        self._execute, self._config, self._title, self._fail_fast = execute, config, title, fail_fast
        self._deadline = None if deadline is None else microseconds(deadline, "the deadline") / 1e6
        self.start_afresh()

    def start_afresh(self) -> None:
        """Reads the graph and the settings again."""
        first = self._planner({})
        settings = read_settings(first.graph._origin.root, self._config)
        named = {name: Profile(**settings.profile(name).row()) for name in settings.profile_names()}
        self._first, self._profiles = first, {**named, first.profile.name: first.profile}
        self._latest: tuple[Mapping[str, str], Plan] = ({}, first)
        self._audited: tuple[object, Audit | None] = (None, None)

    def offer(self) -> dict[str, Any]:
        params = self._first.graph._origin.params if self._takes_params else []
        return {"profiles": list(self._profiles), "params": params, "most_attempts": MOST_ATTEMPTS}

    def answer(self, scenario: Scenario) -> dict[str, Any]:
        given = self._planned(scenario.get("params", {}))
        for id in (*scenario.get("durations", ()), *scenario.get("fail", ()), *scenario.get("choose", ())):
            if id not in given.graph:
                raise UsageError(f"there is no node {_kernel.quote(id)}")
        whole = given.revised(
            self._profile(scenario),
            timings=scenario.get("durations"),
            attempts=scenario.get("attempts"),
            retry_delay=scenario.get("retry_delay"),
        )
        off = [(dependency, dependent) for dependency, dependent in scenario.get("off", ())]
        plan = whole.without_edges(off) if off else whole
        course = Course(self._simulate(plan, scenario, self._execute))
        # Failures, retries and edges that are off change no price.
        priced = (given, whole.profile, scenario.get("durations"))
        if self._audited[0] != priced:
            self._audited = (priced, audit_of(whole))
        story = story_of(course, self._title or title_of(whole.graph), self._audited[1], whole.graph, off)
        params = whole.graph._origin.params if self._takes_params else []
        story["controls"] = {
            "values": self._values(story["profile"], scenario),
            "disabled": self._disabled(course, story, scenario),
            "params": [(param["name"], _as_shown(param["value"])) for param in params],
            "durations": list(scenario.get("durations", {}).items()),
            "fail": list(scenario.get("fail", {}).items()),
            "choose": list(scenario.get("choose", {}).items()),
        }
        return story

    def _planned(self, params: Mapping[str, str]) -> Plan:
        if params and not self._takes_params:
            raise UsageError("parameters are controls only with --execute")
        if params != self._latest[0]:
            self._latest = (params, self._planner(params) if params else self._first)
        return self._latest[1]

    def _profile(self, scenario: Scenario) -> Profile:
        name = scenario.get("profile", self._first.profile.name)
        if name not in self._profiles:
            raise UsageError(f"there is no profile {_kernel.quote(name)}")
        changes: dict[str, Any] = {key: value for key, value in scenario.items() if key in ("budget", "gates")}
        if "workers" in scenario:
            changes["workers"] = scenario["workers"] or UNLIMITED_WORKERS
        return dataclasses.replace(self._profiles[name], **changes)

    def _simulate(self, plan: Plan, scenario: Scenario, execute: bool) -> RunResult:
        return plan.simulate(
            fail={id: 1 if how == "first" else None for id, how in scenario.get("fail", {}).items()},
            choose=scenario.get("choose"),
            fail_fast=scenario.get("fail_fast", self._fail_fast),
            deadline=scenario.get("deadline", self._deadline),
            execute=execute,
        )

    def _values(self, profile: dict[str, Any], scenario: Scenario) -> dict[str, object]:
        return {
            "profile": profile["name"],
            **{key: profile[key] for key in ("workers", "budget", "gates")},
            "attempts": scenario.get("attempts"),
            "retry_delay": scenario.get("retry_delay"),
            "fail_fast": scenario.get("fail_fast", self._fail_fast),
            "deadline": scenario.get("deadline", self._deadline),
        }

    def _disabled(self, course: Course, story: dict[str, Any], scenario: Scenario) -> dict[str, str]:
        """By control, why no setting of it would change this scenario."""
        profile, kinds, off = course.plan.profile, [event[2] for event in course.events], set(story["off"])
        has_gate = any(terms["gate"] and edge not in off for edge, terms in story["edges"]["terms"].items())
        has_cost = any("cost" in about for about in story["about"])
        after_failure = set(kinds[kinds.index("failed") + 1 :]) if "failed" in kinds else None
        # The first reason that holds for a control is given.
        reasons = [
            ("profile", len(self._profiles) == 1, "There is no other profile."),
            ("workers", not self._overlaps(course, scenario), "No two nodes can run at once."),
            ("budget", not has_gate and not has_cost, "Nothing has a cost or a gate."),
            ("budget", profile.gates != "honor", "A budget needs the policy honor."),
            # Without a gate, the policy still stands in the way of a budget.
            ("gates", not has_gate and (profile.gates == "honor" or not has_cost), "There is no cost gate."),
            ("gates", profile.budget is not None, "Under a budget, gates are honored."),
            ("duration", not course.is_timed, _NO_DURATIONS),
            ("attempts", all(span.outcome != "failed" for span in course.spans), "No attempt fails."),
            ("retry_delay", "retrying" not in kinds, "Nothing is retried."),
            ("retry_delay", not course.is_timed, _NO_DURATIONS),
            ("fail_fast", after_failure is None, "No node runs out of attempts."),
            ("fail_fast", not (after_failure or set()) - {"blocked"}, "Nothing is left to cancel."),
            ("deadline", not course.is_timed and scenario.get("deadline", self._deadline) is None, _NO_DURATIONS),
        ]
        return {control: reason for control, holds, reason in reversed(reasons) if holds}

    def _overlaps(self, course: Course, scenario: Scenario) -> bool:
        """Whether a second worker has, or would have, anything to do."""
        plan = course.plan
        if plan.workers > 1:
            return any(span.worker > 0 for span in course.spans)
        if self._execute and plan.graph._nodes.having("choices"):
            # Only the functions know which way it would go, and they are not called for a control's sake.
            return True
        wider = plan.revised(dataclasses.replace(plan.profile, workers=2))
        return any(event[4] for event in self._simulate(wider, scenario, False)._scheduler.events(0))


def _as_shown(value: object) -> object:
    """A list is typed as text."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
