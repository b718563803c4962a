"""Graphs of plain Python functions."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from types import FunctionType
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, overload

from . import _kernel
from .errors import UsageError
from .graph import Draft, Graph, as_list
from .model import Axis, Duration, Edge, Intent, Node, Retry, Trigger
from .objects import Objects, needed_only_by

if TYPE_CHECKING:
    from .plan import Plan
    from .profile import Profile
    from .results import Event, RunResult

Function = TypeVar("Function", bound=Callable[..., object])

# Set while a module is imported only for its flow.
is_being_read = ContextVar("is_being_read", default=False)


class NodeKeys(TypedDict, total=False):
    """The keys of `Node` that a function's node may have."""

    with_: Mapping[str, object]
    needs: str | Edge | Iterable[str | Edge]
    matrix: Mapping[str, Axis]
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
    restore: Literal["all", "needed"]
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
    data: object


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
        # By id. Only a fault gives an id more than one node.
        self._nodes: dict[str, list[Node]] = {}

    @overload
    def node(self, id: Function, /, **keys: Unpack[NodeKeys]) -> Function: ...
    @overload
    def node(self, id: str | None = None, **keys: Unpack[NodeKeys]) -> Callable[[Function], Function]: ...
    def node(self, id: Any = None, **keys: Any) -> Any:
        """Adds a function as a node, under `id` or its own name. The function itself is left as it is.

        A function that is defined again, as when a notebook's cell is run again, replaces its node.
        """
        is_interactive = _is_caller_interactive()

        def add(function: Function) -> Function:
            name = id if isinstance(id, str) else getattr(function, "__name__", None)
            if name is None:
                raise UsageError(f"{function!r} has no name: give its node an id")
            self._put(Node(name, call=function, **keys), is_interactive)
            return function

        return add(id) if callable(id) else add

    def add(self, *nodes: Node) -> None:
        """Adds nodes of any kind, such as commands. In a notebook, each replaces any of its id."""
        is_interactive = _is_caller_interactive()
        for node in nodes:
            self._put(node, is_interactive)

    def _put(self, node: Node, is_interactive: bool) -> None:
        namesakes = () if is_interactive else self._nodes.get(node.id, ())
        self._nodes[node.id] = [*(known for known in namesakes if not _redefines(node.call, known.call)), node]

    def remove(self, *ids: str) -> None:
        """Removes nodes, such as that of a function which a notebook has renamed."""
        for id in ids:
            if self._nodes.pop(id, None) is None:
                raise UsageError(f"there is no node {_kernel.quote(id)}: {_kernel.did_you_mean(id, list(self._nodes))}")

    def draft(self, params: Mapping[str, object] | None = None, *, root: str | os.PathLike[str] | None = None) -> Draft:
        """The nodes with their findings, whatever is wrong. `root` counts only if the flow has none of its own."""
        return self._draft(params, {}, [], root)

    def graph(self, params: Mapping[str, object] | None = None) -> Graph:
        """The graph, with these values for its parameters. Raises `InvalidGraph`."""
        return self.draft(params).validate()

    def _draft(
        self,
        params: Mapping[str, object] | None,
        given: Mapping[str, object],
        selectors: list[str],
        root: str | os.PathLike[str] | None = None,
    ) -> Draft:
        ids = self._nodes.keys() | given.keys()
        known: dict[int, list[tuple[str, bool]]] = {}
        nodes = []
        for namesakes in self._nodes.values():
            for node in namesakes:
                if callable(node.call) and id(node.call) not in known:
                    known[id(node.call)] = _parameters(node.id, node.call)
                parameters = known.get(id(node.call))
                nodes.append(self._wired(node, parameters, ids) if parameters else node)
        objects = Objects()
        if given:
            nodes = self._with_given(nodes, given, selectors, objects)
        nodes = [objects.with_plain_axes(node) if node.matrix else node for node in nodes]
        root = root if self._root is None else self._root
        draft = Draft.from_nodes(nodes, params=self._params, values=params, defaults=self._defaults, root=root)
        draft.internal.origin.objects = objects.by_name
        return draft

    def _wired(self, node: Node, parameters: list[tuple[str, bool]], ids: set[str]) -> Node:
        arguments = dict(node.with_ or {})
        needs: list[str | Edge] = list(node.needs)
        # An edge that is written out may carry a `when`, which a second, plain edge would undo.
        declared = {edge.node for edge in node.needs if edge.intent is Intent.CORRECTNESS}
        for name, has_default in parameters:
            if name in arguments:
                continue
            if name in (node.matrix or ()):
                arguments[name] = f"${{{{ matrix.{name} }}}}"
            elif name in self._params and (name == node.id or name not in ids):
                arguments[name] = f"${{{{ params.{name} }}}}"
            elif not has_default or (name in ids and name != node.id):
                copies = [id for id in declared if id.startswith(f"{name}[")]
                source = copies[0] if len(copies) == 1 and name not in declared else name
                needs += [] if source in declared else [name]
                # For a name that is no node, the edge alone gives the finding.
                arguments[name] = _kernel.value_reference(source) if name in ids else None
        return Node(**{**vars(node), "with_": arguments, "needs": needs})

    def _with_given(
        self, nodes: list[Node], given: Mapping[str, object], selectors: list[str], objects: Objects
    ) -> list[Node]:
        """What only the given nodes need is left out, since it need not even be valid."""

        def whole(id: str) -> str:
            return id if id in self._nodes else id.partition("[")[0]

        needs = {node.id: [whole(edge.node) for edge in node.needs] for node in nodes}
        names = set(needs).union(*needs.values())
        for id in given.keys() - names:
            raise UsageError(f"nothing is named {_kernel.quote(id)}: {_kernel.did_you_mean(id, sorted(names))}")
        gone = {*given, *needed_only_by(needs, given.keys(), [whole(selector.rstrip("+")) for selector in selectors])}
        replaced = {id: self._nodes[id][0] if id in self._nodes else Node(id) for id in given}
        stand_ins = [objects.stand_in(replaced[id], value) for id, value in given.items()]
        return [*(node for node in nodes if node.id not in gone), *stand_ins]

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
        given: Mapping[str, object] | None = None,
        fail_fast: bool = False,
        deadline: float | str | None = None,
        on_event: Callable[[Event], object] | None = None,
        force: bool = False,
        record: bool = True,
        progress: bool = False,
        pdb: bool = False,
    ) -> RunResult:
        """Short for `flow.plan(...).run(...)`. `given` may also name a matrix, or a parameter that is no node."""
        if is_being_read.get():
            raise UsageError('its flow runs as soon as it is imported: put the run under `if __name__ == "__main__":`')
        whole = {id: value for id, value in (given or {}).items() if id in self._nodes or "[" not in id}
        plan = self._draft(params, whole, as_list(select)).validate().plan(profile, select)
        return plan.run(
            given={id: value for id, value in (given or {}).items() if id not in whole},
            fail_fast=fail_fast,
            deadline=deadline,
            on_event=on_event,
            force=force,
            record=record,
            progress=progress,
            pdb=pdb,
        )

    def __repr__(self) -> str:
        return f"<Flow of {len(self._nodes)} nodes>"


def _is_caller_interactive() -> bool:
    """Whether a method of `Flow` was called from a notebook or a prompt."""
    caller = sys._getframe(2).f_globals  # noqa: SLF001
    return "__file__" not in caller or (caller.get("__name__") == "__main__" and hasattr(sys, "ps1"))


def _redefines(new: object, old: object) -> bool:
    """Whether a later `def` has taken the name of an earlier one. Closures of one `def` share their code."""
    if not (inspect.isfunction(new) and inspect.isfunction(old)) or new.__name__ == "<lambda>":
        return False
    has_same_name = (new.__module__, new.__qualname__) == (old.__module__, old.__qualname__)
    codes = [getattr(inspect.unwrap(function), "__code__", None) for function in (new, old)]
    return has_same_name and codes[0] is not codes[1]


def _parameters(id: str, function: Callable[..., object]) -> list[tuple[str, bool]]:
    """The names that a function takes as keywords, each with whether it has a default."""
    if type(function) is FunctionType and not vars(function) and not function.__code__.co_posonlyargcount:
        # No decorator has given it another signature, and `inspect` takes ten times as long.
        code = function.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        first_default = max(code.co_argcount - len(function.__defaults__ or ()), 0)
        with_default = {*names[first_default : code.co_argcount], *(function.__kwdefaults__ or ())}
        return [(name, name in with_default) for name in names]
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
