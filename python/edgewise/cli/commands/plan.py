"""Nothing runs, and nothing is written. Nodes are in priority order. `cached` marks an expected hit, and
`edgewise explain NODE` says why another is none.

examples:
  edgewise plan
  edgewise plan e2e --profile laptop --format json
  edgewise plan --format matrix --shards 4
"""

from argparse import Namespace

from ...cluster import placement
from ...errors import UsageError
from ...plan import Plan, cache_outlooks, simulate_hits
from .. import output, plans
from ..output import counted, duration
from ..parser import Parser

_SHOWN = 200


def configure(parser: Parser) -> None:
    plans.add_plan_options(parser, "matrix")
    parser.add_argument(
        "--shards", type=int, metavar="N", help="with --format matrix: at most this many jobs (default: 256)"
    )
    parser.add_argument("--all", action="store_true", help=f"show more than the first {_SHOWN} nodes")


def run(args: Namespace) -> int:
    if args.shards is not None and args.format != "matrix":
        raise UsageError("--shards goes with --format matrix; `--shard I/N` shows one shard")
    plan = plans.make_plan(args)
    if args.format == "matrix":
        from ...report.matrix import github_matrix

        output.json(github_matrix(plan, args.shards))
    elif args.format == "json":
        output.json(plan.to_dict())
    else:
        output.lines(_describe(plan, len(plan) if args.all else _SHOWN))
    return 0


def _describe(plan: Plan, shown: int) -> list[str]:
    profile = plan.profile
    kernel = plan.internal.kernel
    outlooks = cache_outlooks(plan)
    forecast = simulate_hits(plan, outlooks)
    budget = "no budget limit" if profile.budget is None else f"budget {profile.budget:g}"
    barriers = set(plan.barriers)
    total = len(plan) - len(barriers)
    first = kernel.ranking()[: shown + len(barriers)]
    rows = []
    for node in [node for node in first if plan.graph.internal.nodes.id(node) not in barriers][:shown]:
        result = forecast[plan.graph.internal.nodes.id(node)]
        estimate = kernel.estimate(node)
        cost = kernel.cost(node)
        # Which way a branch goes is not known yet, so only the lack of funds is foretold.
        is_stopped = result.state in ("unfunded", "blocked")
        note = kernel.why_unfunded(node) or (result.cause if is_stopped else None)
        action = "unfunded" if kernel.why_unfunded(node) else "blocked" if is_stopped else "run"
        if outlooks and (outlooks[node] == "cached" or (action == "run" and outlooks[node] != "run")):
            action = outlooks[node]
            note = "if a parent's result changes" if outlooks[node] == "maybe" else None
        if profile.address and not note and (why := placement.why_local(plan.graph.internal.nodes.definition(node))):
            note = f"on the coordinating machine: {why}"
        figures = [duration(estimate) if estimate else "", f"cost {cost:g}" if cost else ""]
        rows.append((f"  {action}", result.id, *figures, output.printable(note or "")))
    path = [id for id in plan.critical_path if id not in barriers]
    chain = path if len(path) <= 12 else [*path[:6], f"... {len(path) - 11:,} more", *path[-5:]]
    expected = duration(forecast.makespan) if kernel.has_estimates else "unknown: no node has an `estimate`"
    workers = counted(plan.workers, "worker")
    if profile.address:
        workers = f"{workers if profile.workers else 'every thread'} of Dask at {output.printable(profile.address)}"
    return [
        f"profile {output.printable(profile.name)}: {workers}, {budget}, gates {profile.gates}",
        *output.table(rows),
        *([f"  ... and {total - shown:,} more; --all shows them"] if total > shown else []),
        *output.table(
            [
                *([("shard", str(plan.shard))] if plan.shard else []),
                *([("expected hits", f"{outlooks.count('cached'):,} of {total:,}")] if outlooks else []),
                ("critical path", " -> ".join(chain) or "none"),
                ("expected time", expected),
                *([("cost", f"{plan.cost:g}{', less for hits' * ('cached' in outlooks)}")] if plan.cost else []),
                ("graph", plan.graph.fingerprint()),
                ("plan", plan.fingerprint()),
            ]
        ),
    ]
