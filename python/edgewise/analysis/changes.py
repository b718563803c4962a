"""What changed between two graphs."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from .. import _kernel
from ..errors import FindingsError
from ..graph import Draft, Graph
from ..model import Intent
from ..reading import given

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ..graph import StrPath


@dataclass(frozen=True, slots=True)
class KeyChange:
    """One key of a node that both graphs have. `None` stands for the key's default."""

    node: str
    key: str
    old: Any
    new: Any


@dataclass(frozen=True, slots=True)
class Terms:
    """What an edge says beyond its ends. Only an imported edge has `kinds`."""

    intent: Intent
    why: str | None
    when: tuple[str, ...]
    precondition: bool
    kinds: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class EdgeChange:
    """`old` is `None` if the edge was added, and `new` if it was removed."""

    dependency: str
    dependent: str
    old: Terms | None
    new: Terms | None
    weakened: bool
    """It was for correctness, and now has another intent: a profile may run the two side by side."""

    @property
    def change(self) -> str:
        return "added" if self.old is None else "removed" if self.new is None else "changed"


@dataclass(frozen=True, slots=True)
class CriticalPath:
    """That of the default plan. Without estimates it is the chain with the most nodes, and has no `seconds`."""

    nodes: tuple[str, ...]
    seconds: float | None


@dataclass(frozen=True, slots=True)
class Version:
    """What holds for one of the two graphs. One with errors has no fingerprint and no critical path."""

    fingerprint: str | None
    critical_path: CriticalPath | None
    default: tuple[str, ...] | None


@dataclass(frozen=True, slots=True)
class Diff:
    """It is true if anything differs. Every sequence is in order of id."""

    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: tuple[str, ...]
    """The nodes of both graphs whose own keys or edges differ."""
    invalidated: tuple[str, ...]
    """The nodes of both graphs whose fingerprints moved."""
    causes: Mapping[str, str]
    """For each invalidated node, the nearest node whose own change moved it, which may be itself."""
    keys: tuple[KeyChange, ...]
    edges: tuple[EdgeChange, ...]
    old: Version
    new: Version

    @property
    def weakened(self) -> tuple[EdgeChange, ...]:
        return tuple(edge for edge in self.edges if edge.weakened)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed) or self.old.default != self.new.default

    def to_dict(self) -> dict[str, Any]:
        """As `diff --format json` gives it."""
        terms = cache(lambda terms: terms and asdict(terms))
        edges = [
            {
                "from": edge.dependency,
                "to": edge.dependent,
                "change": edge.change,
                "old": terms(edge.old),
                "new": terms(edge.new),
                "weakened": edge.weakened,
            }
            for edge in self.edges
        ]
        return {
            "added": list(self.added),
            "removed": list(self.removed),
            "changed": list(self.changed),
            "invalidated": list(self.invalidated),
            "causes": dict(self.causes),
            "keys": [{"node": key.node, "key": key.key, "old": key.old, "new": key.new} for key in self.keys],
            "edges": edges,
            "old": _version_dict(self.old),
            "new": _version_dict(self.new),
        }

    def to_text(self) -> str:
        from .summary import text

        return text(self)

    def to_markdown(self) -> str:
        """For a comment on a pull request."""
        from .summary import markdown

        return markdown(self)


def _version_dict(version: Version) -> dict[str, Any]:
    path = version.critical_path
    return {
        "fingerprint": version.fingerprint,
        "critical_path": path and {"nodes": list(path.nodes), "seconds": path.seconds},
        "default": version.default and list(version.default),
    }


def _version(graph: Draft | Graph, default: list[str] | None) -> Version:
    fingerprint = path = None
    try:
        graph = graph.validate() if isinstance(graph, Draft) else graph
        fingerprint = graph.fingerprint()
        plan = graph.plan()
        path = CriticalPath(tuple(plan.critical_path), plan.internal.kernel.critical_seconds())
    except FindingsError:
        pass
    return Version(fingerprint, path, None if default is None else tuple(default))


def diff(old: Draft | Graph | StrPath, new: Draft | Graph | StrPath) -> Diff:
    """Compares what two graphs mean, however they are written. Drafts may have cycles and `load` edges."""
    old, new = given(old), given(new)
    for graph in (old, new):
        if isinstance(graph, Draft):
            graph.internal.require_whole()
    # A record does not hold the kinds of its edges, so then those are not compared.
    has_kinds = not (old.internal.origin.is_recorded_import or new.internal.origin.is_recorded_import)
    drafts = [(graph.internal.imported if has_kinds else None) or graph.internal.draft for graph in (old, new)]
    found = _kernel.diff(*drafts)
    terms = cache(lambda row: row and Terms(Intent(row[0]), *row[1:]))
    return Diff(
        added=tuple(found["added"]),
        removed=tuple(found["removed"]),
        changed=tuple(found["changed"]),
        invalidated=tuple(found["invalidated"]),
        causes=dict(zip(found["invalidated"], found["causes"], strict=True)),
        keys=tuple(KeyChange(*key) for key in found["keys"]),
        edges=tuple(
            EdgeChange(ends[0], ends[1], terms(was), terms(now), weak) for ends, was, now, weak in found["edges"]
        ),
        old=_version(old, found["default"][0]),
        new=_version(new, found["default"][1]),
    )
