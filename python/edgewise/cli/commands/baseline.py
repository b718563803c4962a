"""Writes edgewise.baseline beside the settings, with one line for each edge that lies on a cycle, breaks a rule or
only rations load, and for each warning. After that, `check` reports only new ones.

examples:
  edgewise baseline
  edgewise baseline . --prune
"""

from argparse import Namespace
from dataclasses import asdict

from ...analysis.rules import update_baselines
from .. import graphs, output
from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--prune", action="store_true", help="drop what was fixed, and accept nothing new")
    parser.add_format()


def run(args: Namespace) -> int:
    drafts = list(graphs.read_drafts(args).values())
    updates = update_baselines(drafts, args.config, args.prune, graphs.is_discovered(args))
    if args.format == "json":
        output.json({"baselines": [asdict(update) for update in updates]})
        return 0
    lines = [
        f"{output.printable(update.file)}: {output.counted(update.kept + update.added, 'violation')} accepted"
        f" ({update.added:,} added, {update.removed:,} removed)"
        for update in updates
        if update.kept or update.added or update.removed
    ]
    output.lines(lines or ["there is no baseline to prune" if args.prune else "there are no violations to accept"])
    return 0
