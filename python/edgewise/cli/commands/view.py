"""It prints an address that holds this launch's token, and serves until Ctrl-C. Every answer is a simulation, and
without --execute nothing runs. Reloading the page reads the graph again.

examples:
  edgewise view
  edgewise view .github/workflows/ci.yml
  edgewise view --execute --workers 2
"""

import os
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import nullcontext

from ...execution.values import secrets_of
from ...plan import Plan
from ...report.server import View
from .. import graphs, output, plans
from ..parser import Parser
from ..streams import for_simulated_calls


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    graphs.add_selectors(parser, as_option=True)
    plans.add_planning_options(parser)
    plans.add_failure_options(parser)
    parser.add_argument(
        "--execute", action="store_true", help="really call the `call` nodes that are no effect, and offer parameters"
    )
    parser.add_argument("--port", type=int, default=0, metavar="N", help="the port on 127.0.0.1 (default: a free one)")
    parser.add_argument("--title", metavar="TEXT", help="the heading (default: the graph's file or folder)")
    parser.add_format()


def run(args: Namespace) -> int:
    first = [plans.make_plan(args, is_model=True)]
    secrets = secrets_of(first[0].graph._nodes)

    def planner(values: Mapping[str, str]) -> Plan:
        if first:
            return first.pop()
        given = [*args.param, *(f"{name}={value}" for name, value in values.items())]
        return plans.make_plan(Namespace(**{**vars(args), "param": given}), is_model=True)

    # A pipe can be read only once.
    source = planner if first[0].graph._origin.file else first[0]
    options = {key: getattr(args, key) for key in ("execute", "fail_fast", "deadline", "config", "title", "port")}
    with View(source, **options) as view:
        if args.format == "json":
            output.json({"url": view.url})
        else:
            print(view.url)
        sys.stdout.flush()
        print("Open this address in a browser. Ctrl-C ends the view.", file=sys.stderr)
        with for_simulated_calls(os.curdir, secrets) if args.execute else nullcontext():
            view.wait()
    return 0
