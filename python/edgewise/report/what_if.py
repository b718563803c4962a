"""Answers the view's questions with the simulator, and says which controls can change the answer."""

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
from .document import title_of
from .masking import Mask
from .overrides import MOST_ATTEMPTS, Overrides
from .page_data import page_data
from .timeline import Timeline

Planner = Callable[[Mapping[str, str]], Plan]
_NO_DURATIONS = "No node has a duration."


class WhatIf:
    """Each answer is for the graph and the settings as they are then. Its `revision` lets the page notice an edit."""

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
        self._execute = execute
        self._config = config
        self._title = title
        self._fail_fast = fail_fast
        self._deadline = None if deadline is None else microseconds(deadline, "the deadline") / 1e6
        self._revision = ""
        self._audit_key: object = None
        self._audit: Audit | None = None
        self._read()

    def _read(self) -> None:
        """Reads the graph and the settings."""
        plan = self._planner({})
        settings = read_settings(plan.graph.internal.origin.root, self._config)
        named = {name: Profile(**settings.profile(name).row()) for name in settings.profile_names()}
        self._base = plan
        self._profiles = {**named, plan.profile.name: plan.profile}
        revision = _revision_of(plan, self._profiles)
        if revision != self._revision:
            self._revision = revision
            self.mask = Mask(plan.graph)

    def form(self) -> dict[str, Any]:
        """What the page builds its controls from. Not yet masked."""
        declared = ("name", "type", "choices", "min", "max", "description")
        params = [{key: param.get(key) for key in declared} for param in self._params_of(self._base)]
        return {"profiles": list(self._profiles), "params": params, "most_attempts": MOST_ATTEMPTS}

    def answer(self, overrides: Overrides) -> dict[str, Any]:
        """The page's data, with the state of its controls. Not yet masked."""
        self._read()
        whole = self._revised(overrides)
        off = [(dependency, dependent) for dependency, dependent in overrides.get("off", ())]
        plan = whole.without_edges(off) if off else whole
        timeline = Timeline(self._simulate(plan, overrides, self._execute))
        # Failures, retries and edges that are off change no price.
        audit_key = (self._revision, overrides.get("params"), whole.profile, overrides.get("durations"))
        if audit_key != self._audit_key:
            self._audit = audit_of(whole)
            self._audit_key = audit_key
        data = page_data(timeline, self._title or title_of(whole.graph), self._audit, whole.graph, off)
        data["revision"] = self._revision
        data["controls"] = {
            "values": self._values(data["profile"], overrides),
            "disabled": self._disabled(timeline, data, overrides),
            "params": [(param["name"], _as_typed(self.mask.value(param["value"]))) for param in self._params_of(whole)],
            "durations": list(overrides.get("durations", {}).items()),
            "fail": list(overrides.get("fail", {}).items()),
            "choose": list(overrides.get("choose", {}).items()),
        }
        return data

    def _params_of(self, plan: Plan) -> list[dict[str, Any]]:
        return plan.graph.internal.origin.params if self._takes_params else []

    def _revised(self, overrides: Overrides) -> Plan:
        params = overrides.get("params")
        if params and not self._takes_params:
            raise UsageError("parameters are controls only with --execute")
        plan = self._planner(params) if params else self._base
        for id in (*overrides.get("durations", ()), *overrides.get("fail", ()), *overrides.get("choose", ())):
            if id not in plan.graph:
                raise UsageError(f"there is no node {_kernel.quote(id)}; if the graph has changed, reload the page")
        return plan.revised(
            self._profile(overrides),
            timings=overrides.get("durations"),
            attempts=overrides.get("attempts"),
            retry_delay=overrides.get("retry_delay"),
        )

    def _profile(self, overrides: Overrides) -> Profile:
        name = overrides.get("profile", self._base.profile.name)
        if name not in self._profiles:
            raise UsageError(f"there is no profile {_kernel.quote(name)}")
        changes: dict[str, Any] = {key: value for key, value in overrides.items() if key in ("budget", "gates")}
        if "workers" in overrides:
            changes["workers"] = overrides["workers"] or UNLIMITED_WORKERS
        return dataclasses.replace(self._profiles[name], **changes)

    def _simulate(self, plan: Plan, overrides: Overrides, execute: bool) -> RunResult:
        return plan.simulate(
            fail={id: 1 if how == "first" else None for id, how in overrides.get("fail", {}).items()},
            choose=overrides.get("choose"),
            fail_fast=overrides.get("fail_fast", self._fail_fast),
            deadline=overrides.get("deadline", self._deadline),
            execute=execute,
        )

    def _values(self, profile: dict[str, Any], overrides: Overrides) -> dict[str, object]:
        return {
            "profile": profile["name"],
            **{key: profile[key] for key in ("workers", "budget", "gates")},
            "attempts": overrides.get("attempts"),
            "retry_delay": overrides.get("retry_delay"),
            "fail_fast": overrides.get("fail_fast", self._fail_fast),
            "deadline": overrides.get("deadline", self._deadline),
        }

    def _disabled(self, timeline: Timeline, data: dict[str, Any], overrides: Overrides) -> dict[str, str]:
        """By control, why no setting of it would change this answer."""
        profile = timeline.plan.profile
        kinds = [event[2] for event in timeline.events]
        off = set(data["off"])
        has_gate = any(terms["gate"] and edge not in off for edge, terms in data["edges"]["terms"].items())
        has_cost = any("cost" in about for about in data["about"])
        has_deadline = overrides.get("deadline", self._deadline) is not None
        after_failure = kinds[kinds.index("failed") + 1 :] if "failed" in kinds else []
        # The first reason that holds for a control is given.
        reasons = [
            ("profile", len(self._profiles) == 1, "There is no other profile."),
            ("workers", not self._can_overlap(timeline, overrides), "No two nodes can run at once."),
            ("budget", not has_gate and not has_cost, "Nothing has a cost or a gate."),
            ("budget", profile.gates != "honor", "A budget needs the policy honor."),
            # With costs but no gate, the user may still need to choose `honor` in order to set a budget.
            ("gates", not has_gate and (profile.gates == "honor" or not has_cost), "There is no cost gate."),
            ("gates", profile.budget is not None, "Under a budget, gates are honored."),
            ("duration", not timeline.is_timed, _NO_DURATIONS),
            ("attempts", all(span.outcome != "failed" for span in timeline.spans), "No attempt fails."),
            ("retry_delay", "retrying" not in kinds, "Nothing is retried."),
            ("retry_delay", not timeline.is_timed, _NO_DURATIONS),
            ("fail_fast", "failed" not in kinds, "No node runs out of attempts."),
            ("fail_fast", all(kind == "blocked" for kind in after_failure), "Nothing is left to cancel."),
            ("deadline", not timeline.is_timed and not has_deadline, _NO_DURATIONS),
        ]
        return {control: reason for control, holds, reason in reversed(reasons) if holds}

    def _can_overlap(self, timeline: Timeline, overrides: Overrides) -> bool:
        """Whether a second worker has, or would have, anything to do."""
        plan = timeline.plan
        if plan.workers > 1:
            return any(span.worker > 0 for span in timeline.spans)
        if self._execute and plan.graph.internal.nodes.having("choices"):
            # The branches' functions decide that, and they are not called just to enable a control.
            return True
        wider = plan.revised(dataclasses.replace(plan.profile, workers=2))
        return any(event[4] for event in self._simulate(wider, overrides, False).internal.scheduler.events(0))


def _revision_of(plan: Plan, profiles: Mapping[str, Profile]) -> str:
    """A digest of all that an answer depends on, other than the controls."""
    estimates = [(node, plan.internal.kernel.estimate(node)) for node in plan.internal.kernel.ranking()]
    return _kernel.digest_bytes(plan.graph.internal.kernel.document() + repr((estimates, profiles)).encode())


def _as_typed(value: object) -> object:
    """The control for a list is a text box."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
