"""The chain runs from A to B, and is empty if B does not need A. Either may be a selector.

examples:
  edgewise path build deploy
  edgewise path openssl-sys 'apps/*' -f Cargo.lock
"""

from argparse import Namespace

from ... import _kernel
from .. import edges, graphs, output
from ..parser import Parser


def configure(parser: Parser) -> None:
    parser.add_argument("dependency", metavar="A", help="the node that is needed")
    parser.add_argument("dependent", metavar="B", help="the node that needs it")
    graphs.add_graph_option(parser)
    parser.add_format()


def run(args: Namespace) -> int:
    draft = graphs.read_sound_draft(args)
    chain = draft.path(args.dependency, args.dependent)
    if args.format == "json":
        output.json({"path": chain, "edges": edges.as_json(_kernel.chain_edges(draft.internal.draft, chain))})
    elif chain:
        places = [
            f"{output.printable(edge[2] or '')}:{edge[3]}" for edge in _kernel.chain_edges(draft.internal.draft, chain)
        ]
        output.lines(output.table(list(zip(chain, ["", *places], strict=True))))
    else:
        dependency = _kernel.quote(args.dependency)
        dependent = _kernel.quote(args.dependent)
        is_reversed = draft.path(args.dependent, args.dependency)
        output.note(
            f"{dependent} does not need {dependency}" + (", but it is the other way round" if is_reversed else "")
        )
    return 0
