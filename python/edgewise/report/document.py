"""The report of one run or simulation."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Literal

from ..errors import UsageError
from ..graph import Graph
from ..reading import GRAPH_FILES
from ..results import RunResult
from .course import Course
from .page import compact, page_of
from .story import story_of
from .trace import trace_of

Format = Literal["html", "trace", "json"]


def title_of(graph: Graph) -> str:
    """The graph file's name if that tells anything, and else its folder's."""
    name = os.path.basename(graph._origin.file or "")
    return name if name and name not in GRAPH_FILES else graph.root.name or "Graph"


class Report:
    """A run or a simulation, ready to be shown."""

    def __init__(self, result: RunResult, *, title: str | None = None) -> None:
        self._course, self._title = Course(result), title or title_of(result.plan.graph)

    def html(self) -> str:
        """One page that needs no other file and no network."""
        return page_of(story_of(self._course, self._title, self._course.plan.graph))

    def trace(self) -> dict[str, Any]:
        """The timeline in Chrome's trace event format, for Perfetto."""
        return trace_of(self._course, self._title)

    def to_dict(self) -> dict[str, Any]:
        """The result with its events, as `simulate --format json` gives it, and the critical path."""
        course = self._course
        path = course.plan.graph._nodes.ids(course.critical_path)
        return {**course.result.to_dict(events=True), "critical_path": path}

    def render(self, format: Format = "html") -> bytes:
        if format not in ("html", "trace", "json"):
            raise UsageError(f"a report is written as html, trace or json, not as {format!r}")
        text = self.html() if format == "html" else compact(self.trace() if format == "trace" else self.to_dict())
        return text.encode()

    def write(self, path: str | os.PathLike[str], format: Format = "html") -> None:
        """Makes the folders above `path`, and replaces a file that is there, unless it is the graph's own."""
        file, source = Path(path), self._course.plan.graph._origin.file
        if source and file.exists() and os.path.exists(source) and file.samefile(source):
            raise UsageError(f"{os.fspath(path)} is the graph itself; write the report to another file")
        content = self.render(format)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    def __repr__(self) -> str:
        return f"<Report of {self._course.result!r}>"
