"""The options by which a command makes a plan."""

from __future__ import annotations

import dataclasses
import sys
from argparse import Namespace

from ..plan import Plan
from ..profile import Profile
from . import graphs, output
from .parser import Parser


def add_profile_options(parser: Parser) -> None:
    parser.add_argument(
        "--profile", metavar="NAME", help="this host's row of the settings (default: $EDGEWISE_PROFILE)"
    )
    parser.add_argument("-j", "--workers", type=int, metavar="N", help="how many attempts run at once")
    parser.add_argument("--budget", type=float, metavar="AMOUNT", help="what the run may spend; `inf` for no limit")
    parser.add_argument("--gates", choices=["honor", "race", "relax"], help="how cost gates are applied")


def add_plan_options(parser: Parser) -> None:
    parser.passes_arguments = True
    graphs.add_selectors(parser)
    graphs.add_graph_option(parser)
    add_planning_options(parser)
    parser.add_format()


def add_planning_options(parser: Parser) -> None:
    """All that `make_plan` reads, beyond the graph and the selectors."""
    add_profile_options(parser)


def add_failure_options(parser: Parser) -> None:
    parser.add_argument("--fail-fast", action="store_true", help="cancel the rest once a node is out of attempts")
    parser.add_argument("--deadline", metavar="DURATION", help="cancel what is unfinished after this time, such as 10m")


def read_profile(args: Namespace, root: str) -> Profile:
    overrides = {key: getattr(args, key) for key in ("workers", "budget", "gates") if getattr(args, key) is not None}
    return dataclasses.replace(Profile.load(args.profile, root=root, config=args.config), **overrides)


def make_plan(args: Namespace) -> Plan:
    graph = graphs.load_graph(args)
    plan = graph.plan(
        read_profile(args, graph._origin.root), args.selectors, exclude=args.exclude, arguments=args.arguments
    )
    output.findings(plan.findings, sys.stderr)
    return plan
