"""Every node's fingerprint, with a string made only for those that are read."""

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from itertools import chain

from . import _kernel

# Strings made at a time: few enough to stay in the processor's cache.
_BATCH = 256
_MOST_SHOWN = 1024


class Fingerprints(Mapping[str, str]):
    def __init__(self, graph: _kernel.Graph) -> None:
        graph.hash_nodes()
        self._graph = graph
        self._nodes = graph.nodes

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes.ids())

    def __getitem__(self, id: str) -> str:
        number = self._nodes.find(id)
        if number is None:
            raise KeyError(id)
        return self._graph.fingerprints(number, number + 1)[0]

    def in_order(self) -> Iterator[str]:
        starts = range(0, len(self), _BATCH)
        return chain.from_iterable(self._graph.fingerprints(start, start + _BATCH) for start in starts)

    def values(self) -> ValuesView[str]:
        return _Values(self)

    def items(self) -> ItemsView[str, str]:
        return _Items(self)

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (list(self.items()),)

    def __repr__(self) -> str:
        return repr(dict(self.items())) if len(self) <= _MOST_SHOWN else f"<fingerprints of {len(self)} nodes>"


class _Values(ValuesView[str]):
    _mapping: Fingerprints

    def __iter__(self) -> Iterator[str]:
        return self._mapping.in_order()


class _Items(ItemsView[str, str]):
    _mapping: Fingerprints

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return zip(self._mapping, self._mapping.in_order(), strict=True)
