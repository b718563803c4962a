"""A run's summary in GitHub's Markdown, for a job summary or a comment.

A user's text stands only in code spans and fences, where no markup, link or mention counts. Each list and text is cut,
so that the whole stays well below the 1 MiB that GitHub takes of a step.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ..results import State, tally
from ..wording import counted, duration, printable
from .outcomes import Outcome, Outcomes

_MOST_ITEMS = 20
_LONGEST_TEXT = 300
_LOG_BYTES = 3000


def markdown_of(outcomes: Outcomes) -> str:
    result = outcomes.result
    name = "simulation" if result.run_id is None else "run"
    shard = f" of shard {result.plan.shard}" if result.plan.shard else ""
    counts = Counter(outcome.state for outcome in outcomes.by_node.values())
    blocks = [
        f"### Edgewise {name}{shard} {result.verdict} in {duration(result.makespan)}",
        f"{tally(counts) or 'No nodes'}.{_saving(outcomes)}",
        *_failures(outcomes),
    ]
    for state in (State.CANCELLED, State.BLOCKED, State.UNFUNDED):
        blocks += _list(state.capitalize(), [_with_cause(outcome) for outcome in outcomes.ended_as(state)])
    blocks += _list("Findings", list(map(_code, outcomes.findings)))
    blocks += _shards(outcomes)
    blocks += _critical_path(outcomes)
    return "\n\n".join(blocks) + "\n"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _code(text: str) -> str:
    text = printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...")
    ticks = "`" * (_longest_backticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text or ' '}`"


def _fenced(text: str) -> str:
    fence = "`" * max(_longest_backticks(text) + 1, 3)
    return f"{fence}text\n{text.rstrip()}\n{fence}"


def _with_cause(outcome: Outcome) -> str:
    return f"{_code(outcome.id)}: {_code(outcome.cause)}"


def _list(heading: str, items: Sequence[str]) -> list[str]:
    rest = [f"and {len(items) - _MOST_ITEMS:,} more"] if len(items) > _MOST_ITEMS else []
    lines = [f"- {item}" for item in (*items[:_MOST_ITEMS], *rest)]
    return [f"#### {heading}", "\n".join(lines)] if items else []


def _saving(outcomes: Outcomes) -> str:
    """What the attempts behind the hits took. A record whose store is elsewhere does not know that."""
    record = outcomes.timeline.record
    hits = outcomes.result.ended_as(State.CACHED)
    if record is None or not hits:
        return ""
    known = [receipt.duration for hit in hits if (receipt := record.receipt(hit.id))]
    bound = "" if len(known) == len(hits) else "at least "
    return f" The cache saved {bound}{duration(sum(known))} of work." if known else ""


def _failures(outcomes: Outcomes) -> list[str]:
    failures = outcomes.ended_as(State.FAILED)
    blocks = ["#### Failed"] if failures else []
    for outcome in failures[:_MOST_ITEMS]:
        blocks.append(f"**Node** {_with_cause(outcome)}")
        if (log := outcomes.log(outcome, _LOG_BYTES)).strip():
            blocks.append(_fenced(log))
    if len(failures) > _MOST_ITEMS:
        blocks.append(f"And {counted(len(failures) - _MOST_ITEMS, 'more failure')}.")
    return blocks


def _shards(outcomes: Outcomes) -> list[str]:
    record = outcomes.timeline.record
    if record is None or not record.shards:
        return []
    rows = ["| shard | verdict | time | nodes |", "| --- | --- | --- | --- |"]
    for shard in record.shards:
        result = shard.result
        nodes = len(result) - len(result.plan.barriers)
        rows.append(f"| {result.plan.shard} | {result.verdict} | {duration(result.makespan)} | {nodes:,} |")
    return ["#### Shards", "\n".join(rows)]


def _critical_path(outcomes: Outcomes) -> list[str]:
    timeline = outcomes.timeline
    if not (timeline.is_timed and timeline.spans):
        return []
    path = [outcomes.by_node[node] for node in timeline.critical_path if node in outcomes.by_node]
    items = [f"{_code(step.id)}: {duration(step.seconds) if step.attempts else step.state}" for step in path]
    return _list(f"Critical path, {duration(timeline.critical_length)}", items)
