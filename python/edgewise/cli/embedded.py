"""Shows the progress of a run that a program or a notebook has started, as `run` does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..execution.run import run
from ..plan import Plan
from ..results import Event, RunResult
from .running import reporter, show_result
from .screen import Screen


def run_with_progress(plan: Plan, on_event: Callable[[Event], object] | None, **options: Any) -> RunResult:
    screen = Screen()
    listener = reporter(screen, None, False)
    # Only a terminal's status is harmed by what functions print.
    listener.captures_prints = screen.is_terminal
    try:
        result = run(plan, listener, on_event=on_event, **options)
    finally:
        screen.write()
    show_result(result, screen, "text")
    return result
