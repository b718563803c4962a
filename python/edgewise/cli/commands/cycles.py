"""A cycle runs from each dependency to its dependent. Without the edges of its cut, a component has no cycle, and none
of them is needless. Exits with 1 if a cycle is an error, which one through a dev dependency is not.

example:
  edgewise cycles packages.tsv
"""

from argparse import Namespace

from ... import _kernel
from .. import edges, graphs, output
from ..parser import Parser

_SHOWN = 20


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--all", action="store_true", help=f"show more than {_SHOWN} edges of each cut")
    parser.add_format()


def _listed(ids: list[str], separator: str) -> str:
    return separator.join(ids[:_SHOWN]) + (f"{separator}... {len(ids) - _SHOWN:,} more" if len(ids) > _SHOWN else "")


def run(args: Namespace) -> int:
    draft = graphs.read_sound_draft(args)
    components = _kernel.components(draft.internal.draft)
    if args.format == "json":
        listed = [
            {"nodes": nodes, "cycle": cycle, "cut": edges.as_json(cut), "minimum": is_minimum}
            for nodes, cycle, cut, is_minimum in components
        ]
        output.json({"components": listed})
    else:
        lines = []
        for nodes, cycle, cut, is_minimum in components:
            lines += [
                f"{output.counted(len(nodes), 'node')}: {_listed(nodes, ', ')}",
                f"  cycle: {_listed(cycle, ' -> ')} -> {cycle[0]}",
                f"  cut: {output.counted(len(cut), 'edge')}{', the fewest possible' if is_minimum else ''}",
                *edges.as_lines(cut if args.all else cut[:_SHOWN], len(cut), "    "),
            ]
        output.lines([*lines, output.counted(len(components), "cyclic component")])
    return 1 if any(finding.code == "cycle" and finding.severity == "error" for finding in draft.findings) else 0
