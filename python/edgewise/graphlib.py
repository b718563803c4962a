"""A drop-in for the standard library's `graphlib`: the same results, in the same order, with the same errors."""

from __future__ import annotations

import graphlib
from graphlib import CycleError

__all__ = ["CycleError", "TopologicalSorter"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from graphlib import TopologicalSorter
else:
    from ._kernel import Sorter

    class TopologicalSorter(Sorter, graphlib.TopologicalSorter):
        """Sorts a graph of any hashable nodes. `graph` maps each node to those that must come before it."""

        def __init__(self, graph=None):
            # A subclass's own `add` sees every node.
            has_own_add = type(self).add is not Sorter.add
            self._load(None if has_own_add else graph)
            if has_own_add and graph is not None:
                for node, predecessors in graph.items():
                    self.add(node, *predecessors)

        def __reduce__(self):
            return Sorter.__new__, (type(self),), (self._save(), vars(self))

        def __setstate__(self, state):
            self._restore(state[0])
            vars(self).update(state[1])
