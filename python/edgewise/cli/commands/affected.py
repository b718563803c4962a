"""A node is affected if it owns a changed file, or needs a node that is. A dev edge is followed only as the last step.

examples:
  edgewise affected --since origin/main
  edgewise affected --files packages/core/src/index.ts --format json
  edgewise affected --since origin/main --format matrix
"""

import json
import sys
from argparse import Namespace

from .. import changes, graphs, output
from ..parser import Parser

# GitHub refuses a matrix of more jobs.
_MOST_JOBS = 256


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    changes.add_options(parser)
    parser.add_format("ids", "matrix")


def run(args: Namespace) -> int:
    draft = graphs.read_draft(args)
    found = changes.find(draft, args)
    graphs.show_gaps(draft)
    if args.format == "json":
        rest = {"affected": list(found), "unowned": found.unowned, "policy": found.policy, "base": found.base}
        # The reasons come as JSON already, which at a million nodes saves most of the time.
        print(f'{json.dumps(rest, ensure_ascii=False)[:-1]}, "reasons": {found._found.reasons_json()}}}')
    elif args.format == "matrix":
        output.json(matrix := found.matrix())
        if len(matrix["include"]) > _MOST_JOBS:
            output.note(f"GitHub takes at most {_MOST_JOBS} jobs in a matrix; `edgewise run --each` has no such limit")
    elif args.format == "ids":
        output.lines(list(found))
    else:
        sys.stdout.write(found._found.text())
        output.note(f"{len(found):,} of {output.counted(len(draft), 'node')} affected")
    return 0
