"""A cycle runs from each dependency to its dependent. Exits with 1 if there is any.

example:
  edgewise cycles packages.tsv
"""

from argparse import Namespace

from .. import graphs, output
from ..parser import Parser

_SHOWN = 20


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_format()


def _listed(ids: tuple[str, ...], separator: str) -> str:
    return separator.join(ids[:_SHOWN]) + (f"{separator}... {len(ids) - _SHOWN:,} more" if len(ids) > _SHOWN else "")


def run(args: Namespace) -> int:
    components = graphs.read_sound_draft(args).cycles()
    if args.format == "json":
        output.json({"components": [{"nodes": each.nodes, "cycle": each.cycle} for each in components]})
    else:
        for each in components:
            print(f"{output.counted(len(each.nodes), 'node')}: {_listed(each.nodes, ', ')}")
            print(f"  cycle: {_listed(each.cycle, ' -> ')} -> {each.cycle[0]}")
        print(output.counted(len(components), "cyclic component"))
    return 1 if components else 0
