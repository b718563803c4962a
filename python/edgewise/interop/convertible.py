"""The methods by which drafts and graphs come from, and go to, other code's structures. `edges` does the work."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, Self, SupportsIndex

    from typing_extensions import Buffer

    from .. import _kernel
    from ..graph import DraftData, GraphData
    from ..model import Edge, Intent

    Integers = Buffer | Iterable[SupportsIndex]


class Convertible:
    """Edges run from the dependency to the dependent. Ids and edges travel, with each edge's `intent` and `why`."""

    __slots__ = ()
    internal: DraftData | GraphData

    @classmethod
    def _from_kernel(cls, draft: _kernel.Draft) -> Self:
        raise NotImplementedError

    @classmethod
    def from_edges(
        cls, edges: Iterable[Sequence[Any]], *, nodes: Iterable[Any] = (), id: Callable[[Any], str] | None = None
    ) -> Self:
        """From `(dependency, dependent)` pairs. A third item is the intent, or a mapping with `intent` and `why`.

        `nodes` adds those that may be on no edge. An integer stands for its digits; `id` names any other hashable node.
        """
        from .edges import from_edges

        return cls._from_kernel(from_edges(edges, nodes, id))

    @classmethod
    def from_arrays(
        cls, sources: Integers, targets: Integers | None = None, *, ids: Iterable[str] | None = None
    ) -> Self:
        """From two arrays of node numbers, or one of the shape `(n, 2)`. Each target needs its source.

        Numbers are positions in `ids`. Without those, each number up to the largest is a node, named by its digits.
        """
        from .edges import from_arrays

        return cls._from_kernel(from_arrays(sources, targets, ids))

    @classmethod
    def from_networkx(cls, graph: Any, *, id: Callable[[Any], str] | None = None) -> Self:
        """From a directed networkx graph. `id` names the nodes, if they are neither text nor integers."""
        from .edges import from_networkx

        return cls._from_kernel(from_networkx(graph, id))

    @classmethod
    def from_rustworkx(cls, graph: Any, *, id: Callable[[Any], str] | None = None) -> Self:
        """From a `PyDiGraph`. A node's id is its payload, what `id` makes of that, or its index if it has none."""
        from .edges import from_rustworkx

        return cls._from_kernel(from_rustworkx(graph, id))

    def edges(self, intent: Intent | str | None = None) -> list[tuple[str, str]]:
        """Each edge, or each of one intent, as `(dependency, dependent)`, sorted by dependent."""
        from .edges import pairs

        return pairs(self.internal.nodes, intent)

    def to_mapping(self) -> dict[str, list[str | Edge]]:
        """`{id: what it needs}`. A need is a bare id, unless it is a gate or says why."""
        from .edges import mapping

        return mapping(self.internal.nodes)

    def to_arrays(self) -> tuple[memoryview, memoryview]:
        """The sources and targets of `edges()`, as unsigned 32-bit positions in `list(self)`."""
        from .edges import arrays

        return arrays(self.internal.nodes)

    def to_networkx(self) -> Any:
        """A `networkx.DiGraph`, whose edges have the attributes `intent` and `why`."""
        from .edges import to_networkx

        return to_networkx(self.internal.nodes)

    def to_rustworkx(self) -> Any:
        """A `rustworkx.PyDiGraph`. A node's payload is its id, and an edge's is a dict with `intent` and `why`."""
        from .edges import to_rustworkx

        return to_rustworkx(self.internal.nodes)

    def _repr_svg_(self) -> str | None:
        """What a notebook shows. Without a picture, it shows the `repr`."""
        from ..errors import InvalidGraph
        from .picture import picture

        try:
            return picture(self.internal.nodes)
        except InvalidGraph:
            return None
