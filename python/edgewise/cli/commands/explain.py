"""The root cause comes first, and then the chain from there to the node. Nothing runs, and nothing is written.

example:
  edgewise explain test
"""

from argparse import Namespace

from ... import _kernel
from ...errors import UsageError
from ...records.explain import RunReason
from .. import graphs, output, plans
from ..parser import Parser

_SHOWN = 40


def configure(parser: Parser) -> None:
    parser.passes_arguments = True
    parser.add_argument("node", metavar="NODE", help="a node's id")
    graphs.add_graph_option(parser)
    plans.add_profile_options(parser)
    parser.add_format()


def run(args: Namespace) -> int:
    graph = graphs.load_graph(args, prefers_tasks=True)
    if args.node not in graph:
        raise UsageError(f"there is no node {_kernel.quote(args.node)}: {_kernel.did_you_mean(args.node, list(graph))}")
    # An effect upstream is part of a plan only if it is named.
    effects = set(graph.internal.nodes.ids(graph.internal.nodes.having("effect")))
    select = [args.node, *(effects.intersection(graph.dependencies(args.node)) if effects else ())]
    plan = graph.plan(plans.read_profile(args, graph.internal.origin.root), select, arguments=args.arguments)
    found = plan.explain(args.node)
    if args.format == "json":
        output.json(found.to_dict())
    else:
        output.lines(
            [
                output.printable(found.now_sentence),
                *_chain(found.now),
                output.printable(found.last_sentence),
                *_chain(found.last),
            ]
        )
    return 0


def _chain(reasons: tuple[RunReason, ...]) -> list[str]:
    rows = [(f"  {reason.node}", output.printable(reason.text)) for reason in reasons]
    if len(rows) > _SHOWN:
        rows[_SHOWN // 2 : -_SHOWN // 2] = [("  ...", f"{len(rows) - _SHOWN:,} more")]
    return output.table(rows) if len(rows) > 1 else []
