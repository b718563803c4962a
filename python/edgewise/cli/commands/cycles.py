"""A cycle runs from each dependency to its dependent. Without the edges of its cut, a component has no cycle, and none
of them is needless. For an import graph, it shows the lines to remove. Exits with 1 if a cycle is an error, which one
through a dev dependency or through imports is not.

examples:
  edgewise cycles packages.tsv
  edgewise cycles --from python-imports --fold 2 --without typing
"""

from __future__ import annotations

import os

from ... import _kernel
from .. import edges, graphs, output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from ...graph import Draft
    from ..edges import Located
    from ..parser import Parser

_SHOWN = 20


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--all", action="store_true", help=f"show more than {_SHOWN} edges of each cut")
    parser.add_format()


def _listed(ids: list[str], separator: str) -> str:
    return separator.join(ids[:_SHOWN]) + (f"{separator}... {len(ids) - _SHOWN:,} more" if len(ids) > _SHOWN else "")


def _imports(draft: Draft, cut: list[Located]) -> list[list[dict[str, object]]]:
    """For each edge of an import graph's cut, the imports behind it. Nothing for any other graph."""
    imported = draft.internal.kernel.imported
    if imported is None or imported.family != "imports":
        return []
    nodes = draft.internal.nodes
    root = os.path.relpath(draft.internal.origin.root)
    behind = []
    for dependency, dependent, *_ in cut:
        rows = imported.imports(nodes.find(dependency) or 0, nodes.find(dependent) or 0)
        keys = ("importer", "imported", "kind", "file", "line", "text")
        found: list[dict[str, object]] = [dict(zip(keys, row, strict=True)) for row in rows]
        for one in found:
            one["file"] = os.path.normpath(os.path.join(root, str(one["file"])))
        behind.append(found)
    return behind


def _cut_as_json(draft: Draft, cut: list[Located]) -> list[dict[str, object]]:
    listed = edges.as_json(cut)
    for edge, imports in zip(listed, _imports(draft, cut), strict=False):
        edge["imports"] = imports
    return listed


def _cut_as_lines(draft: Draft, cut: list[Located], shows_all: bool) -> list[str]:
    shown = cut if shows_all else cut[:_SHOWN]
    behind = _imports(draft, shown)
    if not behind:
        return edges.as_lines(shown, len(cut), "    ")
    lines = []
    for (dependency, dependent, *_), imports in zip(shown, behind, strict=True):
        places = list(dict.fromkeys(f"{one['file']}:{one['line']}: {one['text']}" for one in imports))
        listed = places if shows_all else places[:_SHOWN]
        lines += [f"    {dependent} needs {dependency}", *(f"      {output.printable(place)}" for place in listed)]
        lines += edges.as_lines([], len(places) - len(listed), "      ")
    return lines + edges.as_lines([], len(cut) - len(shown), "    ")


def run(args: Namespace) -> int:
    draft = graphs.read_sound_draft(args)
    components = _kernel.components(draft.internal.draft)
    if args.format == "json":
        listed = [
            {"nodes": nodes, "cycle": cycle, "cut": _cut_as_json(draft, cut), "minimum": is_minimum}
            for nodes, cycle, cut, is_minimum in components
        ]
        output.json({"components": listed})
    else:
        best = ", the fewest possible" if args.fold is None else ", with the fewest lines possible"
        lines = []
        for nodes, cycle, cut, is_minimum in components:
            lines += [
                f"{output.counted(len(nodes), 'node')}: {_listed(nodes, ', ')}",
                f"  cycle: {_listed(cycle, ' -> ')} -> {cycle[0]}",
                f"  cut: {output.counted(len(cut), 'edge')}{best if is_minimum else ''}",
                *_cut_as_lines(draft, cut, args.all),
            ]
        output.lines([*lines, output.counted(len(components), "cyclic component")])
    return 1 if any(finding.code == "cycle" and finding.severity == "error" for finding in draft.findings) else 0
