"""The JSON data that the page shows. It refers to nodes, edges and repeated texts by their index."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from ..analysis.audit import Audit
from ..graph import Graph
from ..profile import UNLIMITED_WORKERS
from ..results import RunResult
from . import excerpts
from .audit_table import table_of
from .timeline import Timeline

# Not `env` or `with`: people write tokens there, and a report is made to be passed on.
_SHOWN_KEYS = (
    *("description", "run", "call", "tags", "inputs", "outputs", "choices"),
    *("trigger", "locks", "cost", "timeout", "effect", "interactive", "service", "teardown"),
)
_MOST_REASONS = 5
_NO_DURATIONS = (
    "No node has a duration, so each attempt counts as one step. Give nodes an `estimate`, or pass `--timings`."
)


class _Interner(dict[str, int]):
    """Gives each text an index when it is first looked up."""

    def __missing__(self, text: str) -> int:
        index = self[text] = len(self)
        return index

    def index(self, text: str | None) -> int | None:
        return None if text is None else self[text]


def page_data(
    timeline: Timeline, title: str, audit: Audit | None, whole: Graph, off: Iterable[tuple[str, str]] = ()
) -> dict[str, Any]:
    """Not yet masked. `whole` is the plan's graph with the edges that are switched `off`."""
    plan = timeline.plan
    result = timeline.result
    texts = _Interner()
    kinds = _Interner()
    node_by_id = {
        id: node for node, id in enumerate(whole.internal.nodes.ids()) if plan.internal.kernel.is_selected(node)
    }
    # The page relies on this being dependency order.
    ids = [id for id in whole.order() if id in node_by_id]
    index_by_id = {id: index for index, id in enumerate(ids)}
    index = {node: index_by_id[id] for id, node in node_by_id.items()}
    bodies = json.loads(whole.internal.kernel.document())["nodes"]
    edges, terms = _edges(ids, bodies, index_by_id)
    _, nodes, names, attempts, workers, causes = zip(*timeline.events, strict=True) if timeline.events else [()] * 6

    def edge_between(dependency: str, dependent: str) -> int | None:
        return edges.get((index_by_id.get(dependency, -1), index_by_id.get(dependent, -1)))

    record = timeline.record
    reasons = record.internal.reasons.items() if record else ()
    files = excerpts.files(record) if record else {}
    return {
        "title": title,
        "run_id": result.run_id,
        "verdict": result.verdict,
        "spent": result.spent,
        "timed": timeline.is_timed,
        "end": timeline.end,
        "notes": _notes(timeline),
        "fingerprints": {"graph": whole.fingerprint()},
        "profile": {
            "name": plan.profile.name,
            "workers": None if plan.workers >= UNLIMITED_WORKERS else plan.workers,
            "budget": plan.profile.budget,
            "gates": plan.profile.gates,
        },
        "ids": ids,
        "barriers": sorted(index[node] for node in timeline.barriers if node in index),
        "about": [_about(bodies[id], plan.internal.kernel.estimate(node_by_id[id])) for id in ids],
        "edges": {"from": [edge[0] for edge in edges], "to": [edge[1] for edge in edges], "terms": terms},
        "off": [edge for pair in off if (edge := edge_between(*pair)) is not None],
        "critical": [index[node] for node in timeline.critical_path],
        "critical_length": timeline.critical_length,
        "events": {
            "time": timeline.times,
            "node": [index[node] for node in nodes],
            "kind": [kinds[name] for name in names],
            "attempt": attempts,
            "worker": workers,
            "cause": [texts.index(cause) for cause in causes],
            "kinds": list(kinds),
        },
        "attempts": [
            (span.first, len(timeline.events) if span.last is None else span.last, span.outcome)
            for span in timeline.spans
        ],
        "values": {index_by_id[id]: text for id, text in excerpts.values(result).items()},
        "logs": {index[node]: logs for node, logs in excerpts.logs(timeline).items()},
        "artifacts": {index_by_id[id]: listing for id, listing in files.items()},
        "reasons": {
            index[node]: [text for *_, text in changes[:_MOST_REASONS]] for node, changes in reasons if node in index
        },
        "reads": {index_by_id[id]: listing for id, listing in (excerpts.reads(record) if record else {}).items()},
        "findings": _findings(result, index_by_id),
        "hidden": _hidden_edges(result, audit, index_by_id),
        "audit": None if audit is None else table_of(audit, edge_between, texts.index),
        "texts": list(texts),
    }


def _notes(timeline: Timeline) -> list[str]:
    if timeline.record is None or not timeline.record.shards:
        return [] if timeline.is_timed or not timeline.spans else [_NO_DURATIONS]
    lanes = []
    first = 0
    for shard in timeline.record.shards:
        lanes.append(f"{shard.plan.shard} from worker {first}")
        first += shard.plan.workers
    return [f"The shards are shown side by side: {', '.join(lanes)}. A node that was in several is shown once."]


def _findings(result: RunResult, index_by_id: dict[str, int]) -> dict[int, list[tuple[str, str, str]]]:
    found: dict[int, list[tuple[str, str, str]]] = {}
    for finding in result.findings:
        if (node := index_by_id.get(finding.nodes[0])) is not None:
            found.setdefault(node, []).append((finding.code, finding.message, finding.help))
    return found


def _hidden_edges(result: RunResult, audit: Audit | None, index_by_id: dict[str, int]) -> list[tuple[int, int]]:
    """A run shows its own, and a simulation those of the latest results."""
    if result.run_id is not None:
        pairs = [(finding.nodes[-1], finding.nodes[0]) for finding in result.findings if finding.code == "hidden-edge"]
    else:
        pairs = [(edge.dependency, edge.dependent) for edge in audit.hidden_edges] if audit is not None else []
    return [
        (index_by_id[first], index_by_id[second]) for first, second in pairs if {first, second} <= index_by_id.keys()
    ]


def _edges(
    ids: list[str], bodies: dict[str, Any], index_by_id: dict[str, int]
) -> tuple[dict[tuple[int, int], int], dict[int, dict[str, Any]]]:
    """Each edge's index, by its two ends, and the terms of those that are not plain."""
    edges: dict[tuple[int, int], int] = {}
    terms = {}
    for dependent, id in enumerate(ids):
        for need in bodies[id].get("needs", ()):
            is_plain = isinstance(need, str)
            dependency = index_by_id[need if is_plain else need["node"]]
            edge = edges.setdefault((dependency, dependent), len(edges))
            if not is_plain and edge not in terms:
                when = [need["when"]] if isinstance(need.get("when"), str) else need.get("when")
                terms[edge] = {"gate": need.get("intent") == "cost_gate", "why": need.get("why"), "when": when}
    return edges, terms


def _about(body: dict[str, Any], estimate: float) -> dict[str, Any]:
    """The page quotes the words of a command. Quotes that were added here could hide a secret from the mask."""
    about = {key: body[key] for key in _SHOWN_KEYS if body.get(key)}
    if isinstance(about.get("run"), list):
        about["run"] = [str(word) for word in about["run"]]
    if "resources" in body:
        about["resources"] = [f"{name} {amount:,}" for name, amount in body["resources"].items()]
    if "retry" in body:
        about["retry"] = f"{body['retry']['attempts']} attempts"
    if estimate:
        about["estimate"] = estimate
    return about
