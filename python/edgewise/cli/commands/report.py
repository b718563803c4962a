"""Several runs must be the shards of one plan, and are shown as one. Without RUN, it simulates the graph, and takes the
options of `simulate`. The exit status is 0 once the report is written, whatever it shows.

examples:
  edgewise report --workers 2 --output report.html
  edgewise report .github/workflows/ci.yml --output ci.html
  edgewise report last --format trace --output run.json
  edgewise report .edgewise/runs/* --format markdown --output -
"""

import os
import sys
from argparse import Namespace

from ...errors import UsageError
from ...records.layout import record_at
from ...report.document import Report
from .. import graphs, output, parser_for, plans
from ..parser import Parser
from .simulate import add_simulation_options, simulated

_FOR_RUNS = ("subjects", "output", "format", "title", "file")


def configure(parser: Parser) -> None:
    parser.is_intermixed = True
    parser.add_argument(
        "subjects", nargs="*", metavar="RUN", help="a run's id or folder, `last` or a bundle; or a graph"
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="where it goes; - for standard output")
    parser.add_argument(
        "--format",
        choices=["html", "trace", "json", "junit", "markdown"],
        default="html",
        help="a page, a trace for Perfetto, data, test results, or a job summary",
    )
    parser.add_argument("--title", metavar="TEXT", help="the heading (default: the graph's file or folder)")
    graphs.add_graph_option(parser)
    graphs.add_selectors(parser, as_option=True)
    plans.add_planning_options(parser)
    add_simulation_options(parser)


def _is_run(name: str) -> bool:
    """Ids start with their date, and a bundle is a zip file, however short it was cut."""
    if name == "last" or record_at(name):
        return True
    if os.path.isfile(name):
        with open(name, "rb") as file:
            return file.read(4) == b"PK\x03\x04"
    return name[:1].isdecimal() and not os.path.exists(name)


def _report(args: Namespace) -> Report:
    if len(args.subjects) <= 1 and not any(map(_is_run, args.subjects)):
        args.graph = args.subjects[0] if args.subjects else None
        return Report(simulated(plans.make_plan(args, is_model=True), args), title=args.title)
    from ...records.record import open_run

    plain = parser_for("report").parse(["--output", "-"])
    if any(value != vars(plain)[key] for key, value in vars(args).items() if key not in _FOR_RUNS):
        raise UsageError("a run is reported as it happened; leave out RUN to simulate with these options")
    records = [open_run(name, root=args.file) for name in args.subjects]
    if len(records) == 1:
        return Report(records[0], title=args.title)
    from ...records.shards import merge_shards

    return Report(merge_shards(records), title=args.title)


def run(args: Namespace) -> int:
    report = _report(args)
    if args.output == "-":
        sys.stdout.buffer.write(report.render(args.format))
    else:
        report.write(args.output, args.format)
        print(f"wrote {output.printable(args.output)}", file=sys.stderr)
    return 0
