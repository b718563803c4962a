"""The report of one run or simulation."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..analysis.audit import Audit
from ..errors import RecordError, UsageError
from ..graph import Graph
from ..reading import GRAPH_FILES
from ..results import RunResult
from .audit_table import audit_of
from .course import Course
from .page import compact, page_of
from .story import story_of
from .trace import trace_of

if TYPE_CHECKING:
    from ..records.record import Record

Format = Literal["html", "trace", "json"]


def title_of(graph: Graph) -> str:
    """The graph file's name if that tells anything, and else its folder's."""
    name = os.path.basename(graph._origin.file or "")
    if not graph._origin.loss and graph.imported and graph.imported.family == "workspace":
        name = ""
    return name if name and name not in GRAPH_FILES else graph.root.name or "Graph"


def _record_of(result: RunResult) -> Record | None:
    """It knows the run's files. Later runs may have pushed it out."""
    if result.run_id is None:
        return None
    from ..records.record import open_run

    try:
        return open_run(result.run_id, root=result.plan.graph.root)
    except (RecordError, OSError):
        return None


class Report:
    """A simulation, a run or a run's record, ready to be shown."""

    def __init__(self, subject: RunResult | Record, *, title: str | None = None) -> None:
        if isinstance(subject, RunResult):
            self._course = Course(subject, _record_of(subject))
        else:
            from ..records.record import Record

            if not isinstance(subject, Record):
                raise TypeError(
                    "a report shows what `plan.simulate()`, `plan.run()` or `open_run()` returns,"
                    f" not {type(subject).__name__}"
                )
            self._course = Course(subject.result, subject)
            # A bundle lies in no project.
            title = title or (f"Run {subject.id}" if subject.is_bundle else None)
        self._title = title or title_of(self._course.plan.graph)

    def _audit(self) -> Audit | None:
        course = self._course
        if course.record is not None:
            return audit_of(course.plan, course.record.timings())
        done = (span for span in course.spans if course.is_timed and span.outcome == "succeeded")
        return audit_of(course.plan, {course.plan.graph._nodes.id(span.node): span.end - span.start for span in done})

    def html(self) -> str:
        """One page that needs no other file and no network."""
        return page_of(story_of(self._course, self._title, self._audit(), self._course.plan.graph))

    def trace(self) -> dict[str, Any]:
        """The timeline in Chrome's trace event format, for Perfetto."""
        return trace_of(self._course, self._title)

    def to_dict(self) -> dict[str, Any]:
        """The result with its events, as `simulate --format json` gives it, the critical path and the audit."""
        course, audit = self._course, self._audit()
        path = course.plan.graph._nodes.ids(course.critical_path)
        edges = None if audit is None else audit.to_dict()
        return {**course.result.to_dict(events=True), "critical_path": path, "audit": edges}

    def render(self, format: Format = "html") -> bytes:
        if format not in ("html", "trace", "json"):
            raise UsageError(f"a report is written as html, trace or json, not as {format!r}")
        text = self.html() if format == "html" else compact(self.trace() if format == "trace" else self.to_dict())
        return text.encode()

    def write(self, path: str | os.PathLike[str], format: Format = "html") -> None:
        """Makes the folders above `path`, and replaces a file that is there, unless it is a graph or the bundle."""
        file, record = Path(path), self._course.record
        sources = (self._course.plan.graph._origin.file, record and getattr(record._source, "path", None))
        is_source = (os.path.exists(source) and file.samefile(source) for source in sources if source)
        if file.exists() and (file.name in GRAPH_FILES or any(is_source)):
            raise UsageError(f"{os.fspath(path)} holds a graph or a run; write the report to another file")
        content = self.render(format)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    def __repr__(self) -> str:
        return f"<Report of {self._course.result!r}>"
