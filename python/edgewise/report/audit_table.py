"""The audit of a plan's edges, as the page's table takes it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from .. import _kernel
from ..analysis.audit import Audit, AuditedEdge, EdgeGroup, audit
from ..plan import Plan

_NAMED = 8
# The page gets this many of the costliest edges, and as many again of those without evidence.
MOST_ROWS = 2000


def audit_of(plan: Plan, measured: Mapping[str, float] | None = None) -> Audit | None:
    """Audits the edges among the plan's nodes. Durations that were `measured` replace the plan's."""
    if plan.graph.internal.origin.is_recorded_import:
        return None
    ids = plan.internal.kernel.ids()
    estimated = set(plan.graph.internal.nodes.having("estimate"))
    lengths = (
        (id, node, plan.internal.kernel.estimate(node))
        for id, node in zip(ids, plan.internal.kernel.ranking(), strict=True)
    )
    timings = {id: seconds for id, node, seconds in lengths if seconds or node in estimated}
    profile = dataclasses.replace(plan.profile, workers=plan.workers)
    select = None if len(ids) == len(plan.graph) else ids
    return audit(plan.graph, profile, select, timings={**timings, **(measured or {})}) if ids else None


def table_of(
    found: Audit, edge_between: Callable[[str, str], int | None], text_index: Callable[[str | None], int | None]
) -> dict[str, Any]:
    """A row refers to its edge and its texts by their indexes. It has no advice if the edge should stay as it is."""

    def length(priced: AuditedEdge | EdgeGroup) -> float | None:
        return priced.steps if found.unit == "steps" else priced.delay

    def row(edge: AuditedEdge) -> tuple[object, ...]:
        evidence = [text_index(f"{each.kind}: {each.detail}") for each in edge.evidence]
        evidence += [text_index(f"not understood: {gap}") for gap in edge.gaps]
        advice = None if edge.suggested is edge.intent else edge.suggested.replace("_", " ")
        flags = map(int, (edge.implied, edge.conditional, edge.relaxable, edge.observed == "uncrossed"))
        position = edge_between(edge.dependency, edge.dependent)
        return position, length(edge), evidence, text_index(advice), text_index(edge.reason), *flags

    def group(edges: EdgeGroup) -> dict[str, Any]:
        return {
            "edges": [edge_between(*ends) for ends in edges.edges],
            "isAll": edges.kind == "all",
            "delay": length(edges),
            "conditional": edges.conditional,
            "reason": text_index(f"as a gate, {edges.reason}" if edges.reason else "they cost more together"),
        }

    costliest = (*found.first(MOST_ROWS), *found.first(MOST_ROWS, without_evidence=True))
    listed = list({(edge.dependency, edge.dependent): edge for edge in costliest}.values())
    notes = _notes(found)
    if len(listed) < len(found):
        notes.append(f"This page holds the {len(listed):,} costliest edges; `edgewise audit --all` lists every one.")
    if any(edge.conditional for edge in listed) or any(edges.conditional for edges in found.groups):
        notes.append("* This delay involves a node that does not always run.")
    return {
        "rows": [row(edge) for edge in listed],
        "groups": [group(edges) for edges in found.groups],
        "count": len(found),
        "bare": found.without_evidence,
        "notes": notes,
    }


def _notes(found: Audit) -> list[str]:
    looked_for = "; ".join(found.looked_for) or "nothing, since this format shows only the edges"
    notes = [
        "An edge's delay is how much shorter the simulated run is without it, when every node succeeds.",
        f"No evidence never means safe to remove. Looked for: {looked_for}.",
    ]
    if found.untimed:
        more = f" and {len(found.untimed) - _NAMED:,} more" if len(found.untimed) > _NAMED else ""
        notes.append(f"No duration, so counted as 0 s: {', '.join(map(_kernel.quote, found.untimed[:_NAMED]))}{more}.")
    if found.unpriced:
        notes.append(f"Edges that looked less promising got no price: {found.unpriced:,} of them.")
    return notes
