"""Tests edges by experiment: a node that gives the same result without a parent's outputs takes no files from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .._kernel import quote
from ..errors import UsageError
from ..execution.staged import ancestors, providers
from ..records.record import Record, each_run
from ..results import SUCCESSES

if TYPE_CHECKING:
    from ..graph import Graph
    from .audit import AuditedEdge

Ends = tuple[str, str]
# `unused`, `used` or `untested`, and the detail.
Proof = tuple[str, str]


def prove(graph: Graph, edges: Iterable[AuditedEdge], workers: int | None) -> dict[Ends, Proof]:
    """A proof for each edge into a node that was observed or can be replayed, unless it has evidence and no files."""
    if graph.internal.imported:
        raise UsageError("an imported graph has no commands to run, so nothing in it can be proved")
    proofs: dict[Ends, Proof] = {}
    # For each dependent: each dependency, with the nodes whose outputs come by way of it.
    wanted = defaultdict[str, dict[str, tuple[str, ...]]](dict)
    for edge in edges:
        ends = (edge.dependency, edge.dependent)
        dependent = _number(graph, edge.dependent)
        can_replay = graph.internal.nodes.is_cached(dependent) and graph.internal.nodes.texts(dependent, "outputs")
        if edge.observed == "crossed":
            files = next((found.detail for found in edge.evidence if found.kind == "observed"), None)
            proofs[ends] = "used", f"observed: {files}" if files else "observed"
            continue
        if not can_replay and edge.observed is None:
            continue
        sources = {id: graph[id] for id in _sources(graph, edge.dependency)}
        writers = tuple(id for id, node in sources.items() if node.outputs)
        writers += tuple(id for id in _only_behind(graph, edge) if graph[id].outputs and id not in writers)
        if installer := next((id for id, node in sources.items() if node.effect or node.cache is False), None):
            proofs[ends] = "untested", f"what {quote(installer)} leaves behind can't be withheld"
        elif not writers and edge.evidence:
            continue
        elif edge.observed is not None:
            proofs[ends] = "unused", ""
        else:
            wanted[edge.dependent][edge.dependency] = writers
    for record, ids in _records(graph, set(wanted)):
        proofs.update(_experiment(record, {id: wanted.pop(id) for id in ids}, workers))
    for id, parents in wanted.items():
        reason = f"no recorded run has a result of {quote(id)} as it is defined now; run it first"
        proofs.update({(parent, id): ("untested", reason) for parent in parents})
    return proofs


def _number(graph: Graph, id: str) -> int:
    return graph.internal.nodes.matching([id])[0]


def _sources(graph: Graph, id: str) -> list[str]:
    """A barrier hands on the outputs of the nodes behind it."""
    node = graph[id]
    return (
        [id] if node.run or node.call else graph.internal.nodes.ids(providers(graph.internal.nodes, _number(graph, id)))
    )


def _only_behind(graph: Graph, edge: AuditedEdge) -> list[str]:
    """The ancestors that the dependent would no longer wait for without the edge. Their outputs come by way of it."""
    nodes = graph.internal.nodes
    dependency = _number(graph, edge.dependency)
    others = set(nodes.correctness_parents(_number(graph, edge.dependent))) - {dependency}
    kept = others.union(*(ancestors(nodes, parent) for parent in others))
    return nodes.ids([node for node in ancestors(nodes, dependency) if node not in kept])


def _records(graph: Graph, ids: set[str]) -> Iterator[tuple[Record, list[str]]]:
    """For each node, the latest run in which it succeeded with the definition and the parents that it has now."""
    fingerprints = graph.fingerprints()
    for record in each_run(graph.internal.origin.root):
        if not ids:
            return
        result = record.result
        then = record.graph.fingerprints()
        found = [id for id in ids if id in result and result[id].state in SUCCESSES and then[id] == fingerprints[id]]
        if found:
            ids = ids.difference(found)
            yield record, sorted(found)


def _experiment(
    record: Record, wanted: dict[str, dict[str, tuple[str, ...]]], workers: int | None
) -> dict[Ends, Proof]:
    trials = defaultdict[tuple[str, ...], list[Ends]](list)
    for id, parents in wanted.items():
        for parent, writers in parents.items():
            # A gate is no part of a fingerprint, so the run may not have had it.
            trials[tuple(writer for writer in writers if writer in record.graph)].append((parent, id))
    proofs: dict[Ends, Proof] = {}
    for writers, edges in trials.items():
        replay = record.replay({id for _, id in edges}, without=writers, workers=workers)
        for parent, id in edges:
            outcome = replay[id].outcome
            reason = replay[id].reason or ""
            if outcome == "different" and writers:
                proofs[parent, id] = "used", f"without the outputs of {quote(parent)}, {reason}"
            else:
                proofs[parent, id] = ("unused", "") if outcome == "identical" else ("untested", reason)
    # A difference proves nothing about a node that differs from one run to the next.
    if suspects := {id for (_, id), proof in proofs.items() if proof[0] == "used"}:
        control = record.replay(suspects, workers=workers)
        for (parent, id), (verdict, _) in proofs.items():
            if verdict == "used" and control[id].outcome != "identical":
                proofs[parent, id] = "untested", f"even with every input, {control[id].reason}"
    return proofs
