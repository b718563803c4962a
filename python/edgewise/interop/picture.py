"""A small graph as an SVG picture, for notebooks: layers from left to right, with cost gates dashed."""

from __future__ import annotations

from collections import defaultdict
from html import escape
from itertools import pairwise
from statistics import fmean
from unicodedata import east_asian_width

from .. import _kernel
from .edges import arrays

MOST_NODES = 150
MOST_EDGES = 600
_LONGEST_LABEL = 32
# In pixels.
_LETTER = 7.3
_PADDING = 10
_BOX = 26
_ROW = 38
_LANE = 12
_GAP = 48
_MARGIN = 8

Pair = tuple[int, int]


def picture(nodes: _kernel.Nodes) -> str | None:
    """`None` for a graph that is empty, or too large to take in."""
    if not 0 < len(nodes) <= MOST_NODES:
        return None
    edges = list(zip(*arrays(nodes), strict=True))
    if len(edges) > MOST_EDGES:
        return None
    ids = nodes.ids()
    labels = [id if len(id) <= _LONGEST_LABEL else id[: _LONGEST_LABEL - 1] + "\u2026" for id in ids]
    layout = _Layout(labels, edges)
    terms = {position: (is_gate, why) for position, _, is_gate, why in _kernel.edge_terms(nodes)}
    parts = []
    for position, (source, target) in enumerate(edges):
        is_gate, why = terms.get(position, (False, None))
        title = f"{ids[target]} needs {ids[source]}{' as a cost gate' * is_gate}{f': {why}' if why else ''}"
        colour = "#d1242f" if layout.layer[source] >= layout.layer[target] else "#bf8700" if is_gate else "#7d8590"
        line, head = layout.arrow(source, target)
        dashes = ' stroke-dasharray="5 4"' * is_gate
        parts.append(
            f'<g stroke="{colour}"><title>{_text(title)}</title><path d="{line}" fill="none"{dashes}/>'
            f'<path d="{head}" fill="{colour}"/></g>'
        )
    for node, label in enumerate(labels):
        left, right, middle = layout.box(node)
        parts.append(
            f'<g><title>{_text(ids[node])}</title><rect x="{left:g}" y="{middle - _BOX / 2:g}" width="{right - left:g}"'
            f' height="{_BOX}" rx="5" fill="#f6f8fa" stroke="#7d8590"/><text x="{(left + right) / 2:g}"'
            f' y="{middle + 4:g}" fill="#1f2328">{_text(label)}</text></g>'
        )
    size = f'width="{layout.width:g}" height="{layout.height:g}" viewBox="0 0 {layout.width:g} {layout.height:g}"'
    font = 'font-family="monospace" font-size="12" text-anchor="middle"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>{"".join(parts)}</svg>'


def _text(text: str) -> str:
    """XML can't hold every character, even escaped."""
    return escape("".join(letter if letter.isprintable() else " " for letter in text))


def _layers(count: int, edges: list[Pair]) -> list[int]:
    """Each node lies right of all that it needs, but for one edge or more of each cycle."""
    needs: list[list[int]] = [[] for _ in range(count)]
    for source, target in edges:
        needs[target].append(source)
    layers: dict[int, int] = {}
    for start in range(count):
        path = [] if start in layers else [start]
        while path:
            # Only an edge that closes a cycle leads back onto the path.
            unplaced = [need for need in needs[path[-1]] if need not in layers and need not in path]
            if unplaced:
                path.append(unplaced[0])
            else:
                node = path.pop()
                layers[node] = max((layers[need] + 1 for need in needs[node] if need in layers), default=0)
    return [layers[node] for node in range(count)]


class _Layout:
    """An edge has a point of its own in each layer that it crosses. Points are numbered after the nodes."""

    def __init__(self, labels: list[str], edges: list[Pair]) -> None:
        self.layer = _layers(len(labels), edges)
        self._routes = {edge: self._route(*edge) for edge in edges}
        columns: list[list[int]] = [[] for _ in range(max(self.layer) + 1)]
        for point, layer in enumerate(self.layer):
            columns[layer].append(point)
        self._heights = [_ROW] * len(labels) + [_LANE] * (len(self.layer) - len(labels))
        self.height = max(sum(self._heights[point] for point in column) for column in columns) + 2 * _MARGIN
        self._y: dict[int, float] = {}
        self._untangle(columns)
        letters = [sum(1 + (east_asian_width(letter) in "WF") for letter in label) for label in labels]
        self._spans = []
        left = _MARGIN
        for column in columns:
            width = round(_LETTER * max(letters[point] for point in column if point < len(labels))) + 2 * _PADDING
            self._spans.append((left, left + width))
            left += width + _GAP
        self.width = left - _GAP // 2

    def _route(self, source: int, target: int) -> list[int]:
        start, end = self.layer[source], self.layer[target]
        crossed = range(start + 1, end) if start < end else range(start - 1, end, -1)
        self.layer += crossed
        return [source, *range(len(self.layer) - len(crossed), len(self.layer)), target]

    def _untangle(self, columns: list[list[int]]) -> None:
        """Moves each point towards its neighbours, sweeping to and fro."""
        neighbours = defaultdict(list)
        for route in self._routes.values():
            for one, other in pairwise(route):
                neighbours[one, self.layer[other]].append(other)
                neighbours[other, self.layer[one]].append(one)
        for column in columns:
            self._stack(column)
        for side in (-1, 1, -1, 1, -1):
            for layer in range(len(columns))[::-side]:
                pulls = {point: neighbours[point, layer + side] or [point] for point in columns[layer]}
                columns[layer].sort(
                    key={point: fmean(map(self._y.__getitem__, pulls[point])) for point in pulls}.__getitem__
                )
                self._stack(columns[layer])

    def _stack(self, column: list[int]) -> None:
        top = (self.height - sum(self._heights[point] for point in column)) / 2
        for point in column:
            self._y[point] = top + self._heights[point] / 2
            top += self._heights[point]

    def box(self, point: int) -> tuple[float, float, float]:
        """Its left and right sides, and the height of its middle."""
        return (*self._spans[self.layer[point]], self._y[point])

    def arrow(self, source: int, target: int) -> tuple[str, str]:
        """The paths of an edge's line and head."""
        boxes = [self.box(point) for point in self._routes[source, target]]
        if self.layer[source] == self.layer[target]:
            (_, x, start), (_, _, y) = boxes
            line = f"M{x} {start - 6:g}C{x + 24} {start - 12:g} {x + 24} {y + 12:g} {x + 6} {y + 6:g}"
            way = -1
            y += 6
        else:
            way = 1 if self.layer[source] < self.layer[target] else -1
            # An edge that runs backwards keeps clear of its opposite.
            sides = [(left, right, y) if way > 0 else (right, left, y + 6) for left, right, y in boxes]
            line = f"M{sides[0][1]} {sides[0][2]:g}"
            for (_, start, before), (x, far, y) in pairwise(sides):
                middle = (start + x) / 2
                line += f"C{middle:g} {before:g} {middle:g} {y:g} {x - 6 * way} {y:g}"
                line += f"H{far}" * ((x, far, y) != sides[-1])
        return line, f"M{x} {y:g}l{-7 * way} -3v6z"
