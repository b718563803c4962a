"""Values, logs and files as text, cut so that the page stays a size that can be opened and sent."""

from __future__ import annotations

import json
import os
import re
from functools import cache
from typing import TYPE_CHECKING

from .. import _kernel
from ..records.receipts import Read, ReadRow, read_of, reads_in_root
from ..records.sources import Damage
from ..results import RunResult
from .timeline import Timeline

if TYPE_CHECKING:
    from ..records.record import Record

LONGEST_VALUE = 16 * 1024
LONGEST_LOG = 64 * 1024
# For all the values, and for all the logs.
ROOM = 16 * 1024 * 1024
LISTED_FILES = 50
# For all the nodes together.
_MOST_READS = 100_000
_LINE = 36
# Colours and cursor movements, and titles and links.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


def values(result: RunResult) -> dict[str, str]:
    """By id. They go as text, since JavaScript would round large integers and reorder keys."""
    nodes = result.plan.graph.internal.nodes
    # These are masked already, before escaping or cutting could hide a secret from the mask.
    shown = result.json_values()
    most = min(LONGEST_VALUE, ROOM // max(len(shown), 1))
    texts = {id: _cut(_laid_out(value), most) for id, value in shown.items()}
    run_data = result.internal.run_data
    for node in [*run_data.values, *(run_data.stored.valued() if run_data.stored else ())]:
        if (
            nodes.id(node) not in texts
            and (value := run_data.unread(node, result.internal.scheduler.state(node))) is not None
        ):
            texts[nodes.id(node)] = (
                f"A value of type {getattr(value, 'type_name', type(value).__name__)}, which JSON can't hold."
            )
    return texts


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}\n[{len(text) - most:,} more characters]"


def _laid_out(value: object, indent: str = "") -> str:
    """Indented JSON. A part stays on one line if it is short, a flat list, deeply nested, or too long to be shown."""
    text = json.dumps(value, ensure_ascii=False)
    if not _LINE < len(text) + len(indent) <= LONGEST_VALUE or len(indent) >= 8:
        return text
    inner = indent + "  "
    if isinstance(value, dict):
        items = [f"{_laid_out(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        items = [_laid_out(item, inner) for item in value]
    else:
        return text
    return f"{text[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{text[-1]}"


def logs(timeline: Timeline) -> dict[int, dict[int, str]]:
    """The end of each log, by node and attempt. A hit's is that of attempt 0."""
    result = timeline.result
    if result.run_id is None:
        return {}
    failed = [(span.node, span.number) for span in timeline.spans if span.outcome == "failed"]
    others = [(span.node, span.number) for span in timeline.spans if span.outcome != "failed"]
    hits = [(node, 0) for node in result.internal.scheduler.ended_as("cached")]
    found: dict[int, dict[int, str]] = {}
    room = ROOM
    # Failed attempts get their room first. What a short log leaves goes to those after it.
    for attempts, reserved in ((failed, ROOM // 4), (others + hits, 0)):
        for done, (node, attempt) in enumerate(attempts):
            most = min(LONGEST_LOG, (room - reserved) // (len(attempts) - done))
            if text := log_text(result, node, attempt, most):
                found.setdefault(node, {})[attempt] = text
                room -= min(len(text), most)
    return found


def log_text(result: RunResult, node: int, attempt: int, most: int) -> str:
    """The last `most` bytes of an attempt's log, without colours."""
    try:
        # One byte more tells whether the log is longer.
        end = _log_end(result, node, attempt, most + 1)
    except OSError as error:
        return f"[the log can't be read: {error.strerror}]"
    if len(end) > most:
        end = b"[the start of this log is left out]\n" + end[1:]
    return _ESCAPES.sub("", end.decode(errors="replace"))


def _log_end(result: RunResult, node: int, attempt: int, most: int) -> bytes:
    data = result.internal.run_data
    path = data.logs.get((node, attempt))
    if path is None:
        return data.stored.log(node, attempt, most) if data.stored else b""
    with open(path, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - most, 0))
        return file.read(most)


def files(record: Record) -> dict[str, dict[str, object]]:
    """By id, the first paths and digests of what each node left, and how many more there are."""
    found: dict[str, dict[str, object]] = {}
    for id in record.graph.internal.nodes.ids(list(record.internal.receipt_digests)):
        if receipt := record.receipt(id):
            left = [(file.path, file.digest) for file in (*receipt.outputs, *receipt.reports) if file.has_content]
            if left:
                found[id] = {"listed": left[:LISTED_FILES], "more": max(len(left) - LISTED_FILES, 0)}
    return found


def reads(record: Record) -> dict[str, dict[str, object]]:
    """By id, the first paths in the root that each observed node used, and how many more there are, and outside it."""
    found: dict[str, dict[str, object]] = {}
    room = _MOST_READS

    @cache
    def chunk_reads(chunk: str) -> tuple[list[Read], int, int]:
        """Many nodes share a chunk, so each is read once."""
        return _sorted_out(_kernel.read_reads(record.internal.source.blob(chunk)))

    for id in record.graph.internal.nodes.ids(list(record.internal.receipt_digests)):
        receipt = record.receipt(id)
        if receipt is None or receipt.coverage == "unobserved":
            continue
        try:
            parts = [_sorted_out(receipt.own_reads), *map(chunk_reads, receipt.read_chunks)]
        except Damage:
            continue
        listed = reads_in_root(read for part in parts for read in part[0])[: min(LISTED_FILES, room)]
        room -= len(listed)
        found[id] = {
            "listed": [(read.path, read.kind, read.declared) for read in listed],
            "more": sum(part[1] for part in parts) - len(listed),
            "outside": sum(part[2] for part in parts),
            "partial": receipt.coverage == "partial",
        }
    return found


def _sorted_out(rows: list[ReadRow]) -> tuple[list[Read], int, int]:
    """The first reads in the root, and the numbers of those in it and outside it."""
    inside = reads_in_root(map(read_of, rows))
    return inside[:LISTED_FILES], len(inside), len(rows) - len(inside)
