"""Edges are distinct ordered pairs. A graph with cycles is counted too, and then has no longest chain.

example:
  edgewise stats packages.tsv --format json
"""

from argparse import Namespace

from .. import graphs, output
from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_format()


def run(args: Namespace) -> int:
    stats = graphs.read_sound_draft(args)._draft.stats()
    if args.format == "json":
        output.json(stats)
    else:
        output.lines(output.table([(name, "-" if count is None else str(count)) for name, count in stats.items()]))
    return 0
