"""For each edge: what crosses it, what it costs, and what it should be."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from .. import _kernel
from ..errors import UsageError
from ..graph import Draft, Graph, as_list
from ..importers.details import Evidence
from ..model import Intent
from ..plan import known_timings
from ..profile import Profile, compiled
from ..reading import given
from .latest import state_folders
from .timings import resolve

if TYPE_CHECKING:
    from ..graph import StrPath
    from .timings import Sources

Protection = Literal["effect", "environment", "write_permissions", "secrets", "publishes", "collector", "after_failure"]
Basis = Literal[
    "evidence",
    "protected",
    "opaque",
    "gate",
    "unknowable",
    "explained",
    "uncrossed",
    "unused",
    "after_change",
    "undeclared_inputs",
    "may_act",
    "may_prepare",
    "shared_host",
    "upstream",
    "shared_resource",
    "only_orders",
    "unexplained",
]


@dataclass(frozen=True, slots=True)
class GateBalance:
    """What a gate saves when it fails: seconds of work (or steps), and `cost`.

    `break_even` is the share of runs in which it must fail to pay for its wait, with a second of waiting counted as
    a second of work. `pays` is `None` where that takes a failure rate, or a price on time.
    """

    saved: float | None
    saved_steps: float | None
    saved_cost: float
    break_even: float | None
    failure_rate: float | None
    pays: bool | None


@dataclass(frozen=True, slots=True)
class AuditedEdge:
    """`evidence` is empty if none was found, which does not mean that nothing crosses the edge. `gaps` then says
    what was not understood at its ends. `basis` names the rule behind `suggested` and `reason`.

    `delay` is the seconds by which the simulated run shortens without the edge. If no node has a duration, `steps`
    has the figure instead. Both are `None` if there was no time to price the edge. For a dependency that nothing
    uses, `freed` is the number of members that depend on it only through this edge.

    `observed` is what the latest results showed: `crossed`; `uncrossed`; or `unread`, if the dependent used no file of
    the dependency's, but something else may cross.
    """

    dependency: str
    dependent: str
    intent: Intent
    evidence: tuple[Evidence, ...]
    gaps: tuple[str, ...]
    delay: float | None
    steps: float | None
    conditional: bool
    gate: GateBalance | None
    observed: Literal["crossed", "uncrossed", "unread"] | None
    freed: int | None
    implied: bool
    protected: Protection | None
    relaxable: bool
    basis: Basis
    suggested: Intent
    reason: str
    proof: Literal["unused", "used", "untested"] | None
    proof_detail: str | None
    file: str | None
    line: int | None


@dataclass(frozen=True, slots=True)
class EdgeGroup:
    """Relaxable edges, each `(dependency, dependent)`, that cost more together than any does alone."""

    kind: Literal["fan_out", "fan_in", "all"]
    node: str | None
    edges: tuple[tuple[str, str], ...]
    delay: float | None
    steps: float | None
    conditional: bool
    gate: GateBalance | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class HiddenEdge:
    """The dependent was seen to use `count` files of a node that it does not wait for. `files` has the first few."""

    dependency: str
    dependent: str
    files: tuple[str, ...]
    count: int


def _edge(row: dict[str, Any]) -> AuditedEdge:
    row.update(
        dependency=row.pop("from"),
        dependent=row.pop("to"),
        intent=Intent(row["intent"]),
        suggested=Intent(row["suggested"]),
        evidence=tuple(Evidence(**found) for found in row["evidence"]),
        gaps=tuple(row["gaps"]),
        gate=row["gate"] and GateBalance(**row["gate"]),
    )
    return AuditedEdge(**row)


def _group(row: dict[str, Any]) -> EdgeGroup:
    edges = tuple((edge["from"], edge["to"]) for edge in row["edges"])
    return EdgeGroup(**{**row, "edges": edges, "gate": row["gate"] and GateBalance(**row["gate"])})


class Audit:
    """What `audit` found. Index it with `(dependency, dependent)` for one edge."""

    def __init__(self, audit: _kernel.Audit, unmatched: tuple[str, ...]) -> None:
        self._audit = audit
        self._summary = summary = {**json.loads(audit.summary()), "unmatched": list(unmatched)}
        self.unit: Literal["seconds", "steps"] = summary["unit"]
        self.makespan: float | None = summary["makespan"]
        """The seconds that the simulated run takes with every edge. Without durations, `steps` has its length."""
        self.steps: float | None = summary["steps"]
        self.workers: int | None = summary["workers"]
        """`None` stands for no limit."""
        self.looked_for: tuple[str, ...] = tuple(summary["looked_for"])
        self.untimed: tuple[str, ...] = tuple(summary["untimed"])
        """The nodes that count as no time, since they have no duration while others do."""
        self.unmatched = unmatched
        """The names in the timings that fit no node."""
        self.unpriced: int = summary["unpriced"]
        self.without_evidence: int = summary["without_evidence"]
        """The number of edges with no evidence, whose ends were understood in full."""
        self.opaque: int = summary["opaque"]
        """The number of edges with `gaps`."""
        self.uncrossed: int = summary["uncrossed"]
        """The number of edges that nothing was observed to cross. They count among those without evidence."""
        self.hidden_edges = tuple(
            HiddenEdge(row["from"], row["to"], tuple(row["files"]), row["count"]) for row in summary["hidden_edges"]
        )

    @cached_property
    def edges(self) -> tuple[AuditedEdge, ...]:
        """Costliest first, and those without a price last."""
        return tuple(self.first(len(self)))

    def first(self, count: int, *, without_evidence: bool = False) -> list[AuditedEdge]:
        """The costliest edges, at no expense for the others."""
        return [_edge(row) for row in json.loads(self._audit.edges(max(count, 0), without_evidence))]

    @cached_property
    def groups(self) -> tuple[EdgeGroup, ...]:
        """Costliest first."""
        return tuple(map(_group, json.loads(self._audit.groups())))

    @cached_property
    def _by_ends(self) -> dict[tuple[str, str], AuditedEdge]:
        return {(edge.dependency, edge.dependent): edge for edge in self.edges}

    def __getitem__(self, ends: tuple[str, str]) -> AuditedEdge:
        return self._by_ends[ends]

    def __iter__(self) -> Iterator[AuditedEdge]:
        return iter(self.edges)

    def __len__(self) -> int:
        return len(self._audit)

    def to_json(self) -> str:
        """What `audit --format json` prints."""
        edges = self._audit.edges(len(self), False).decode()
        groups = self._audit.groups().decode()
        rest = json.dumps(self._summary, ensure_ascii=False, separators=(",", ":"))
        return f'{{"edges":{edges},"groups":{groups},{rest[1:]}'

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = json.loads(self.to_json())
        return data

    def __repr__(self) -> str:
        return f"<Audit of {len(self)} edges, {self.without_evidence} without evidence>"


def audit(
    graph: Graph | Draft | StrPath,
    profile: Profile | None = None,
    select: str | Iterable[str] | None = None,
    *,
    exclude: str | Iterable[str] = (),
    timings: Mapping[str, float] | Sources | None = None,
    failure_rates: Mapping[str, float] | None = None,
    limit: int | None = None,
    prove: bool = False,
) -> Audit:
    """Looks for evidence on each edge, prices it under the profile, and suggests an intent.

    Without a selection every node counts, effects too. A draft must be valid, and adds each edge's file and line.
    `timings` are seconds by id, or what `read_timings` reads. `failure_rates` maps selectors to the share of runs in
    which those nodes fail. `limit` is the most edges that get a simulation of their own.

    Nothing runs, unless `prove` is set: then, where observation does not tell, recorded nodes are replayed in staging
    without a parent's outputs.
    """
    graph = given(graph)
    draft = graph.internal.kernel if isinstance(graph, Draft) else graph.internal.imported
    graph = graph.validate() if isinstance(graph, Draft) else graph
    if limit is not None and limit < 0:
        raise UsageError(f"the limit counts edges, and can't be {limit}")
    if draft and graph.internal.origin.file is not None:
        draft = _kernel.with_import_evidence(draft, graph.internal.origin.root) or draft
    measured = resolve(timings, graph)
    nodes = graph.internal.nodes
    rates = {node: rate for id, rate in measured.failure_rates.items() if (node := nodes.find(id)) is not None}
    for selector, rate in (failure_rates or {}).items():
        if not 0 <= rate <= 1:
            raise UsageError(f"a failure rate is a share from 0 to 1, not {rate!r}")
        rates.update(dict.fromkeys(nodes.matching([selector]), rate))
    host = compiled(profile)
    selectors = as_list(select)
    unwanted = as_list(exclude)
    known = known_timings(graph, measured)
    valid = graph.internal.kernel
    state = None if graph.internal.imported else state_folders(graph.internal.origin.root, profile)

    def audited(proofs: dict[tuple[int, int], tuple[str, str]], most: int | None) -> Audit:
        found = _kernel.Audit(valid, draft, host, selectors, unwanted, known, rates, proofs, most, state)
        return Audit(found, measured.unmatched)

    proofs = {}
    if prove:
        from . import prove as proving

        for ends, proof in proving.prove(graph, audited({}, 0), profile.workers if profile else None).items():
            proofs[nodes.matching([ends[0]])[0], nodes.matching([ends[1]])[0]] = proof
    return audited(proofs, None if limit is None else min(limit, sys.maxsize))
