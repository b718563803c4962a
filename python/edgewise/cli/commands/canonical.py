"""RFC 8785 JSON of the resolved graph, with no final newline. Its BLAKE3 hash is the graph's fingerprint.

example:
  edgewise canonical | b3sum
"""

import sys
from argparse import Namespace

from .. import graphs
from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_format()


def run(args: Namespace) -> int:
    sys.stdout.buffer.write(graphs.load_graph(args).canonical())
    return 0
