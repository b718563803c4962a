"""Values and logs as text, cut so that the page stays a size that can be opened and sent."""

from __future__ import annotations

import json
import os
import re

from ..results import SUCCESSES, RunResult
from .course import Course

LONGEST_VALUE = 16 * 1024
LONGEST_LOG = 64 * 1024
# For all the values, and for all the logs.
ROOM = 16 * 1024 * 1024
_LINE = 36
# Colours and cursor movements, and titles and links.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


def values(result: RunResult) -> dict[str, str]:
    """By id. They go as text, since JavaScript would round large integers and reorder keys."""
    nodes, shown = result.plan.graph._nodes, result.json_values()
    most = min(LONGEST_VALUE, ROOM // max(len(shown), 1))
    texts = {id: _cut(_laid_out(value), most) for id, value in shown.items()}
    for node, value in result._yield.values.items():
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
    """The end of each log, by node and attempt. Failed attempts get their room first, and the others share the rest."""
    paths = course.result._yield.logs
    failed = {(span.node, span.number) for span in course.spans if span.outcome == "failed"}
    found: dict[int, dict[int, str]] = {}
    room = ROOM
    for keys, share in ((failed & paths.keys(), 0.75), (paths.keys() - failed, 1)):
        most = min(LONGEST_LOG, int(room * share) // max(len(keys), 1))
        for node, attempt in sorted(keys):
            text = found.setdefault(node, {})[attempt] = _tail(paths[node, attempt], most)
            room -= min(len(text), most)
    return found


def _tail(path: str, most: int) -> str:
    try:
        with open(path, "rb") as file:
            skipped = file.seek(max(file.seek(0, os.SEEK_END) - most, 0))
            text = _ESCAPES.sub("", file.read(most).decode(errors="replace"))
    except OSError as error:
        return f"[the log can't be read: {error.strerror}]"
    return f"[the first {skipped:,} bytes are left out]\n{text}" if skipped else text
