"""What a person sees of a run: a line for each end of an attempt, and the logs."""

from __future__ import annotations

import os
import sys
from collections import Counter
from contextlib import AbstractContextManager

from .. import _kernel
from ..execution.caching import Hits
from ..execution.folder import RunFolder
from ..execution.listener import Listener
from ..results import Event, RunResult, State
from . import logs
from .output import duration, printable, size, styled
from .screen import Screen
from .summary import label

# A longer log is cut to its end, as is that of a failure.
_LOG_BYTES = 1 << 20
_FAILURE_LINES = 60
# In a larger plan, hits are only counted.
_MOST_HITS = 200
# Seconds after which an attempt that has outlasted all others is streamed.
_ALONE = 1.0
# Seconds until the progress of uploads is shown, and between two such lines in a log.
_FIRST_UPLOAD_LINE = 0.3
_NEXT_UPLOAD_LINE = 10.0
_FINAL = frozenset(State)
# The summary has the states. The rest says nothing new.
_UNSPOKEN = frozenset({"blocked", "unfunded", "standby", "stopping"})


class Running:
    """An attempt, a service or a teardown. `offset` is where its part of the log begins."""

    __slots__ = ("attempt", "follower", "is_ready", "offset", "started")

    def __init__(self, started: float, attempt: int, offset: int = 0) -> None:
        self.started = started
        self.attempt = attempt
        self.offset = offset
        self.is_ready = False
        # Set once its log is streamed.
        self.follower: logs.Follower | None = None


class Lines(Listener):
    """`mode` is the value of `--logs`, if that was given."""

    wants_events = captures_prints = True

    def __init__(self, screen: Screen, mode: str | None, is_quiet: bool) -> None:
        self.screen = screen
        self._mode = mode or ("errors" if is_quiet else None)
        self._is_quiet = is_quiet
        self.follows_logs = self._mode in (None, "stream")
        self.running: dict[str, Running] = {}
        self._unheard: list[Event] = []
        self._unsaid: list[bytes] = []
        # The lines of hits and skips wait until there is more to say. So a run with nothing to do has only its summary.
        self._is_eventful = self._shows_hit_logs = mode in ("grouped", "stream")
        self._alone_since = 0.0
        self._upload_shown_at: float | None = None
        self._upload_period = _FIRST_UPLOAD_LINE
        # By the path of a log, where its teardown's output begins.
        self._teardown_offsets: dict[str, int] = {}
        # The logs whose teardown's part is being shown.
        self._torn: set[str] = set()

    def begin(self, result: RunResult, folder: RunFolder) -> None:
        self.result = result
        self._folder = folder
        self._began = _kernel.running_ns()
        self._nodes = result.plan.graph.internal.nodes
        self._logs = result.internal.run_data.logs
        self._barriers = set(result.plan.barriers)
        self._services = set(self._nodes.ids(self._nodes.having("service")))
        self.ended_barriers: Counter[State] = Counter()
        self.total = len(result) - len(self._barriers)
        self.wants_hits = not self._is_quiet and (self.total <= _MOST_HITS or self._shows_hit_logs)

    def now(self) -> float:
        """Seconds on the run's own clock, which stands still during Ctrl-Z."""
        return (_kernel.running_ns() - self._began) / 1e9

    def log_path(self, id: str, attempt: int) -> str:
        return self._folder.log_path(self._nodes.find(id) or 0, attempt)

    def notice(self, text: str) -> None:
        self.screen.notice(text)

    def terminal(self) -> AbstractContextManager[object]:
        return self.screen.lent()

    def before_teardown(self, node: int, attempt: int) -> None:
        path = self._folder.log_path(node, attempt)
        self._teardown_offsets[path] = logs.size(path)

    def hear(self, events: list[Event]) -> None:
        self._unheard += events
        if self.screen.is_lent:
            return
        events = self._unheard
        self._unheard = []
        for index, event in enumerate(events):
            self._note(event)
            is_last_of_instant = index + 1 == len(events) or events[index + 1].time > event.time
            if event.kind in ("started", "teardown") and is_last_of_instant:
                self._stream_if_alone()
            if len(self._unsaid) > _MOST_HITS and self._is_eventful:
                self.screen.write(self._take_unsaid())
        if self.now() > self._alone_since + _ALONE:
            self._stream_if_alone()
        for id, running in self.running.items():
            if running.follower is not None:
                self._stream(id, running.follower, has_ended=False)
        self.show(self._take_unsaid() if self._is_eventful else b"")

    def show(self, lines: bytes) -> None:
        if lines:
            self.screen.write(lines)

    def _take_unsaid(self) -> bytes:
        lines = b"".join(self._unsaid)
        self._unsaid.clear()
        return lines

    def _note(self, event: Event) -> None:
        id = event.node
        kind = event.kind
        if id in self._barriers:
            if kind in _FINAL:
                self.ended_barriers[State(kind)] += 1
            return
        if kind in ("started", "teardown"):
            self._note_start(event)
        elif kind == "succeeded" and id in self._services and id in self.running:
            self.running[id].is_ready = True
            if (follower := self.running[id].follower) is not None:
                self._stream(id, follower, has_ended=False)
            if not self._is_quiet:
                self._unsaid.append(self._line(event, "ready", self.running[id]))
        elif kind == "cached" and id in self._services:
            # It is still up from an earlier run of `--watch`.
            return
        elif kind not in _UNSPOKEN:
            self._note_end(event)

    def _note_start(self, event: Event) -> None:
        self._is_eventful = True
        # Until a teardown has begun to write, the log ends where its part begins.
        path = self.log_path(event.node, event.attempt) if event.kind == "teardown" else None
        offset = 0 if path is None else min(logs.size(path), self._teardown_offsets.get(path, sys.maxsize))
        if path is not None:
            self._torn.add(path)
        self.running[event.node] = Running(event.time, event.attempt, offset)
        if not (self.screen.is_terminal or self._is_quiet):
            self._unsaid.append(self._line(event, event.kind))
        if self._mode == "stream" or (self._mode is None and event.node in self._services):
            self._follow(event.node)

    def _note_end(self, event: Event) -> None:
        id = event.node
        running = self.running.pop(id, None)
        self._alone_since = event.time
        is_failure = event.kind in ("failed", "retrying") or (event.kind in ("held", "torn_down") and bool(event.cause))
        self._is_eventful |= is_failure
        if running is not None and running.follower is not None:
            while running.follower.unread() and self._stream(id, running.follower, has_ended=True):
                self.screen.write(self._take_unsaid())
        if event.kind == "torn_down" and is_failure:
            line = self._line(event, "teardown", running)
        else:
            line = self._line(event, event.kind.replace("_", " "), running)
        if self._is_quiet and not is_failure:
            pass
        elif running is not None:
            is_shown = running.follower is None and (is_failure or self._mode != "errors")
            self._unsaid.append(self._with_log(line, event, running) if is_shown else line)
        elif event.kind == "cached":
            self._unsaid.append(self._with_stored_log(line, id) if self._shows_hit_logs else line)
        elif is_failure and id in self._services and self._mode == "errors" and event.attempt:
            # Its process had been reported as stopped before it was known to have failed.
            self._unsaid.append(self._with_log(line, event, Running(event.time, event.attempt)))
        elif event.attempt or event.kind in ("skipped", "failed"):
            self._unsaid.append(line)

    def _end_of_part(self, path: str) -> int:
        return sys.maxsize if path in self._torn else self._teardown_offsets.get(path, sys.maxsize)

    def _stream_if_alone(self) -> None:
        """While one attempt runs, nothing else can become ready."""
        if self._mode is None and len(self.running) <= len(self._services) + 1:
            working = [id for id in self.running if id not in self._services]
            if len(working) == 1:
                self._follow(working[0])

    def _follow(self, id: str) -> None:
        running = self.running[id]
        if running.follower is None:
            running.follower = logs.Follower(self.log_path(id, running.attempt), running.offset)

    def _stream(self, id: str, follower: logs.Follower, *, has_ended: bool) -> bool:
        """Returns whether there were lines. Unless all of them were asked for, it does not fall far behind."""
        screen = self.screen
        follower.end = self._end_of_part(follower.path)
        skipped = 0 if self._mode == "stream" else follower.skip_to_end(_LOG_BYTES)
        log = follower.read(_LOG_BYTES, has_ended=has_ended)
        if skipped:
            self._unsaid.append(self._cut_note(f"{skipped:,} bytes are left out", os.path.relpath(follower.path)))
        if not log:
            return False
        # To the runner of GitHub Actions, a line that starts with `::` is a command, also after a carriage return.
        name = id.replace("::", ": :") if screen.is_github else id
        prefix = styled(f"{name} |", "dim", screen.colour).encode() + b" "
        if screen.is_terminal:
            lines = [logs.for_terminal(line, screen.colour).encode() for line in log.removesuffix(b"\n").split(b"\n")]
        else:
            lines = log.splitlines()
        text = b"".join(prefix + line + b"\n" for line in lines)
        self._unsaid.append(text.replace(b"##[", b"## [") if screen.is_github else text)
        return True

    def _line(self, event: Event, word: str, running: Running | None = None) -> bytes:
        colour = self.screen.colour
        attempt = f", attempt {event.attempt}" if event.attempt > 1 else ""
        took = "" if running is None else f" ({duration(event.time - running.started)})"
        cause = f": {printable(event.cause)}" if event.cause else ""
        line = f"{label(word, colour)} {event.node}{styled(attempt + took, 'dim', colour)}{cause}\n"
        return self.screen.fit(line).encode()

    def _cut_note(self, what: str, place: str) -> bytes:
        return styled(f"... {what}; all of it is in {printable(place)}\n", "dim", self.screen.colour).encode()

    def _with_log(self, line: bytes, event: Event, running: Running) -> bytes:
        path = self._logs.get((self._nodes.find(event.node) or 0, event.attempt))
        if path is None:
            return line
        is_failure = event.kind in ("failed", "retrying") or event.cause is not None
        end = self._end_of_part(path)
        log, is_whole = logs.tail(path, _LOG_BYTES, _FAILURE_LINES if is_failure else None, running.offset, end)
        whole_place = None if is_whole else os.path.relpath(path)
        return self._group(line, log, whole_place, is_failure, event.time - running.started)

    def _with_stored_log(self, line: bytes, id: str) -> bytes:
        hits = self.result.internal.run_data.stored
        stored = hits.log_end(self._nodes.find(id) or 0, _LOG_BYTES + 1) if isinstance(hits, Hits) else b""
        log, is_whole = logs.end_of(stored[-_LOG_BYTES:], len(stored) > _LOG_BYTES, None)
        return self._group(line, log, None if is_whole else f"`edgewise show last {id}`", False, 0)

    def _group(self, line: bytes, log: bytes, whole_place: str | None, is_failure: bool, seconds: float) -> bytes:
        """A log in one piece, under its line. `whole_place` says where all of a log is that has been cut."""
        if not log:
            return line
        if self.screen.is_terminal:
            log = logs.for_terminal(log, self.screen.colour).encode()
        if whole_place is not None:
            log = self._cut_note("the end of the log", whole_place) + log
        # A failure's log stays unfolded.
        if self.screen.is_github:
            return logs.for_github(line, log, is_folded=not is_failure)
        if self.screen.is_gitlab:
            return logs.for_gitlab(line, log, seconds, is_folded=not is_failure)
        return line + log

    def upload(self, left: int) -> None:
        now = self.now()
        if self._upload_shown_at is None:
            # Most uploads end before there is anything to say.
            self._upload_shown_at = now
        if not left or self._is_quiet or now < self._upload_shown_at + self._upload_period:
            return
        line = f"{label('uploading', self.screen.colour)} {size(left)} left"
        self._upload_shown_at = now
        if self.screen.is_terminal:
            self.screen.write(status=[line])
        else:
            self._upload_period = _NEXT_UPLOAD_LINE
            self.screen.say(line)

    def step_aside(self) -> None:
        self.screen.write()
