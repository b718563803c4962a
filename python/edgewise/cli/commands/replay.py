"""Each cached node runs in a staging folder that holds only its inputs and its parents' outputs. The working tree is
left alone. The exit status is 1 if a node comes out different. A bundle's commands are shown first, and run only if
you agree.

examples:
  edgewise replay last
  edgewise replay last build
  edgewise replay run.zip --yes
"""

import json
import sys
from argparse import Namespace

from ...errors import UsageError
from ...records.record import Record
from ...records.replay import Replayer
from .. import logs, output, records
from ..parser import Parser

_STYLES = {"identical": "green", "different": "red", "not_replayable": "dim"}
_SHOWN_KEYS = ("run", "call", "with", "cwd", "env", "reads_env", "pass_env", "secrets")


def configure(parser: Parser) -> None:
    records.add_run_argument(parser)
    parser.add_argument("selectors", nargs="*", metavar="SELECTOR", help="the nodes to replay (default: all)")
    parser.add_argument("-j", "--workers", type=int, metavar="N", help="how many nodes run at once")
    parser.add_argument("-y", "--yes", action="store_true", help="run a bundle's commands without asking")


def _confirm(record: Record, ids: list[str], has_agreed: bool) -> None:
    lines = ["Replaying this bundle runs these commands, with your permissions:"]
    for id in ids:
        definition = record.graph.internal.nodes.definition(record.internal.number(id))
        shown = (
            f"{key}: {json.dumps(definition[key], ensure_ascii=False)}" for key in _SHOWN_KEYS if key in definition
        )
        lines.append(f"  {id}: {', '.join(shown)}")
    if record.plan.internal.arguments:
        lines.append(f"  with the arguments {json.dumps(record.plan.internal.arguments)}")
    if record.plan.profile.pass_env:
        lines.append(f"  with your variables {', '.join(record.plan.profile.pass_env)}")
    # Not even a mark that reverses the direction of text may hide what would run.
    print(
        "\n".join("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line) for line in lines),
        file=sys.stderr,
    )
    if has_agreed:
        return
    if sys.stdin.isatty():
        print("Run them? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise UsageError("nothing was run; if you trust these commands, pass --yes")


def run(args: Namespace) -> int:
    record = records.read_record(args)
    replayer = Replayer(record, args.selectors, [])
    if record.is_bundle and replayer.candidates:
        _confirm(record, replayer.candidates, args.yes)
    replay = replayer.run(args.workers)
    if args.format == "json":
        output.json(replay.to_dict())
        return 0 if replay.ok else 1
    lines = []
    colour = output.has_colour(sys.stdout)
    for node in replay.values():
        label = output.styled(f"{node.outcome.replace('_', ' '):<14}", _STYLES[node.outcome], colour)
        lines.append(f"{label} {node.id}" + (f": {output.printable(node.reason)}" if node.reason else ""))
        lines += (
            f"{'':14} | {line}" for line in logs.for_terminal((node.log or "").encode(), False).splitlines()[-10:]
        )
    tally = ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in sorted(replay.counts.items()))
    output.lines([*lines, f"replay of {output.printable(replay.run_id)}: {tally or 'no nodes'}"])
    return 0 if replay.ok else 1
