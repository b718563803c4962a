"""A node's fingerprint covers what decides its result, and its correctness parents' fingerprints.

examples:
  edgewise fingerprint
  edgewise fingerprint --nodes --format json
"""

from argparse import Namespace

from .. import graphs, output
from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--nodes", action="store_true", help="also print each node's fingerprint")
    parser.add_format()


def run(args: Namespace) -> int:
    graph = graphs.load_graph(args)
    nodes = graph.fingerprints().items() if args.nodes else ()
    if args.format == "json":
        output.json({"graph": graph.fingerprint(), **({"nodes": dict(nodes)} if args.nodes else {})})
    else:
        output.lines([graph.fingerprint(), *(f"{fingerprint}  {id}" for id, fingerprint in nodes)])
    return 0
