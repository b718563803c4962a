"""Each node comes after all that it needs. Of the nodes that could come next, the smallest id does.

examples:
  edgewise order
  printf 'compile link\\nlink test\\n' | edgewise order -
"""

from argparse import Namespace

from .. import graphs, output
from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_format()


def run(args: Namespace) -> int:
    order = graphs.load_graph(args).order()
    if args.format == "json":
        output.json({"order": order})
    else:
        output.lines(order)
    return 0
