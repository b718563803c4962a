"""What the page is told, as JSON data. It knows nodes, edges and repeated texts by their positions."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterable
from typing import Any

from .. import _kernel
from ..analysis.audit import Audit
from ..execution.values import masked, secrets_of
from ..graph import Graph
from ..profile import UNLIMITED_WORKERS
from . import yields
from .audit_table import table_of
from .course import Course

# Not `env` or `with`: people write tokens there, and a report is made to be passed on.
_ABOUT = ("description", "run", "call", "tags", "inputs", "outputs", "choices", "trigger", "locks", "cost", "timeout")
_REASONS = 5
_NO_DURATIONS = (
    "No node has a duration, so each attempt counts as one step. Give nodes an `estimate`, or pass `--timings`."
)


class Numbering(dict[str, int]):
    """Gives each text a number as it is looked up."""

    def __missing__(self, text: str) -> int:
        number = self[text] = len(self)
        return number

    def of(self, text: str | None) -> int | None:
        return None if text is None else self[text]


def story_of(
    course: Course, title: str, audit: Audit | None, whole: Graph, off: Iterable[tuple[str, str]] = ()
) -> dict[str, Any]:
    """`whole` is the plan's graph with the edges that are `off`."""
    plan, result, texts, kinds = course.plan, course.result, Numbering(), Numbering()
    nodes, secrets = whole._nodes, secrets_of(whole._nodes)
    # In dependency order, which the page relies on.
    numbers = {id: number for number, id in enumerate(nodes.ids()) if plan._plan.is_selected(number)}
    ids = [id for id in whole.order() if id in numbers]
    place_of_id = {id: place for place, id in enumerate(ids)}
    place = {number: place_of_id[id] for id, number in numbers.items()}
    bodies = json.loads(whole._graph.document())["nodes"]
    edges, terms = _edges(ids, bodies, place_of_id)
    estimates = [plan._plan.estimate(numbers[id]) for id in ids]
    _, subjects, names, attempts, workers, causes = zip(*course.events, strict=True) if course.events else [()] * 6

    def edge_between(dependency: str, dependent: str) -> int | None:
        return edges.get((place_of_id.get(dependency, -1), place_of_id.get(dependent, -1)))

    profile, record = plan.profile, course.record
    reasons = record._reasons.items() if record else ()
    return {
        "title": title,
        "run_id": result.run_id,
        "verdict": result.verdict,
        "spent": result.spent,
        "timed": course.is_timed,
        "end": course.end,
        "notes": [] if course.is_timed or not course.spans else [_NO_DURATIONS],
        "fingerprints": {"graph": whole.fingerprint()},
        "profile": {
            "name": profile.name,
            "workers": None if plan.workers >= UNLIMITED_WORKERS else plan.workers,
            "budget": profile.budget,
            "gates": profile.gates,
        },
        "ids": ids,
        "about": [_about(bodies[id], estimate, secrets) for id, estimate in zip(ids, estimates, strict=True)],
        "edges": {"from": [edge[0] for edge in edges], "to": [edge[1] for edge in edges], "terms": terms},
        "off": [edge for pair in off if (edge := edge_between(*pair)) is not None],
        "critical": [place[node] for node in course.critical_path],
        "critical_length": course.critical_length,
        "events": {
            "time": course.times,
            "node": [place[node] for node in subjects],
            "kind": [kinds[name] for name in names],
            "attempt": attempts,
            "worker": workers,
            "cause": [texts.of(cause) for cause in causes],
            "kinds": list(kinds),
        },
        "attempts": [
            (span.first, len(course.events) if span.last is None else span.last, span.outcome) for span in course.spans
        ],
        "values": {place_of_id[id]: text for id, text in yields.values(result).items()},
        "logs": {place[node]: logs for node, logs in yields.logs(course).items()},
        "artifacts": {place_of_id[id]: left for id, left in (yields.files(record) if record else {}).items()},
        "reasons": {
            place[node]: [text for *_, text in changes[:_REASONS]] for node, changes in reasons if node in place
        },
        "audit": None if audit is None else table_of(audit, edge_between, texts.of),
        "texts": list(texts),
    }


def _edges(
    ids: list[str], bodies: dict[str, Any], place_of_id: dict[str, int]
) -> tuple[dict[tuple[int, int], int], dict[int, dict[str, Any]]]:
    """Each edge's position, by its two ends, and the terms of those that are not plain."""
    edges: dict[tuple[int, int], int] = {}
    terms = {}
    for dependent, id in enumerate(ids):
        for need in bodies[id].get("needs", ()):
            is_plain = isinstance(need, str)
            edge = edges.setdefault((place_of_id[need if is_plain else need["node"]], dependent), len(edges))
            if not is_plain and edge not in terms:
                when = [need["when"]] if isinstance(need.get("when"), str) else need.get("when")
                terms[edge] = {"gate": need.get("intent") == "cost_gate", "why": need.get("why"), "when": when}
    return edges, terms


def _about(body: dict[str, Any], estimate: float, secrets: _kernel.Secrets) -> dict[str, Any]:
    about = {key: body[key] for key in _ABOUT if body.get(key)}
    # A secret's value may also have been given as a parameter.
    if isinstance(about.get("run"), list):
        about["run"] = shlex.join(masked(str(word), secrets) for word in about["run"])
    elif "run" in about:
        about["run"] = masked(about["run"], secrets)
    if "resources" in body:
        about["resources"] = [f"{name} {amount:,}" for name, amount in body["resources"].items()]
    if "retry" in body:
        about["retry"] = f"{body['retry']['attempts']} attempts"
    if body.get("effect"):
        about["effect"] = "yes"
    if estimate:
        about["estimate"] = estimate
    return about
