"""Graphs from and to what other code holds: pairs, arrays, mappings, networkx and rustworkx.

Ids and edges travel, and with each edge its `intent` and its `why`. No other library is imported until it is asked for.
"""

from __future__ import annotations

import sys
from array import array
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .. import _kernel
from ..errors import UsageError

if TYPE_CHECKING:
    from ..model import Edge

_CARRIED = ("intent", "why")


def from_edges(edges: Iterable[Any], nodes: Iterable[Any], id: Callable[[Any], str] | None) -> _kernel.Draft:
    if isinstance(edges, Mapping):
        raise UsageError("`from_edges` takes pairs; give a mapping of ids to their needs to `from_mapping`")
    found, pairs, thirds = _kernel.number_edges([nodes] if isinstance(nodes, str) else nodes, edges)
    ids = list(map(id, found)) if id else [node if type(node) is str else _id_of(node) for node in found]
    numbers = memoryview(pairs).cast("I")
    terms = {position: _terms(ids[numbers[2 * position]], third) for position, third in thirds}
    return _kernel.draft_of_arrays(_integers(numbers), None, ids, {at: edge for at, edge in terms.items() if edge})


def _id_of(node: object) -> str:
    """The text of most other objects holds their address, which would give each process its own fingerprint."""
    if isinstance(node, str):
        return str.__str__(node)
    if hasattr(node, "__index__") and not isinstance(node, bool):
        return str(node.__index__())
    raise UsageError(f"a node is text or an integer, not {node!r:.80}; pass `id=`, a function that names each node")


def _terms(dependency: str, third: object) -> dict[str, object] | None:
    """The third item of an edge is its intent, or its attributes."""
    if isinstance(third, Mapping):
        given = {key: third[key] for key in _CARRIED if third.get(key) is not None}
    else:
        given = {} if third is None else {"intent": third}
    return {"node": dependency, **given} if given and given != {"intent": "correctness"} else None


def from_arrays(sources: Any, targets: Any, ids: Iterable[str] | None) -> _kernel.Draft:
    names = None if ids is None else list(ids)
    if targets is None:
        pairs = _view(sources)
        if pairs.nbytes and (pairs.shape or ())[1:] != (2,):
            raise UsageError(f"one array of edges has the shape (n, 2), not {pairs.shape}; or give sources and targets")
        return _kernel.draft_of_arrays(_integers(pairs), None, names, {})
    views = _view(sources), _view(targets)
    if any(view.ndim != 1 for view in views):
        raise UsageError(f"sources and targets have one dimension each, not {views[0].ndim} and {views[1].ndim}")
    return _kernel.draft_of_arrays(_integers(views[0]), _integers(views[1]), names, {})


def _view(numbers: Any) -> memoryview:
    try:
        return memoryview(numbers)
    except TypeError:
        pass
    try:
        return memoryview(array("q", numbers))
    except (TypeError, OverflowError) as error:
        raise UsageError(f"an array of edges holds node numbers: {error}") from None


def _integers(view: memoryview) -> tuple[bytes, int, bool, bool]:
    order = view.format[:-1]
    code = view.format[-1:]
    if not view.nbytes:
        return b"", 1, False, False
    if order not in ("", "@", "=", "<", ">", "!") or code not in "bhilqnBHILQN":
        raise UsageError(f"an array of edges holds integers, and this one has the format {view.format!r}")
    is_big_endian = order in (">", "!") or (order != "<" and sys.byteorder == "big")
    return view.tobytes(), view.itemsize, code.islower(), is_big_endian


def from_networkx(graph: Any, id: Callable[[Any], str] | None) -> _kernel.Draft:
    if not graph.is_directed():
        raise UsageError("the edges of an undirected graph don't say which node needs which; give a DiGraph")
    return from_edges((edge if edge[2] else edge[:2] for edge in graph.edges(data=True)), graph, id)


def from_rustworkx(graph: Any, id: Callable[[Any], str] | None) -> _kernel.Draft:
    if not hasattr(graph, "in_degree"):
        raise UsageError("the edges of an undirected graph don't say which node needs which; give a PyDiGraph")
    # Indices have gaps once a node was removed, and payloads need not be hashable.
    payloads = dict(zip(graph.node_indices(), graph.nodes(), strict=True))

    def name(index: int) -> str:
        payload = payloads[index]
        return id(payload) if id else _id_of(index if payload is None else payload)

    edges = (edge if isinstance(edge[2], Mapping) else edge[:2] for edge in graph.weighted_edge_list())
    return from_edges(edges, payloads, name)


def arrays(nodes: _kernel.Nodes) -> tuple[memoryview, memoryview]:
    sources, targets = _kernel.edge_arrays(nodes)
    return memoryview(sources).cast("I"), memoryview(targets).cast("I")


def pairs(nodes: _kernel.Nodes, intent: str | None = None) -> list[tuple[str, str]]:
    id_of = nodes.ids().__getitem__
    (sources, targets) = arrays(nodes)
    every = list(zip(map(id_of, sources), map(id_of, targets), strict=True))
    if intent is None:
        return every
    from ..model import Intent

    wanted = Intent(intent)
    gates = {position for position, _, is_gate, _ in _kernel.edge_terms(nodes) if is_gate}
    of = (Intent.CORRECTNESS, Intent.COST_GATE)
    return [pair for position, pair in enumerate(every) if of[position in gates] is wanted]


def mapping(nodes: _kernel.Nodes) -> dict[str, list[str | Edge]]:
    needs: dict[str, list[Any]] = _kernel.needs_by_id(nodes)
    if described := _kernel.edge_terms(nodes):
        from ..model import Edge

        _, targets = arrays(nodes)
        for position, nth, is_gate, why in described:
            row = needs[nodes.id(targets[position])]
            row[nth] = Edge(row[nth], "cost_gate" if is_gate else "correctness", why)
    return needs


def _attributes(nodes: _kernel.Nodes, count: int) -> list[dict[str, str]]:
    attributes = [{"intent": "correctness"} for _ in range(count)]
    for position, _, is_gate, why in _kernel.edge_terms(nodes):
        attributes[position] = {"intent": "cost_gate" if is_gate else "correctness", **({"why": why} if why else {})}
    return attributes


def to_networkx(nodes: _kernel.Nodes) -> Any:
    from importlib import import_module

    graph = import_module("networkx").DiGraph()
    edges = pairs(nodes)
    graph.add_nodes_from(nodes.ids())
    graph.add_edges_from((*pair, each) for pair, each in zip(edges, _attributes(nodes, len(edges)), strict=True))
    return graph


def to_rustworkx(nodes: _kernel.Nodes) -> Any:
    from importlib import import_module

    graph = import_module("rustworkx").PyDiGraph()
    (sources, targets) = arrays(nodes)
    graph.add_nodes_from(nodes.ids())
    graph.add_edges_from(list(zip(sources, targets, _attributes(nodes, len(sources)), strict=True)))
    return graph
