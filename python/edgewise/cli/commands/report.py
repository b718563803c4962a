"""Without RUN, it simulates the graph, and takes the options of `simulate`. The exit status is 0 once the report is
written, whatever it shows.

examples:
  edgewise report --workers 2 --output report.html
  edgewise report .github/workflows/ci.yml --output ci.html
  edgewise report last --format trace --output run.json
"""

import sys
from argparse import Namespace

from ...report.document import Report
from .. import graphs, output, plans
from ..parser import Parser
from .simulate import add_scenario_options, simulated


def configure(parser: Parser) -> None:
    parser.add_argument("subject", nargs="?", metavar="RUN", help="a run's id, `last` or a bundle; or a graph")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="where it goes; - for standard output")
    parser.add_argument(
        "--format", choices=["html", "trace", "json"], default="html", help="a page, a trace for Perfetto, or data"
    )
    parser.add_argument("--title", metavar="TEXT", help="the heading (default: the graph's file or folder)")
    graphs.add_graph_option(parser)
    graphs.add_selectors(parser, as_option=True)
    plans.add_planning_options(parser)
    add_scenario_options(parser)


def run(args: Namespace) -> int:
    args.graph = args.subject
    report = Report(simulated(plans.make_plan(args), args), title=args.title)
    if args.output == "-":
        sys.stdout.buffer.write(report.render(args.format))
    else:
        report.write(args.output, args.format)
        print(f"wrote {output.printable(args.output)}", file=sys.stderr)
    return 0
