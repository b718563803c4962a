"""A draft is whatever was read. A graph is a draft that has passed validation."""

from __future__ import annotations

import os
import sys

from . import _kernel
from .errors import InvalidGraph, UsageError
from .interop.convertible import Convertible

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
    from pathlib import Path
    from typing import Any, Literal, Self

    from ._kernel import Finding
    from .analysis.affected import Affected, Unowned
    from .figures import Component, LocatedEdge, Stats
    from .importers.details import EdgeKind, Imported
    from .model import Edge, Node
    from .plan import Plan
    from .profile import Profile

    StrPath = str | os.PathLike[str]
    Needs = Mapping[Any, Iterable[str | int | Edge]]


def as_list(selectors: str | Iterable[str] | None) -> list[str]:
    """One selector, or several."""
    return [selectors] if isinstance(selectors, str) else list(selectors or ())


class Origin:
    """Where nodes came from: what the kernel does not keep."""

    __slots__ = ("file", "functions", "imported", "loss", "options", "params", "root")

    def __init__(
        self,
        root: StrPath | None,
        file: str | None = None,
        functions: Mapping[str, Callable[..., object]] | None = None,
    ) -> None:
        self.root = os.path.abspath(root or "")
        self.file = file
        self.functions = functions or {}
        # Each top-level parameter's declaration, with its value.
        self.params: list[dict[str, Any]] = []
        # The format, parameters and `implicit_nodes` that the file was read with.
        self.options: tuple[str | None, dict[str, object], bool] = (None, {}, False)
        # For a graph, the imported draft that it was made from.
        self.imported: _kernel.Draft | None = None
        # For a graph that stems from an imported one and lacks that draft, how it was made.
        self.loss: str | None = None

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        """The oldest protocols of `pickle` take no slots otherwise."""
        return None, {name: getattr(self, name) for name in self.__slots__}

    def detached(self, how: str) -> Origin:
        """For a graph that is made anew from this one's nodes, and so lacks what an importer learned."""
        origin = Origin(self.root, self.file, self.functions)
        origin.params, origin.options = self.params, self.options
        origin.loss = self.loss or (how if self.imported else None)
        return origin


class Structure(Convertible):
    """The questions that drafts and graphs both answer. Iteration gives the ids, sorted."""

    __slots__ = ("__weakref__", "_origin")
    _origin: Origin

    @property
    def _analysed(self) -> _kernel.Draft:
        raise NotImplementedError

    @property
    def root(self) -> Path:
        """The folder that paths are relative to."""
        from pathlib import Path

        return Path(self._origin.root)

    @property
    def _import(self) -> _kernel.Draft | None:
        """Without the importer's knowledge, an answer would be that of a graph file: weaker, and look the same."""
        if loss := self._origin.loss:
            raise UsageError(
                f"this graph was {loss}, and so lacks what its importer learned, such as evidence and folders;"
                " ask the graph that `read` or `load` gives"
            )
        return self._origin.imported

    @property
    def imported(self) -> Imported | None:
        """What the importer learned beyond nodes and edges, if another tool defines the graph."""
        from .importers.details import Imported

        draft = self._import
        return Imported(draft.imported, draft.nodes) if draft and draft.imported else None

    def affected(
        self,
        *,
        since: str | None = None,
        files: Iterable[StrPath] | None = None,
        unowned: Unowned | None = None,
        ignore: str | Iterable[str] = (),
        config: StrPath | None = None,
    ) -> Affected:
        """The nodes that the work since a git ref affects, or a change to these files, each with its reason.

        `unowned` overrides, and `ignore` adds to, `[affected]` in the settings.
        """
        from .analysis.affected import Affected

        assert isinstance(self, Draft | Graph)
        return Affected(self, since, files, unowned, ignore, config)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        """Nothing in it can change."""
        return self

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes.ids())

    def __contains__(self, id: object) -> bool:
        return self._nodes.find(id) is not None

    def __getitem__(self, id: str) -> Node:
        """A node with its parameters, defaults, matrix and subgraph resolved."""
        from .model import Node

        number = self._nodes.find(id)
        if number is None:
            raise KeyError(id)
        body = self._nodes.body(number)
        if "call" in body:
            body["call"] = self._origin.functions.get(body["call"], body["call"])
        return Node._from_data(self._nodes.id(number), body)

    def select(self, selectors: str | Iterable[str] = (), *, exclude: str | Iterable[str] = ()) -> list[str]:
        """The ids that the selectors match, or all, less those that are excluded or lie downstream of one."""
        return self._nodes.ids(self._nodes.listing(as_list(selectors), as_list(exclude)))

    def dependencies(self, selectors: str | Iterable[str], *, direct: bool = False) -> list[str]:
        """The ids that the selected nodes need, through any number of edges, sorted."""
        return self._nodes.related(as_list(selectors), True, direct)

    def dependents(self, selectors: str | Iterable[str], *, direct: bool = False) -> list[str]:
        """The ids that need the selected nodes, through any number of edges, sorted."""
        return self._nodes.related(as_list(selectors), False, direct)

    def path(self, dependency: str, dependent: str) -> list[str]:
        """A shortest chain by which the second needs the first, from first to second. Empty if there is none.

        Either may be a selector.
        """
        return _kernel.shortest_chain(self._nodes, dependency, dependent)

    def stats(self, *, redundant: bool = False) -> Stats:
        from .figures import Stats

        found = _kernel.redundant_edges(self._analysed, 0) if redundant else None
        return Stats(**self._analysed.stats(), redundant_edges=found[0] if found else None)

    def redundant_edges(self) -> list[LocatedEdge] | None:
        """The edges whose ends a longer path also joins, whatever its intents. `None` if there is a cycle."""
        from .figures import LocatedEdge

        found = _kernel.redundant_edges(self._analysed, sys.maxsize)
        return [LocatedEdge(*edge) for edge in found[1]] if found else None

    def export(
        self,
        to: Literal["dot", "mermaid", "json", "yaml"],
        *,
        select: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        depth: int | None = None,
        reduce: bool = False,
    ) -> str:
        """The graph as a picture's source, or as a graph file.

        `select` keeps those nodes and what they need, up to `depth` edges away. `reduce` drops each plain edge that a
        path of plain edges implies.
        """
        return self._export(to, as_list(select), as_list(exclude), depth, reduce).decode()

    def _export(self, to: str, select: list[str], exclude: list[str], depth: int | None, reduce: bool) -> bytes:
        if depth is not None and (depth < 0 or not select):
            raise UsageError("a depth counts edges from the selected nodes: it needs a selector, and can't be negative")
        return _kernel.export(self._nodes, to, select, exclude, depth and min(depth, len(self)), reduce)


class Draft(Structure):
    """Anything that was read, with its findings. It may have cycles, and still answers questions."""

    __slots__ = ("_draft", "_is_partial")

    def __init__(self, draft: _kernel.Draft, origin: Origin) -> None:
        self._draft, self._origin = draft, origin
        origin.params = draft.params()
        # It may lack edges that the file has by default.
        self._is_partial = bool(origin.options[1])

    @classmethod
    def from_mapping(cls, needs: Needs, *, implicit_nodes: bool = False) -> Draft:
        """From `{id: what it needs}`. With `implicit_nodes`, a name that is needed need not be a key."""
        return cls(_kernel.Draft.from_data(needs, True, None, implicit_nodes), Origin(None))

    @classmethod
    def _from_kernel(cls, draft: _kernel.Draft) -> Self:
        return cls(draft, Origin(None))

    @classmethod
    def from_document(
        cls, document: Mapping[str, object], *, params: Mapping[str, object] | None = None, root: StrPath | None = None
    ) -> Draft:
        """From what a graph file holds, as Python data. `params` gives values to the declared parameters."""
        return cls(_kernel.Draft.from_data(document, False, dict(params or {}), False), Origin(root))

    @property
    def _nodes(self) -> _kernel.Nodes:
        return self._parsed().nodes

    @property
    def _analysed(self) -> _kernel.Draft:
        return self._parsed()

    @property
    def _import(self) -> _kernel.Draft | None:
        return self._draft if self._draft.imported else None

    def _require_whole(self) -> None:
        """A cycle loses nothing. Other faults may have cost the draft nodes or edges, so answers would be partial."""
        harmless = (
            *("cycle", "load-edge", "conflicting-intent", "invalid-branch", "invalid-selector"),
            *("missing-edge", "output-conflict", "path-outside-root", "shell-reference"),
        )
        if any(finding.severity == "error" and finding.code not in harmless for finding in self.findings):
            raise InvalidGraph(self.findings)

    def _parsed(self) -> _kernel.Draft:
        """What could not be parsed has no answers, rather than empty ones."""
        if not self._draft.is_parsed:
            raise InvalidGraph(self.findings)
        return self._draft

    @property
    def findings(self) -> list[Finding]:
        """All that is wrong, in file order."""
        return self._draft.findings()

    @property
    def params(self) -> dict[str, Any]:
        """The value of each top-level parameter."""
        return {param["name"]: param["value"] for param in self._draft.params()}

    def cycles(self) -> list[Component]:
        """Each cyclic component, with a real cycle in it, and few edges whose removal breaks all its cycles."""
        from .figures import Component, LocatedEdge

        return [
            Component(tuple(nodes), tuple(cycle), tuple(LocatedEdge(*edge) for edge in cut), is_minimum)
            for nodes, cycle, cut, is_minimum in _kernel.components(self._analysed)
        ]

    def validate(self) -> Graph:
        """The graph. Raises `InvalidGraph` if a finding is an error.

        An imported graph loses the dev edges inside its cycles, and any cycle that remains is an error.
        """
        origin = self._origin
        if self._import:
            origin = Origin(origin.root, origin.file)
            origin.imported = self._draft
        return Graph._of(self._draft.validate(), origin)

    def without(self, *kinds: EdgeKind) -> Draft:
        """The same nodes, less the edges that are of no other kind, such as `dev`. Only imported edges have kinds."""
        imported = self._draft.imported
        if not (imported and kinds):
            return self
        fewer = Draft(imported.without(kinds) or self._draft, self._origin)
        fewer._is_partial = True
        return fewer

    def with_command(self, command: str) -> Draft:
        """The same workspace, in which each member runs a shell command in its folder."""
        imported = self._parsed().imported
        if not command.strip():
            raise UsageError("the command is empty")
        if (draft := imported and imported.with_command(command)) is None:
            raise UsageError("this graph has no members with folders to run a command in; name a workspace")
        return Draft(draft, self._origin)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Draft of {len(self._draft.nodes)} nodes, {len(self.findings)} findings>"


class Graph(Structure):
    """A valid, frozen graph: the only thing that has an identity or a plan.

    `params`, `defaults`, `subgraphs` and `default` are the top-level keys of a graph file, and `values` sets the
    parameters. Raises `InvalidGraph` with every finding.
    """

    __slots__ = ("_graph",)
    _graph: _kernel.Graph

    def __init__(
        self,
        nodes: Iterable[Node],
        *,
        params: Mapping[str, Mapping[str, object]] | None = None,
        values: Mapping[str, object] | None = None,
        defaults: Mapping[str, object] | None = None,
        subgraphs: Mapping[str, Mapping[str, object] | Iterable[Node]] | None = None,
        default: Iterable[str] | None = None,
        root: StrPath | None = None,
    ) -> None:
        from . import building

        functions: building.Functions = {}
        with building.collector_paused():
            document: dict[str, object] = {
                "nodes": building.bodies(nodes, functions),
                "subgraphs": {name: building.subgraph(subgraphs[name], functions) for name in sorted(subgraphs)}
                if subgraphs
                else None,
                "params": params,
                "defaults": defaults,
            }
            if default is not None:
                document["default"] = as_list(default)
            draft = Draft.from_document(document, params=values, root=root)
            del document
        self._graph, self._origin = draft._draft.validate(), draft._origin
        self._origin.functions = functions

    @classmethod
    def _of(cls, graph: _kernel.Graph, origin: Origin) -> Self:
        self = object.__new__(cls)
        self._graph, self._origin = graph, origin
        return self

    @classmethod
    def _from_kernel(cls, draft: _kernel.Draft) -> Self:
        return cls._of(draft.validate(), Origin(None))

    @classmethod
    def from_mapping(cls, needs: Needs, *, implicit_nodes: bool = False) -> Graph:
        """From `{id: what it needs}`. With `implicit_nodes`, a name that is needed need not be a key."""
        return Draft.from_mapping(needs, implicit_nodes=implicit_nodes).validate()

    @property
    def _nodes(self) -> _kernel.Nodes:
        return self._graph.nodes

    @property
    def _analysed(self) -> _kernel.Draft:
        return self._graph.draft()

    def order(self) -> list[str]:
        """The topological order that always takes the smallest ready id."""
        return self._graph.order()

    def only(self, selectors: str | Iterable[str]) -> Graph:
        """Just these nodes of an imported graph. One that needed another through a node that is left out still does."""
        if not self._import:
            raise UsageError("only an imported graph can be cut down: a graph's own nodes keep all that they need")
        return Graph._of(self._graph.only(as_list(selectors)), self._origin.detached("cut down by `only`"))

    def canonical(self) -> bytes:
        """RFC 8785 JSON of the resolved graph, itself a valid graph file."""
        return self._graph.canonical()

    def fingerprint(self) -> str:
        """The BLAKE3 hash of the canonical form, in hex."""
        return self._graph.fingerprint()

    def fingerprints(self) -> Mapping[str, str]:
        """For each id, the hash of what decides that node's result, and of its correctness parents' fingerprints."""
        from .fingerprints import Fingerprints

        return Fingerprints(self._graph)

    def plan(
        self,
        profile: Profile | None = None,
        select: str | Iterable[str] | None = None,
        *,
        exclude: str | Iterable[str] = (),
        arguments: Sequence[str] = (),
        timings: Mapping[str, float] | None = None,
    ) -> Plan:
        """What a host would run, and in which order. Raises `InvalidPlan`.

        `arguments` go to the one selected command. `timings`, in seconds, stand in for `estimate`.
        """
        from .plan import Plan

        return Plan(self, profile, as_list(select), as_list(exclude), as_list(arguments), timings or {})

    def __eq__(self, other: object) -> bool:
        """Graphs are equal if they mean the same: if they have one fingerprint."""
        return self.fingerprint() == other.fingerprint() if isinstance(other, Graph) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.fingerprint())

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (self._graph.document(), self._origin.detached("pickled"))

    def __repr__(self) -> str:
        return f"<Graph of {len(self)} nodes, {self.fingerprint()[:12]}>"


def _restore(document: bytes, origin: Origin) -> Graph:
    return Graph._of(_kernel.Draft.read_bytes(document, "", "json", None, False).validate(), origin)
