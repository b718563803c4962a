"""In dot and mermaid an arrow points from a node to what it needs. json and yaml give a graph file, with parameters,
defaults, matrices and subgraphs resolved. A selection brings in all that it needs, unless --depth limits that.

examples:
  edgewise export --to dot | dot -Tsvg > graph.svg
  edgewise export . --to mermaid --select 'apps/*' --depth 1 --reduce
"""

import sys
from argparse import Namespace

from ...graph import export
from .. import graphs, output
from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--to", required=True, choices=["dot", "mermaid", "json", "yaml"], help="the format to write")
    graphs.add_selectors(parser, as_option=True)
    parser.add_argument("--depth", type=int, metavar="N", help="follow only N edges from the selected nodes")
    parser.add_argument("--reduce", action="store_true", help="leave out the plain edges that a longer path implies")
    parser.add_format()


def run(args: Namespace) -> int:
    draft = graphs.read_sound_draft(args)
    text = export(draft, args.to, args.selectors, args.exclude, args.depth, args.reduce)
    if args.format == "json" and args.to != "json":
        output.json({"format": args.to, "text": text.decode()})
    else:
        sys.stdout.buffer.write(text)
    return 0
