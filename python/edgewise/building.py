"""Turns Python models into the document that the kernel reads."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from ._kernel import Finding, quote
from .errors import InvalidGraph
from .model import Node

Functions = dict[str, Callable[..., object]]


@contextmanager
def collector_paused() -> Iterator[None]:
    """A document is a passing dict for each node, and no garbage. Each collection would walk the user's whole heap."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
    names: dict[int, str] = {}
    local: list[tuple[str, Callable[..., object]]] = []
    repeated = []
    for node in nodes:
        if not isinstance(node, Node):
            raise TypeError(f"a graph is made of edgewise.Node, not of {type(node).__name__}; see Graph.from_mapping")
        if (node_id := node.id) in by_id:
            message = f"two nodes have the id {quote(str(node_id))}"
            repeated.append(Finding("duplicate-id", message, nodes=[str(node_id)], help="rename one of them"))
        body = by_id[node_id] = node._as_data()  # noqa: SLF001
        if callable(function := body.get("call")):
            name = body["call"] = names.get(id(function)) or names.setdefault(id(function), function_name(function))
            if "<" in name:
                local.append((node_id, function))
            else:
                functions[name] = function
    if repeated:
        raise InvalidGraph(repeated)
    # Lambdas share names. They are told apart in id order, so that the order of the list changes nothing.
    for node_id, function in sorted(local, key=lambda caller: str(caller[0])):
        if functions.setdefault(names[id(function)], function) is not function:
            names[id(function)] += f"#{len(functions)}"
            functions[names[id(function)]] = function
        by_id[node_id]["call"] = names[id(function)]
    return by_id


def subgraph(definition: Mapping[str, object] | Iterable[Node], functions: Functions) -> object:
    """An entry of `subgraphs`: its members alone, or a mapping whose `nodes` may be models."""
    if not isinstance(definition, Mapping):
        return {"nodes": bodies(definition, functions)}
    members = definition.get("nodes")
    return {**definition, "nodes": bodies(members, functions)} if isinstance(members, list | tuple) else definition
