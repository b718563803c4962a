"""Each attempt takes its node's `estimate`. No command runs. The exit status is the one that `run` would give.

examples:
  edgewise simulate --workers 2
  edgewise simulate --fail test:1 --deadline 10m
  edgewise simulate --execute --param threshold=3
"""

import sys
from argparse import Namespace
from contextlib import nullcontext

from ... import _kernel
from ...errors import UsageError
from ...execution.values import secrets_of
from ...graph import Graph
from ...plan import Plan
from ...results import RunResult
from .. import output, plans
from ..parser import Parser
from ..streams import for_simulated_calls
from ..summary import label, summary


def configure(parser: Parser) -> None:
    plans.add_plan_options(parser)
    add_scenario_options(parser)


def add_scenario_options(parser: Parser) -> None:
    plans.add_failure_options(parser)
    parser.add_argument(
        "--fail", action="append", default=[], metavar="ID[:TIMES]", help="fail every attempt, or the first TIMES"
    )
    parser.add_argument(
        "--choose",
        action="append",
        default=[],
        metavar="ID=CHOICE",
        help="a branch's choice (default: the first, sorted)",
    )
    parser.add_argument("--execute", action="store_true", help="really call the `call` nodes that are no effect")


def _failure(text: str, graph: Graph) -> tuple[str, int | None]:
    """An id may hold a colon too, and an exact id wins."""
    selector, _, times = text.rpartition(":")
    return (selector, int(times)) if selector and times.isdecimal() and text not in graph else (text, None)


def _choice(text: str, graph: Graph) -> tuple[str, str]:
    """An id may hold `=` too, as a matrix's do."""
    cuts = [at for at, character in enumerate(text) if character == "="]
    if not cuts:
        raise UsageError(f"--choose takes ID=CHOICE, not {_kernel.quote(text)}")
    cut = next((at for at in cuts if text[:at] in graph), cuts[-1])
    return text[:cut], text[cut + 1 :]


def simulated(plan: Plan, args: Namespace) -> RunResult:
    graph = plan.graph
    with for_simulated_calls(graph._origin.root, secrets_of(graph._nodes)) if args.execute else nullcontext():
        return plan.simulate(
            fail=dict(_failure(text, plan.graph) for text in args.fail),
            choose=dict(_choice(text, plan.graph) for text in args.choose),
            fail_fast=args.fail_fast,
            deadline=args.deadline,
            execute=args.execute,
        )


def run(args: Namespace) -> int:
    plan = plans.make_plan(args)
    result = simulated(plan, args)
    if args.format == "json":
        output.json(result.to_dict(events=True))
        return result.exit_status
    colour, values = output.has_colour(sys.stdout), result.json_values()
    output.lines(
        f"{event.time:>9.6g} s  {'' if event.worker is None else f'worker {event.worker}':<9}  "
        f"{label(event.kind, colour)} {event.node}{_detail(event.kind, event.cause, values.get(event.node))}"
        for event in result.events
    )
    output.lines(["", *summary(result, colour)])
    if not plan._plan.has_estimates:
        print("No node has an `estimate`, so this shows only the order.", file=sys.stderr)
    return result.exit_status


def _detail(kind: str, cause: str | None, value: object) -> str:
    if kind == "succeeded" and value is not None:
        import json

        return f" = {output.printable(json.dumps(value, ensure_ascii=False)[:200])}"
    return f": {output.printable(cause)}" if cause else ""
