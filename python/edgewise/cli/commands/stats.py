"""Edges are distinct ordered pairs. A graph with cycles is counted too, and then has no longest chain and no count of
redundant edges. An edge is redundant if a longer path joins its ends.

examples:
  edgewise stats packages.tsv --format json
  edgewise stats --redundant --all
"""

import sys
from argparse import Namespace

from ... import _kernel
from .. import edges, graphs, output
from ..parser import Parser

_SHOWN = 20


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--redundant", action="store_true", help="also count the edges that a longer path implies")
    parser.add_argument("--all", action="store_true", help="list every redundant edge, in JSON too")
    parser.add_format()


def run(args: Namespace) -> int:
    draft = graphs.read_sound_draft(args).internal.draft
    stats = draft.stats()
    is_wanted = args.redundant or args.all
    shown = sys.maxsize if args.all else 0 if args.format == "json" else _SHOWN
    count, listed = (is_wanted and _kernel.redundant_edges(draft, shown)) or (None, [])
    if args.format == "json":
        output.json(stats | {"redundant_edges": count} | ({"redundant": edges.as_json(listed)} if args.all else {}))
    else:
        stats |= {"redundant_edges": count} if is_wanted else {}
        table = output.table([(name, "-" if figure is None else str(figure)) for name, figure in stats.items()])
        output.lines(table + edges.as_lines(listed, count or 0, "  "))
    return 0
