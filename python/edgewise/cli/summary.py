"""How a run or a simulation ended, for a person."""

import os
from collections import Counter

from ..results import RunResult, State, tally
from .output import counted, duration, printable, styled

STYLES = {
    "succeeded": "green",
    "ready": "green",
    "cached": "cyan",
    "failed": "red",
    "blocked": "yellow",
    "skipped": "dim",
    "unfunded": "yellow",
    "cancelled": "yellow",
    "interrupted": "yellow",
    "retrying": "yellow",
}
# Worst first, each with the most nodes that are named.
_LISTED = {State.FAILED: 50, State.CANCELLED: 10, State.BLOCKED: 10, State.UNFUNDED: 10}


def label(kind: str, colour: bool) -> str:
    return styled(f"{kind:<9}", STYLES.get(kind, "dim"), colour)


def unshown(result: RunResult) -> dict[str, State]:
    """The barriers and their states. One that was made to fail explains the verdict, so it is shown."""
    states = {id: result[id].state for id in result.plan.barriers if id in result}
    return {id: state for id, state in states.items() if state is not State.FAILED}


def summary(result: RunResult, colour: bool) -> list[str]:
    """Failures first, and the verdict last."""
    barriers = unshown(result)
    barrier_counts = Counter(barriers.values())
    counts = Counter(result.counts) - barrier_counts
    lines = []
    for state, most in _LISTED.items():
        ended = result.ended_as(state, most + barrier_counts[state]) if state in counts else []
        for node in [node for node in ended if node.id not in barriers][:most]:
            lines.append(f"{label(state, colour)} {styled(node.id, 'bold', colour)}: {printable(node.cause or '')}")
            if state is State.FAILED and node.log_path is not None:
                lines.append(styled(f"{'':9} log: {printable(os.path.relpath(node.log_path))}", "dim", colour))
        if counts[state] > most:
            lines.append(f"{label(state, colour)} and {counts[state] - most:,} more")
    verdict = styled(result.verdict, STYLES[result.verdict], colour)
    spent = f"; spent {result.spent:g}" if result.spent else ""
    failing = result.internal.run_data.failing_findings
    findings = f"; {counted(len(failing), 'finding')}" if failing else ""
    name = "simulation" if result.run_id is None else "run"
    if result.plan.shard is not None:
        name += f" of shard {result.plan.shard}"
    return [*lines, f"{name} {verdict} in {duration(result.makespan)}: {tally(counts) or 'no nodes'}{spent}{findings}"]
