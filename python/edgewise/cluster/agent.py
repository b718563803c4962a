"""One run, as a worker sees it. Each public method is a request that the coordinator can make."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from contextvars import copy_context
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from ..execution.attempt import Attempt
from ..execution.folder import RunFolder
from ..plan import Plan
from ..profile import Profile
from ..reading import parse
from ..state import remove_folder
from . import child
from .blobs import read_pieces
from .code import Code
from .hosts import Question, answer
from .messages import CHUNK, Job, Piece, Setup, Ticket, UnknownRun
from .runner import Runner

if TYPE_CHECKING:
    from .station import Station

# Seconds after which the coordinator gets what an attempt has printed so far.
_NEWS = 0.2

# More of the log; and once that is all, the pickled outcome.
News = tuple[bytes, bytes | None]


class _Running:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.sent = attempt, 0
        self.outcome: bytes | None = None
        self.fault: BaseException | None = None
        # Released when the attempt ends.
        self.ended = threading.Lock()
        self.ended.acquire()


class Agent:
    def __init__(self, station: Station, setup: Setup) -> None:
        self.heard_at = time.monotonic()
        self._station, self._home = station, mkdtemp(prefix="run-", dir=station.folder)
        self._folder, self._code = RunFolder(self._home), Code.of(setup.sources, station.folder)
        graph = parse(setup.document, format="json", root=self._home).validate()
        plan = Plan(graph, Profile(**setup.profile), *setup.request, {})
        self._runner, self._grace = Runner(plan, self._folder, station, setup, self._code), float(plan.profile.grace)
        self._running: dict[Ticket, _Running] = {}
        # A request to stop can overtake the one to start.
        self._stopped: set[Ticket] = set()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._lock, self._at_work = threading.Lock(), 0
        self._is_closed = False

    def describe(self, question: Question) -> list[tuple[str, bytes]]:
        code = self._code
        return answer(question, code.root, code.search(code.root), code.main_file())

    def missing(self, digests: list[str]) -> list[str]:
        return self._station.blobs.missing(digests)

    def put(self, ticket: Ticket, pieces: list[Piece]) -> list[str]:
        return self._station.blobs.write(pieces, f"{self._folder.run_id}.{ticket[0]}")

    def get(self, digests: list[str], offset: int) -> list[Piece]:
        return next(read_pieces(((digest, self._station.blobs.path(digest)) for digest in digests), offset))

    def start(self, key: str, job: Job) -> News:
        running = _Running(Attempt(*job.ticket))

        def work() -> None:
            try:
                running.outcome = copy_context().run(self._runner.outcome_of, job, running.attempt)
            except BaseException as fault:
                running.fault = fault
            with self._lock:
                self._at_work -= 1
                self._clear_if_over()
            running.ended.release()

        def on_end() -> None:
            if running.outcome is None:
                running.attempt.stop(self._grace)

        with self._lock:
            if self._is_closed:
                raise UnknownRun
            if self._watchdog is None and self._runner.starts_process(job.ticket[0]):
                self._watch()
            running.attempt.is_stopped = job.ticket in self._stopped
            self._station.slot(key).give(work, on_end)
            self._running[job.ticket] = running
            self._at_work += 1
        return self.follow(job.ticket)

    def follow(self, ticket: Ticket) -> News:
        running, path = self._running[ticket], self._folder.log_path(*ticket)
        is_behind = running.sent > 0 and os.path.getsize(path) - running.sent >= CHUNK
        if running.outcome is None and running.fault is None and not is_behind:
            running.ended.acquire(timeout=_NEWS)
        if running.fault is not None:
            raise RuntimeError(repr(self._running.pop(ticket).fault))
        outcome, printed = running.outcome, b""
        if outcome is None or running.attempt.log_path is not None:
            with suppress(FileNotFoundError), open(path, "rb") as log:
                log.seek(running.sent)
                printed = log.read(CHUNK)
            running.sent += len(printed)
        if outcome is None or len(printed) == CHUNK:
            return printed, None
        del self._running[ticket]
        if running.attempt.log_path is not None:
            os.remove(path)
        return printed, outcome

    def stop(self, ticket: Ticket, grace: float) -> None:
        with self._lock:
            self._stopped.add(ticket)
        if (running := self._running.get(ticket)) is not None:
            running.attempt.stop(grace)

    def _watch(self) -> None:
        if sys.platform != "win32":
            packages = os.path.dirname(os.path.dirname(os.path.dirname(child.__file__)))
            command = [sys.executable, "-m", child.__name__, self._folder.run_id, str(os.getsid(0))]
            self._watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=packages, start_new_session=True)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for running in list(self._running.values()):
                running.attempt.stop(self._grace)
            self._clear_if_over()

    def _clear_if_over(self) -> None:
        if self._is_closed and not self._at_work:
            if self._watchdog is not None:
                with self._watchdog as watchdog:
                    watchdog.kill()
            remove_folder(self._home)
