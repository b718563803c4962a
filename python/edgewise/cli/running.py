"""What `run` does around each of its runs."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..plan import Plan
from ..results import RunResult
from ..values import secrets_of
from . import output
from .findings import print_findings
from .progress import Lines
from .screen import Screen
from .streams import as_for_commands
from .summary import summary


def reporter(screen: Screen, logs: str | None, is_quiet: bool) -> Lines:
    if not screen.is_terminal:
        return Lines(screen, logs, is_quiet)
    from .status import Live

    return Live(screen, logs, is_quiet)


@contextmanager
def streams_for(plan: Plan, screen: Screen) -> Iterator[None]:
    """If the graph has functions, this process's folder and streams are theirs for the time."""
    graph = plan.graph.internal
    if not graph.nodes.any_has("call"):
        yield
        return
    stream = screen.stream
    lend_streams = screen.lend_streams
    with as_for_commands(graph.origin.root, secrets_of(graph.nodes)) as screen.lend_streams:
        screen.stream = sys.stderr
        try:
            yield
        finally:
            screen.stream = stream
            screen.lend_streams = lend_streams


def show_result(result: RunResult, screen: Screen, format: str, junit: str | None = None) -> None:
    print_findings(result, screen.fit)
    lines = summary(result, screen.colour)
    screen.say("\n" * (len(lines) > 1) + "\n".join(lines))
    if format == "json":
        output.json(result.to_dict())
    if screen.is_github or junit is not None:
        from .ci import tell_ci

        tell_ci(result, screen, junit)
