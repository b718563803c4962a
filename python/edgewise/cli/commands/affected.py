"""A node is affected if it owns a changed file, or needs a node that is. Those that changed themselves come first.

examples:
  edgewise affected --since origin/main
  edgewise affected 'folder:apps' --since origin/main
  edgewise affected --files packages/core/src/index.ts --format json
  edgewise affected --since origin/main --format matrix
  edgewise affected --from python-imports --since origin/main 'tests*' --format paths
"""

import json
import os
import sys
from argparse import Namespace

from .. import changes, graphs, output
from ..parser import Parser

# GitHub refuses a matrix of more jobs.
_MOST_JOBS = 256


def configure(parser: Parser) -> None:
    parser.is_intermixed = True
    graphs.add_graph_argument(parser)
    parser.add_argument("more", nargs="*", metavar="SELECTOR", help="show only these nodes; GRAPH may be left out")
    graphs.add_selectors(parser, as_option=True)
    changes.add_options(parser)
    parser.add_format("ids", "paths", "matrix")


def _take_selectors(args: Namespace) -> list[str]:
    """The first argument is the graph if it is a path that exists, and -f names none."""
    first = args.graph
    if first is None or (args.file is None and (first == "-" or os.path.exists(first))):
        return [*args.more, *args.selectors]
    args.graph = None
    return [first, *args.more, *args.selectors]


def run(args: Namespace) -> int:
    selectors = args.selectors = _take_selectors(args)
    draft = graphs.read_draft(args)
    found = changes.find(draft, args)
    graphs.show_gaps(draft)
    total = len(draft)
    if selectors or args.exclude:
        found = found.only(selectors, exclude=args.exclude)
        total = len(draft.select(selectors, exclude=args.exclude))
    if args.format == "json":
        rest = {
            "affected": list(found),
            "changed": found.changed,
            "unowned": found.unowned,
            "unowned_patterns": found.unowned_patterns,
            "policy": found.policy,
            "base": found.base,
        }
        # The reasons come as JSON already, which at a million nodes saves most of the time.
        print(f'{json.dumps(rest, ensure_ascii=False)[:-1]}, "reasons": {found.internal.reasons_json()}}}')
    elif args.format == "matrix":
        output.json(matrix := found.matrix(selectors))
        if len(matrix["include"]) > _MOST_JOBS:
            output.note(f"GitHub takes at most {_MOST_JOBS} jobs in a matrix; `edgewise run --each` has no such limit")
    elif args.format == "paths":
        root = os.path.relpath(draft.internal.origin.root)
        output.lines([output.printable(os.path.normpath(os.path.join(root, path))) for path in found.paths()])
    elif args.format == "ids":
        output.lines(list(found))
    else:
        sys.stdout.write(found.internal.text())
        output.note(f"{len(found):,} of {output.counted(total, 'node')} affected")
    return 0
