"""The file holds the graph, the plan, the record, and the files that the cached nodes used and made. It holds no
secret. Inputs are gathered now, so one that has changed since the run is refused, with exit status 1.

examples:
  edgewise bundle last --output run.zip
  edgewise replay run.zip --yes
"""

import sys
from argparse import Namespace
from dataclasses import asdict

from ...errors import RecordError
from ...records.bundle import LeftOut
from .. import output, records
from ..parser import Parser


def configure(parser: Parser) -> None:
    records.add_run_argument(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="where to write it (default: edgewise-RUN.zip)")
    parser.add_argument(
        "--include-ignored", action="store_true", help="also take inputs that git ignores, such as .env"
    )


def run(args: Namespace) -> int:
    record = records.read_record(args)
    try:
        made = record.bundle(args.output or f"edgewise-{record.id}.zip", include_ignored=args.include_ignored)
    except RecordError as refusal:
        output.error(str(refusal))
        return 1
    for path, why in list(made.left_out.items())[: output.SHOWN]:
        hint = "; --include-ignored takes it" if why is LeftOut.IGNORED else ""
        print(output.printable(f"left out {path}: {why}{hint}"), file=sys.stderr)
    if len(made.left_out) > output.SHOWN:
        print(f"... and {len(made.left_out) - output.SHOWN:,} more", file=sys.stderr)
    if args.format == "json":
        output.json({"run_id": record.id, **asdict(made)})
    else:
        output.lines([f"wrote {output.printable(made.path)} ({output.size(made.size)})"])
    return 0
