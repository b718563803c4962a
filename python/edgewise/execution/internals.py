"""The only place where the executor, the cluster and replay look inside a plan or a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .. import _kernel
    from ..graph import Graph, Origin
    from ..plan import Plan
    from ..profile import Profile


def nodes_of(graph: Graph) -> _kernel.Nodes:
    return graph._nodes


def origin_of(graph: Graph) -> Origin:
    return graph._origin


def document_of(graph: Graph) -> bytes:
    return graph._graph.document()


def is_imported(graph: Graph) -> bool:
    return bool(graph._import)


def kernel_plan(plan: Plan) -> _kernel.Plan:
    return plan._plan


def with_profile(plan: Plan, profile: Profile) -> Plan:
    """The same selection under another profile. Unlike a revised plan, it can be run."""
    return type(plan)(plan.graph, profile, *plan._request)
