"""Progress and logs go to standard error. Arguments after `--` go to the one selected command, or to each
selected task.

examples:
  edgewise run
  edgewise run --profile ci --fail-fast
  edgewise run test -- -k parser
  edgewise run build --in web
  edgewise run --each 'npm test' --since origin/main
"""

import sys
from argparse import Namespace
from contextlib import nullcontext

from ...errors import Interrupted
from ...execution.run import run as run_plan
from ...results import RunResult
from ...values import secrets_of
from .. import output, plans
from ..findings import print_findings
from ..parser import Parser
from ..progress import reporter
from ..streams import as_for_commands
from ..summary import summary


def configure(parser: Parser) -> None:
    plans.add_plan_options(parser)
    plans.add_failure_options(parser)
    parser.add_argument("--force", action="store_true", help="run the selected nodes even if the cache has them")
    parser.add_argument("--observe", action="store_true", help="also observe what uncached nodes read and write")
    parser.add_argument("--strict", action="store_true", help="fail the run if it has any finding")
    parser.add_argument("-q", "--quiet", action="store_true", help="show only failures and the summary")


def run(args: Namespace) -> int:
    plan = plans.make_plan(args, needs_commands=True)
    has_functions = bool(plan.graph.internal.nodes.having("call"))
    result: RunResult
    graph = plan.graph
    with (
        as_for_commands(graph.internal.origin.root, secrets_of(graph.internal.nodes))
        if has_functions
        else nullcontext() as lend
    ):
        listener = reporter(args.quiet)
        listener.lend_streams = lend or nullcontext
        try:
            result = run_plan(
                plan,
                listener,
                fail_fast=args.fail_fast,
                deadline=args.deadline,
                force=args.force,
                strict=args.strict,
                observe=args.observe,
                config=args.config,
            )
        except Interrupted as interrupt:
            result = interrupt.result
        finally:
            listener.end()
    print_findings(result, listener.fit)
    lines = summary(result, output.has_colour(sys.stderr))
    print("\n" * (len(lines) > 1) + listener.fit("\n".join(lines)), file=sys.stderr)
    if args.format == "json":
        output.json(result.to_dict())
    return result.exit_status
