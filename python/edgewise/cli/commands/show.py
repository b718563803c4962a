"""Nothing runs. With a node, it shows that node's key, files, reads, findings, value and log.

examples:
  edgewise show last
  edgewise show last test
  edgewise show run.zip --format json
"""

import json
import sys
from argparse import Namespace

from ..._kernel import Finding
from ...records.receipts import Receipt, reads_in_root
from ...records.record import Pickled, Record, open_log
from ...results import tally
from .. import logs, output, records
from ..output import duration, printable
from ..parser import Parser

_SHOWN = 200
_PIECE = 1 << 18


def configure(parser: Parser) -> None:
    records.add_run_argument(parser)
    parser.add_argument("node", nargs="?", metavar="NODE", help="one node's id")
    parser.add_argument("--all", action="store_true", help=f"show more than the first {_SHOWN} nodes or files")


def run(args: Namespace) -> int:
    record = records.read_record(args)
    most = sys.maxsize if args.all else _SHOWN
    if args.format == "json":
        output.json(record.to_dict(args.node))
    elif args.node is None:
        output.lines(_overview(record, most))
    else:
        output.lines(_details(record, args.node, most))
        _print_log(record, args.node)
    return 0


def _print_log(record: Record, id: str) -> None:
    is_terminal = output.is_terminal(sys.stdout)
    colour = output.has_colour(sys.stdout)
    title = b"log:\n"
    sys.stdout.flush()
    with open_log(record, id) as log:
        while piece := log.read(_PIECE) + log.readline(_PIECE):
            sys.stdout.buffer.write(title + (logs.for_terminal(piece, colour).encode() if is_terminal else piece))
            title = b""


def _value(value: object, most: int) -> str:
    return printable(repr(value) if isinstance(value, Pickled) else json.dumps(value, ensure_ascii=False)[:most])


def _findings(findings: list[Finding], most: int) -> list[str]:
    lines = []
    for finding in findings[:most]:
        lines += [printable(str(finding)), f"  help: {printable(finding.help)}"]
    if len(findings) > most:
        lines.append(f"... and {len(findings) - most:,} more findings; --all shows them")
    return lines


def _reads(receipt: Receipt, most: int) -> list[tuple[str, str]]:
    # A search for modules leaves hundreds of absent paths.
    inside = sorted(reads_in_root(receipt.reads), key=lambda read: read.kind == "absent")
    rows = [("observed", {"full": "in full", "partial": "in part"}.get(receipt.coverage, "no"))]
    rows += [("read", f"{read.kind:<16}  {read.path}{' (declared)' * read.declared}") for read in inside[:most]]
    if len(inside) > most:
        rows.append(("read", f"... and {len(inside) - most:,} more; --all shows them"))
    if outside := len(receipt.reads) - len(inside):
        rows.append(("read", f"{output.counted(outside, 'path')} outside the root; --format json lists them"))
    return rows


def _overview(record: Record, most: int) -> list[str]:
    result = record.result
    rows = [("state", "node", "attempts", "worker", "start", "took", "")]
    # What went wrong comes first, and hits last.
    order = ("failed", "cancelled", "blocked", "unfunded", "succeeded", "skipped", "cached")
    for node in [node for state in order for node in result.ended_as(state, most)][:most]:
        has_run = node.start is not None and node.end is not None
        times = (duration(node.start or 0), duration((node.end or 0) - (node.start or 0))) if has_run else ("", "")
        note = printable(node.cause) if node.cause else "" if node.value is None else f"= {_value(node.value, 80)}"
        rows.append((node.state, node.id, str(node.attempts or ""), str(node.worker) if has_run else "", *times, note))
    started = f"{record.started.astimezone():%Y-%m-%d %H:%M:%S}"
    return [
        f"run {printable(record.id)}, started {started}, profile {printable(record.plan.profile.name)}",
        *output.table(rows),
        *([f"... and {len(result) - most:,} more; --all shows them"] if len(result) > most else []),
        *_findings(result.findings, most),
        f"{record.status} after {duration(result.makespan)}: {tally(result.counts) or 'no nodes'}",
    ]


def _details(record: Record, id: str, most: int) -> list[str]:
    number = record.internal.number(id)
    node = record.result[id]
    receipt = record.receipt(id)
    rows = [("node", node.id), ("state", node.state + (f": {node.cause}" if node.cause else ""))]
    rows += [("ran because", text) for _, _, text in record.internal.reasons.get(number, ())]
    for event in record.result.events:
        if event.node == node.id and event.attempt:
            where = "" if event.worker is None else f" on worker {event.worker}"
            rows.append((f"attempt {event.attempt}", f"{event.kind} at {duration(event.time)}{where}"))
    if node.state != "failed" and node.value is not None:
        rows.append(("value", _value(node.value, 100 * most)))
    if receipt is not None:
        rows += [("key", receipt.key or "none"), ("made by", f"run {receipt.run}, in {duration(receipt.duration)}")]
        rows += [
            (topic, f"{value[:16] or 'none':<16}  {name}")
            for topic, parts in receipt.parts.items()
            for name, value in list(parts.items())[:most]
        ]
        for title, files in (("input", receipt.inputs), ("output", receipt.outputs), ("report", receipt.reports)):
            rows += [
                (title, f"{file.digest[:16] if file.has_content else file.kind:<16}  {file.path}")
                for file in files[:most]
            ]
            rows += [(title, f"... and {len(files) - most:,} more; --all shows them")] * (len(files) > most)
        rows += _reads(receipt, most)
    findings = [finding for finding in record.result.findings if finding.nodes[0] == node.id]
    return [*output.table([(title, printable(text)) for title, text in rows]), *_findings(findings, most)]
