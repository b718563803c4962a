"""Checks the record, the stored copy of each artifact, and the outputs in the working tree that no later run has
replaced. Nothing runs. The exit status is 1 if anything is missing or altered.

examples:
  edgewise verify last
  edgewise verify run.zip
"""

from argparse import Namespace

from ...records.sources import Damage
from ...records.verify import Flaw, Verification
from .. import output, records
from ..parser import Parser


def configure(parser: Parser) -> None:
    records.add_run_argument(parser)


def run(args: Namespace) -> int:
    try:
        found = records.read_record(args).verify()
    except Damage as damage:
        found = Verification(args.run, 1, (Flaw(damage.name, damage.problem, "record"),))
    if args.format == "json":
        output.json(found.to_dict())
    else:
        verdict = "all match" if found.ok else f"{len(found.flaws):,} missing or altered"
        output.lines(
            map(
                output.printable,
                [
                    *map(str, found.flaws),
                    f"run {found.run_id}: {output.counted(found.checked, 'digest')} checked, {verdict}",
                ],
            )
        )
    return 0 if found.ok else 1
