"""What an importer learned beyond nodes and edges, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .. import _kernel

Family = Literal["pipeline", "workspace", "lockfile", "dump", "imports"]
EdgeKind = Literal["required", "build", "optional", "peer", "dev", "stage", "lazy", "typing"]
EvidenceKind = Literal[
    "output",
    "result",
    "artifact",
    "dotenv",
    "cache",
    "package",
    "approval",
    "image",
    "condition",
    "import",
    "mention",
    "value",
    "branch",
    "proof",
    "observed",
]


@dataclass(frozen=True, slots=True)
class Evidence:
    """A sign that something crosses an edge. `detail` is the expression, the artifact or the kind of dependency."""

    kind: EvidenceKind
    detail: str


@dataclass(frozen=True, slots=True)
class ImportedEdge:
    """`evidence` is empty if none was found, which does not mean that nothing crosses the edge."""

    dependency: str
    dependent: str
    kinds: tuple[EdgeKind, ...]
    evidence: tuple[Evidence, ...]

    @property
    def is_dev(self) -> bool:
        """Only the dependent's own tests and tools use the dependency."""
        return self.kinds == ("dev",)

    @property
    def is_implied_by_stages(self) -> bool:
        """Nobody wrote this edge: the dependency is in an earlier stage of a GitLab pipeline."""
        return self.kinds == ("stage",)


@dataclass(frozen=True, slots=True)
class Import:
    """One line by which a module imports another."""

    importer: str
    imported: str
    kind: EdgeKind
    file: str
    """Relative to the root."""
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class ImportedNode:
    id: str
    name: str | None
    """A job's display name, with any expression left as written, or a package's bare name. `None` means the id."""
    version: str | None
    folder: str | None
    """Relative to the root, which is the empty text. A node with a folder is a member."""
    tags: tuple[str, ...]
    is_conditional: bool
    """It does not run in every pipeline."""
    has_matrix: bool
    """It stands for several jobs."""
    has_environment: bool
    has_write_permissions: bool
    """Its token may write, or it makes a release."""
    has_secrets: bool
    only_collects: bool
    """It does no work of its own, and only passes on how the jobs that it needs ended."""
    is_opaque: bool
    """It uses a local action, or has `gaps`."""
    gaps: tuple[str, ...]
    """What was not understood in it, in words. Anything may cross the edges of such a job."""
    is_unread: bool
    """It starts a whole workflow or pipeline that was not read, and so may do anything."""
    is_manual: bool
    """It may wait for someone to start it."""
    may_fail: bool
    """Its failure stops no other job."""
    publishes: bool
    """It runs a command or an action that is known to publish or deploy."""


class Imported:
    """The part of a draft that only an imported one has."""

    __slots__ = ("_imported", "_nodes")

    def __init__(self, imported: _kernel.Imported, nodes: _kernel.Nodes) -> None:
        self._imported = imported
        self._nodes = nodes

    @property
    def format(self) -> str:
        """The importer's name, as `--from` takes it."""
        return self._imported.importer

    @property
    def family(self) -> Family:
        return self._imported.family

    @property
    def looked_for(self) -> tuple[str, ...]:
        """Each sort of evidence that was looked for, in words."""
        return tuple(self._imported.looked_for)

    def node(self, id: str) -> ImportedNode:
        return ImportedNode(**self._imported.node(self._number(id)))

    def nodes(self) -> Iterator[ImportedNode]:
        """Sorted by id."""
        return (ImportedNode(**self._imported.node(number)) for number in range(len(self._nodes)))

    def edge(self, dependency: str, dependent: str) -> ImportedEdge:
        return self._edge(self._number(dependency), self._number(dependent))

    def edges(self) -> Iterator[ImportedEdge]:
        """Sorted by dependent, then by dependency."""
        return (self._edge(other, node) for node in range(len(self._nodes)) for other in self._imported.needs(node))

    def imports(self, dependency: str, dependent: str) -> list[Import]:
        """The imports that make an edge of an import graph, by file and line."""
        return [Import(*row) for row in self._imported.imports(self._number(dependency), self._number(dependent))]

    def files(self, id: str) -> list[str]:
        """The source files that a node of an import graph stands for, relative to the root."""
        return self._imported.files(self._number(id))

    def dev_edges_in_cycles(self) -> list[tuple[str, str]]:
        """The edges that validation leaves out so that there is an order, as `(dependency, dependent)`."""
        return self._imported.dev_edges_in_cycles()

    def _number(self, id: str) -> int:
        if (number := self._nodes.find(id)) is None:
            raise KeyError(id)
        return number

    def _edge(self, dependency: int, dependent: int) -> ImportedEdge:
        ends = self._nodes.id(dependency), self._nodes.id(dependent)
        if (found := self._imported.edge(dependency, dependent)) is None:
            raise KeyError(ends)
        return ImportedEdge(*ends, tuple(found[0]), tuple(Evidence(*evidence) for evidence in found[1]))

    def __repr__(self) -> str:
        return f"<Imported {self.family} from {self.format}>"
