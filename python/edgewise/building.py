"""Turns Python models into the document that the kernel reads."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping

from ._kernel import Finding, quote
from .errors import InvalidGraph
from .model import Node

Functions = dict[str, Callable[..., object]]


def function_name(function: Callable[..., object]) -> str:
    """`module:name`. It holds a `<` if importing that name would not give this very function."""
    module = getattr(function, "__module__", None) or type(function).__module__
    path = getattr(function, "__qualname__", None) or type(function).__qualname__
    found: object = sys.modules.get(module)
    # A notebook or a prompt has no file that another process could import.
    is_importable = module != "__main__" or hasattr(found, "__file__")
    for part in path.split("."):
        found = getattr(found, part, None)
    name = "".join(f"{module}:{path}".split())
    return name if (is_importable and found is function) or "<" in name else f"{name}.<local>"


def bodies(nodes: Iterable[Node], functions: Functions) -> Mapping[str, object]:
    """The `nodes` of a document. Each function is replaced by a name, under which it joins `functions`."""
    by_id: dict[str, dict[str, object]] = {}
    callers: list[Node] = []
    repeated = []
    for node in nodes:
        if not isinstance(node, Node):
            raise TypeError(f"a graph is made of edgewise.Node, not of {type(node).__name__}; see Graph.from_mapping")
        if node.id in by_id:
            message = f"two nodes have the id {quote(str(node.id))}"
            repeated.append(Finding("duplicate-id", message, nodes=[str(node.id)], help="rename one of them"))
        by_id[node.id] = node._as_data()
        if callable(node.call):
            callers.append(node)
    if repeated:
        raise InvalidGraph(repeated)
    names: dict[int, str] = {}
    # In id order, so that the names of lambdas don't depend on the order of the list.
    if len({id(node.call) for node in callers}) > 1:
        callers.sort(key=lambda node: str(node.id))
    for node in callers:
        body = by_id[node.id]
        function = body["call"]
        if id(function) not in names and callable(function):
            name = function_name(function)
            if functions.get(name, function) is not function:
                name = f"{name}#{len(functions)}"
            names[id(function)], functions[name] = name, function
        body["call"] = names[id(function)]
    return by_id


def subgraph(definition: Mapping[str, object] | Iterable[Node], functions: Functions) -> object:
    """An entry of `subgraphs`: its members alone, or a mapping whose `nodes` may be models."""
    if not isinstance(definition, Mapping):
        return {"nodes": bodies(definition, functions)}
    members = definition.get("nodes")
    return {**definition, "nodes": bodies(members, functions)} if isinstance(members, list | tuple) else definition
