"""Each attempt takes its node's `estimate`. No command runs. The exit status is the one that `run` would give.

examples:
  edgewise simulate --workers 2
  edgewise simulate --fail test:1 --deadline 10m
  edgewise simulate --execute --param threshold=3
"""

import sys
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext

from ... import _kernel
from ...errors import UsageError
from ...graph import Graph
from ...plan import Plan
from ...report.masking import Mask
from ...results import Event, RunResult
from ...values import secrets_of
from .. import output, plans
from ..parser import Parser
from ..streams import for_simulated_calls
from ..summary import label, summary, unshown


def configure(parser: Parser) -> None:
    plans.add_plan_options(parser)
    add_simulation_options(parser)


def add_simulation_options(parser: Parser) -> None:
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


def surroundings(graph: Graph, args: Namespace) -> AbstractContextManager[None]:
    """With `--execute`, functions run in the root, and what they print is masked."""
    return (
        for_simulated_calls(graph.internal.origin.root, secrets_of(graph.internal.nodes))
        if args.execute
        else nullcontext()
    )


def simulated(plan: Plan, args: Namespace) -> RunResult:
    with surroundings(plan.graph, args):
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
    mask = Mask(plan.graph)
    if args.format == "json":
        output.json(mask.result(result.to_dict(events=True)))
        return result.exit_status
    colour = output.has_colour(sys.stdout)
    values = result.json_values()
    barriers = unshown(result)
    shown = [event for event in result.events if event.node not in barriers]
    lines = [_line(event, values.get(event.node), colour) for event in shown]
    output.lines(mask.data([*lines, "", *summary(result, colour)]))
    if not plan.internal.kernel.has_estimates:
        print("No node has an `estimate`, so this shows only the order.", file=sys.stderr)
    return result.exit_status


def _line(event: Event, value: object, colour: bool) -> str:
    worker = "" if event.worker is None else f"worker {event.worker}"
    line = f"{event.time:>9.6g} s  {worker:<9}  {label(event.kind, colour)} {event.node}"
    if event.kind == "succeeded" and value is not None:
        import json

        return f"{line} = {output.printable(json.dumps(value, ensure_ascii=False)[:200])}"
    return f"{line}: {output.printable(event.cause)}" if event.cause else line
