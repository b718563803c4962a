"""The latest comes first. A run that never came to an end is `killed`.

example:
  edgewise runs
"""

from argparse import Namespace

from ...records.record import runs
from ...results import tally
from .. import output, records
from ..parser import Parser


def configure(parser: Parser) -> None:
    records.add_root_option(parser)


def run(args: Namespace) -> int:
    found = runs(args.file)
    if args.format == "json":
        output.json({"runs": [record.summary() for record in found]})
        return 0
    rows = [
        (
            output.printable(record.id),
            f"{record.started.astimezone():%Y-%m-%d %H:%M:%S}",
            record.status,
            "" if record.makespan is None else output.duration(record.makespan),
            tally(record.counts),
            output.printable(" ".join(record.selectors)),
        )
        for record in found
    ]
    output.lines(output.table(rows) or ["there has been no run here yet"])
    return 0
