"""What `run` leaves for a CI service once it has ended."""

from __future__ import annotations

import os

from ..report.document import Report
from ..results import RunResult
from .screen import Screen

# GitHub drops a step's whole summary if it is longer.
_LONGEST_SUMMARY = 1 << 20


def tell_ci(result: RunResult, screen: Screen, junit: str | None) -> None:
    report = Report(result)
    if screen.is_github:
        screen.write("".join(f"{line}\n" for line in report.github_annotations()).encode(errors="replace"))
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                _add_summary(path, report.render("markdown"))
            except OSError as error:
                screen.notice(f"the job summary can't be written: {error}")
    if junit is not None:
        report.write(junit, "junit")


def _add_summary(path: str, summary: bytes) -> None:
    """Other commands of the step may have written there. If room is short, only the heading is added."""
    with open(path, "ab") as file:
        for text in (summary, summary.partition(b"\n")[0]):
            padded = b"\n\n%b\n" % text
            if file.tell() + len(padded) <= _LONGEST_SUMMARY:
                file.write(padded)
                return
