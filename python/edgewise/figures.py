"""What a draft or a graph says about its own shape."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Stats:
    """Edges are distinct ordered pairs. `longest_chain` counts nodes, and is `None` if there is a cycle."""

    nodes: int
    edges: int
    self_edges: int
    cyclic_sccs: int
    largest_cyclic_scc: int
    longest_chain: int | None


@dataclass(frozen=True, slots=True)
class Component:
    """Nodes that all need each other. `cycle` is a shortest one through the first, from dependency to dependent."""

    nodes: tuple[str, ...]
    cycle: tuple[str, ...]
