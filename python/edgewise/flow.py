"""Graphs of plain Python functions."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, overload

from . import _kernel
from .errors import UsageError
from .graph import Graph
from .model import Duration, Edge, Intent, Node, Retry, Trigger

if TYPE_CHECKING:
    from .plan import Plan
    from .profile import Profile
    from .results import Event, RunResult

Function = TypeVar("Function", bound=Callable[..., object])


class NodeKeys(TypedDict, total=False):
    """The keys of `Node` that a function's node may have."""

    with_: Mapping[str, object]
    needs: str | Edge | Iterable[str | Edge]
    matrix: Mapping[str, list[Any] | str]
    inputs: Iterable[str]
    outputs: Iterable[str]
    reports: Iterable[str]
    env: Mapping[str, str]
    reads_env: Iterable[str]
    pass_env: Iterable[str]
    secrets: Iterable[str]
    tools: Iterable[str]
    cwd: str
    cache: bool
    keep: bool
    ignores: Iterable[str]
    observe: bool
    effect: bool
    retry: Retry
    timeout: Duration
    trigger: Trigger
    choices: Iterable[str]
    resources: Mapping[str, float | str]
    locks: Iterable[str]
    cost: float
    estimate: Duration
    tags: Iterable[str]
    description: str
    meta: object


class Flow:
    """Collects functions into a graph. A parameter named after a node is a correctness edge, and gets its value.

    One named after an entry of `params`, or an axis of the node's `matrix`, gets that value instead. `params` and
    `defaults` are the top-level keys of a graph file.
    """

    def __init__(
        self,
        *,
        params: Mapping[str, Mapping[str, object]] | None = None,
        defaults: Mapping[str, object] | None = None,
        root: str | os.PathLike[str] | None = None,
    ) -> None:
        self._params = params or {}
        self._defaults = defaults
        self._root = root
        self._nodes: list[Node] = []

    @overload
    def node(self, id: Function, /, **keys: Unpack[NodeKeys]) -> Function: ...
    @overload
    def node(self, id: str | None = None, **keys: Unpack[NodeKeys]) -> Callable[[Function], Function]: ...
    def node(self, id: Any = None, **keys: Any) -> Any:
        """Adds a function as a node, under `id` or its own name. The function itself is left as it is."""

        def add(function: Function) -> Function:
            name = id if isinstance(id, str) else getattr(function, "__name__", None)
            if name is None:
                raise UsageError(f"{function!r} has no name: give its node an id")
            self._nodes.append(Node(name, call=function, **keys))
            return function

        return add(id) if callable(id) else add

    def add(self, *nodes: Node) -> None:
        """Adds nodes of any kind, such as commands."""
        self._nodes.extend(nodes)

    def graph(self, params: Mapping[str, object] | None = None) -> Graph:
        """The graph, with these values for its parameters. Raises `InvalidGraph`."""
        ids = {node.id for node in self._nodes}
        known: dict[int, list[tuple[str, bool]]] = {}
        nodes = []
        for node in self._nodes:
            if callable(node.call) and id(node.call) not in known:
                known[id(node.call)] = _parameters(node.id, node.call)
            parameters = known.get(id(node.call))
            nodes.append(self._wired(node, parameters, ids) if parameters else node)
        return Graph(nodes, params=self._params, values=params, defaults=self._defaults, root=self._root)

    def _wired(self, node: Node, parameters: list[tuple[str, bool]], ids: set[str]) -> Node:
        arguments = dict(node.with_ or {})
        needs = list(node.needs)
        # An edge that is written out may carry a `when`, which a second, plain edge would undo.
        declared = {edge.node for edge in needs if edge.intent is Intent.CORRECTNESS}
        for name, has_default in parameters:
            if name in arguments:
                continue
            if name in (node.matrix or ()):
                arguments[name] = f"${{{{ matrix.{name} }}}}"
            elif name in self._params and (name == node.id or name not in ids):
                arguments[name] = f"${{{{ params.{name} }}}}"
            elif not has_default or (name in ids and name != node.id):
                needs += [] if name in declared else [Edge(name)]
                # For a name that is no node, the edge alone gives the finding.
                arguments[name] = _kernel.value_reference(name) if name in ids else None
        return Node(**{**vars(node), "with_": arguments, "needs": needs})

    def plan(
        self,
        profile: Profile | None = None,
        select: str | Iterable[str] | None = None,
        *,
        params: Mapping[str, object] | None = None,
    ) -> Plan:
        """Short for `flow.graph(params).plan(profile, select)`."""
        return self.graph(params).plan(profile, select)

    def run(
        self,
        profile: Profile | None = None,
        select: str | Iterable[str] | None = None,
        *,
        params: Mapping[str, object] | None = None,
        fail_fast: bool = False,
        deadline: float | str | None = None,
        on_event: Callable[[Event], object] | None = None,
        force: bool = False,
        record: bool = True,
    ) -> RunResult:
        """Short for `flow.plan(...).run(...)`."""
        plan = self.plan(profile, select, params=params)
        return plan.run(fail_fast=fail_fast, deadline=deadline, on_event=on_event, force=force, record=record)


def _parameters(id: str, function: Callable[..., object]) -> list[tuple[str, bool]]:
    """The names that a function takes as keywords, each with whether it has a default."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        # Some built-in functions don't say.
        return []
    for parameter in parameters:
        if parameter.kind is parameter.POSITIONAL_ONLY and parameter.default is parameter.empty:
            raise UsageError(f"values are passed by name, and {_kernel.quote(id)} takes `{parameter.name}` by position")
    by_name = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return [(each.name, each.default is not each.empty) for each in parameters if each.kind in by_name]
