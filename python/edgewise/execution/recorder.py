"""Keeps a run's record and its cache up to date on disk. Neither can make the run fail."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from .. import _kernel
from ..records.writer import Writer
from .environment import main_file
from .folder import RunFolder
from .listener import Listener

if TYPE_CHECKING:
    from ..graph import Graph
    from ..plan import Plan
    from ..results import RunData
    from .findings import Note


class Recorder:
    """For the thread that started the run."""

    def __init__(
        self,
        graph: Graph,
        scheduler: _kernel.Scheduler,
        cache: _kernel.Cache | None,
        run_data: RunData,
        listener: Listener,
    ) -> None:
        self._graph = graph
        self._nodes = graph.internal.nodes
        self._scheduler = scheduler
        self._cache = cache
        self._run_data = run_data
        self._listener = listener
        self._writer: Writer | None = None
        self._failed: set[str] = set()
        self._findings: list[Note] = []

    def record(self, plan: Plan, folder: RunFolder, secrets: _kernel.Secrets, options: dict[str, object]) -> None:
        def start() -> None:
            self._writer = Writer(plan, folder, secrets, options, main_file())

        self._try("record", start)

    def _try(self, what: str, write: Callable[[], object]) -> None:
        try:
            write()
        except OSError as error:
            if what not in self._failed:
                self._failed.add(what)
                hint = (
                    "; was .edgewise deleted? `git clean -e .edgewise` spares it"
                    if isinstance(error, FileNotFoundError)
                    else ""
                )
                self.tell(f"the {what} can't be written: {error}{hint}")

    def tell(self, notice: str) -> None:
        self._run_data.notices.append(notice)
        with suppress(OSError):
            self._listener.notice(notice)

    def save(self) -> None:
        receipts, reasons, notices, findings = (b"", b"", [], []) if self._cache is None else self._cache.take_notes()
        self._findings += findings
        if self._cache is not None:
            self._try("cache", self._cache.flush)
        if (writer := self._writer) is not None and "record" not in self._failed:
            self._try("record", lambda: writer.add(self._scheduler, receipts, reasons))
        for node, notice in notices:
            self.tell(f"{_kernel.quote(self._nodes.id(node))}: {notice}")
        self._tell_of_remote()

    def _tell_of_remote(self) -> None:
        for notice in () if self._cache is None else self._cache.take_remote_notices():
            self.tell(notice)

    def _save_with_findings(self) -> None:
        self.save()
        if self._findings:
            from .findings import add_findings

            add_findings(self._run_data, self._graph, self._findings, self.tell)
            self._findings = []

    def close_cache(self) -> None:
        """The record goes on."""
        self._save_with_findings()
        if self._cache is not None:
            self._try("cache", self._cache.close)
            self._tell_of_remote()
            self._cache = None

    def close(self) -> None:
        try:
            self._save_with_findings()
            if (writer := self._writer) is not None and "record" not in self._failed:
                self._try("record", lambda: writer.finish(self._scheduler, self._run_data))
            if self._cache is not None:
                self._try("cache", self._cache.close)
                self._tell_of_remote()
        finally:
            if self._writer is not None:
                self._writer.close()
