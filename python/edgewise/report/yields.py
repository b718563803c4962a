"""Values, logs and files as text, cut so that the page stays a size that can be opened and sent."""

from __future__ import annotations

import io
import json
import os
import re
from typing import TYPE_CHECKING, BinaryIO

from ..results import SUCCESSES, RunResult
from .course import Course

if TYPE_CHECKING:
    from ..records.record import Record

LONGEST_VALUE = 16 * 1024
LONGEST_LOG = 64 * 1024
# For all the values, and for all the logs.
ROOM = 16 * 1024 * 1024
LISTED_FILES = 50
_LINE = 36
# Colours and cursor movements, and titles and links.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


def values(result: RunResult) -> dict[str, str]:
    """By id. They go as text, since JavaScript would round large integers and reorder keys."""
    nodes, shown = result.plan.graph._nodes, result.json_values()
    most = min(LONGEST_VALUE, ROOM // max(len(shown), 1))
    texts = {id: _cut(_laid_out(value), most) for id, value in shown.items()}
    for node, value in result._run_data.values.items():
        if value is not None and result._scheduler.state(node) in SUCCESSES:
            texts.setdefault(nodes.id(node), f"A value of type {type(value).__name__}, which JSON can't hold.")
    return texts


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}\n[{len(text) - most:,} more characters]"


def _laid_out(value: object, indent: str = "") -> str:
    """JSON in which what is short, flat, deep or too long to be shown whole stays on one line."""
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


def logs(course: Course) -> dict[int, dict[int, str]]:
    """The end of each log, by node and attempt. A hit's is that of attempt 0."""
    if course.result.run_id is None:
        return {}
    paths, stored = course.result._run_data.logs, course.result._run_data.stored
    failed = [(span.node, span.number) for span in course.spans if span.outcome == "failed"]
    others = [(span.node, span.number) for span in course.spans if span.outcome != "failed"]
    hits = [(node, 0) for node in course.result._scheduler.ended_as("cached")]

    def opened(key: tuple[int, int]) -> BinaryIO:
        return open(paths[key], "rb") if key in paths else io.BytesIO(stored.log(*key) if stored else b"")

    found: dict[int, dict[int, str]] = {}
    room = ROOM
    # Failed attempts get their room first. What a short log leaves goes to those after it.
    for keys, kept_back in ((failed, ROOM // 4), (others + hits, 0)):
        for done, key in enumerate(keys):
            most = min(LONGEST_LOG, (room - kept_back) // (len(keys) - done))
            try:
                with opened(key) as file:
                    text = _tail(file, most)
            except OSError as error:
                text = f"[the log can't be read: {error.strerror}]"
            if text:
                found.setdefault(key[0], {})[key[1]] = text
                room -= min(len(text), most)
    return found


def _tail(file: BinaryIO, most: int) -> str:
    skipped = file.seek(max(file.seek(0, os.SEEK_END) - most, 0))
    text = _ESCAPES.sub("", file.read(most).decode(errors="replace"))
    return f"[the first {skipped:,} bytes are left out]\n{text}" if skipped else text


def files(record: Record) -> dict[str, dict[str, object]]:
    """By id, the first paths and digests of what each node left, and how many more there are."""
    found: dict[str, dict[str, object]] = {}
    for id in record.graph._nodes.ids(list(record._receipt_digests)):
        if receipt := record.receipt(id):
            left = [(file.path, file.digest) for file in (*receipt.outputs, *receipt.reports) if file.has_content]
            if left:
                found[id] = {"listed": left[:LISTED_FILES], "more": max(len(left) - LISTED_FILES, 0)}
    return found
