"""What a person sees during a run: plain lines, and in a terminal, a live status under them."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from .. import _kernel
from ..execution.caching import Hits
from ..execution.folder import RunFolder
from ..execution.listener import Listener
from ..results import Event, RunResult, State
from . import logs, output
from .output import duration, printable, styled
from .summary import label, tally

# A longer log is cut to its end, as is that of a failure.
_LOG_BYTES = 1 << 20
_FAILURE_LINES = 60
# In a larger plan, hits are only counted.
_MOST_HITS = 200
_FINAL = frozenset(State)


def _seconds() -> float:
    """The run's own clock, which stands still during Ctrl-Z."""
    return _kernel.running_ns() / 1e9


class Lines(Listener):
    """One line for each end of an attempt, with its log in one piece."""

    wants_events = captures_prints = True
    # States that only the summary shows.
    _unspoken = frozenset({"blocked", "unfunded"})

    def __init__(self, is_quiet: bool) -> None:
        self._stream = sys.stderr
        self._is_quiet = is_quiet
        self._is_terminal = output.is_terminal(sys.stderr)
        self._colour = output.has_colour(sys.stderr)
        self._has_groups = os.environ.get("GITHUB_ACTIONS") == "true"
        # When each running attempt started, and its number.
        self._running: dict[str, tuple[float, int]] = {}
        self._unsaid: list[bytes | tuple[Event, str]] = []
        self._turn = threading.Lock()
        self.lend_streams: Callable[[], AbstractContextManager[None]] = nullcontext

    def begin(self, result: RunResult, folder: RunFolder) -> None:
        self._result = result
        self._folder = folder
        self._began = _seconds()
        self._nodes = result.plan.graph.internal.nodes
        self._logs = result.internal.run_data.logs
        self._barriers = set(result.plan.barriers)
        self._ended_barriers: Counter[State] = Counter()
        self._total = len(result) - len(self._barriers)
        self.wants_hits = not self._is_quiet and self._total <= _MOST_HITS

    def notice(self, text: str) -> None:
        self._unsaid.append(self.fit(f"{styled('note     ', 'yellow', self._colour)} {printable(text)}\n").encode())
        if self._turn.acquire(False):
            try:
                self.end()
                Lines._speak(self)
            finally:
                self._turn.release()

    def hear(self, events: list[Event]) -> None:
        for event in events:
            self._note(event)
        if self._turn.acquire(False):
            try:
                self._speak()
            finally:
                self._turn.release()

    def end(self) -> None:
        """Leaves the terminal as it was."""

    @contextmanager
    def terminal(self) -> Iterator[None]:
        with self._turn, self.lend_streams():
            self.end()
            yield

    def _note(self, event: Event) -> None:
        if event.node in self._barriers:
            if event.kind in _FINAL:
                self._ended_barriers[State(event.kind)] += 1
            return
        if event.kind == "started":
            self._running[event.node] = event.time, event.attempt
            if not (self._is_terminal or self._is_quiet):
                self._unsaid.append(self._line(event, ""))
            return
        if event.kind == "stopping":
            return
        started = self._running.pop(event.node, None)
        is_failure = event.kind in ("failed", "retrying")
        if event.kind in self._unspoken or (self._is_quiet and not is_failure):
            return
        if started is not None:
            self._unsaid.append((event, f" ({duration(event.time - started[0])})"))
        elif event.kind == "cached":
            self._unsaid.append((event, ""))
        elif event.attempt or event.kind in ("skipped", "failed"):
            self._unsaid.append(self._line(event, ""))

    def _line(self, event: Event, took: str) -> bytes:
        attempt = f", attempt {event.attempt}" if event.attempt > 1 else ""
        cause = f": {printable(event.cause)}" if event.cause else ""
        line = f"{label(event.kind, self._colour)} {event.node}{styled(attempt + took, 'dim', self._colour)}{cause}\n"
        return self.fit(line).encode()

    def fit(self, text: str) -> str:
        """The runner of GitHub Actions obeys its old form of command anywhere in a line."""
        return text.replace("##[", "## [") if self._has_groups else text

    def _speak(self) -> None:
        unsaid = self._unsaid
        self._unsaid = []
        for item in unsaid:
            self._stream.buffer.write(item if isinstance(item, bytes) else self._ending(*item))
        self._stream.buffer.flush()

    def _ending(self, event: Event, took: str) -> bytes:
        line = self._line(event, took)
        node = self._nodes.find(event.node) or 0
        hits = self._result.internal.run_data.stored
        path = self._logs.get((node, event.attempt))
        is_failure = event.kind in ("failed", "retrying") or event.cause is not None
        if path is not None:
            log, is_whole = logs.tail(path, _LOG_BYTES, _FAILURE_LINES if is_failure else None)
        elif event.kind == "cached" and isinstance(hits, Hits) and (stored := hits.log_end(node, _LOG_BYTES + 1)):
            log, is_whole = logs.end_of(stored[-_LOG_BYTES:], len(stored) > _LOG_BYTES, None)
        else:
            return line
        if self._is_terminal:
            log = logs.for_terminal(log, self._colour).encode()
        if not is_whole:
            place = f"`edgewise show last {event.node}`" if path is None else os.path.relpath(path)
            note = f"... the end of the log; all of it is in {printable(place)}\n"
            log = styled(note, "dim", self._colour).encode() + log
        if not self._has_groups:
            return line + log
        # A log is text: no line of it is a command to the runner. A failure's stays unfolded.
        token = os.urandom(16).hex().encode()
        log = b"::stop-commands::%b\n%b::%b::\n" % (token, log, token)
        return line + log if is_failure else b"::group::%b%b::endgroup::\n" % (line.replace(b"%", b"%25"), log)


class Live(Lines):
    """Keeps the running nodes, the counts and the time left at the bottom of the terminal."""

    _MOST_SHOWN = 8
    _PERIOD = 0.1
    _height = 0
    _drawn_at = 0.0

    def begin(self, result: RunResult, folder: RunFolder) -> None:
        # The time left is the simulated time from the start of the latest node to begin.
        self._forecast = result.plan.simulate() if result.plan.internal.kernel.has_estimates else None
        self._expected_end = self._forecast.makespan if self._forecast else 0.0
        super().begin(result, folder)

    def end(self) -> None:
        if self._height:
            self._stream.buffer.write(f"\x1b[{self._height}F\x1b[J".encode())
            self._stream.buffer.flush()
            self._height = 0

    def _speak(self) -> None:
        if self._unsaid or time.monotonic() > self._drawn_at + self._PERIOD:
            status = self._status()
            self.end()
            super()._speak()
            # With wrapping off, each line takes one row, whatever its width.
            self._stream.buffer.write(("\x1b[?7l" + "".join(f"{line}\n" for line in status) + "\x1b[?7h").encode())
            self._stream.buffer.flush()
            self._height = len(status)
            self._drawn_at = time.monotonic()

    def _status(self) -> list[str]:
        now = _seconds() - self._began
        colour = self._colour
        counts = Counter(self._result.counts) - self._ended_barriers
        rows = 24
        # After a hang-up the terminal has no size.
        with suppress(OSError):
            rows = os.get_terminal_size(self._stream.fileno()).lines or rows
        lines = []
        for id, (started, attempt) in list(self._running.items())[: min(self._MOST_SHOWN, max(rows - 3, 0))]:
            last, _ = logs.tail(self._folder.log_path(self._nodes.find(id) or 0, attempt), 400, 1)
            detail = f"{duration(round(max(now - started, 0), 1))}  {printable(logs.for_terminal(last, False))[:100]}"
            lines.append(f"{styled('running  ', 'cyan', colour)} {id} {styled(detail, 'dim', colour)}")
        done = f"{counts.total():,}/{self._total:,} done"
        parts = [done, f"{len(self._running):,} running", tally(counts), duration(round(now))]
        if (left := self._time_left(now, counts)) is not None:
            parts.append(f"about {duration(round(left))} left")
        return [*lines, styled(" · ".join(filter(None, parts)), "bold", colour)]

    def _time_left(self, now: float, counts: Counter[State]) -> float | None:
        """By the simulation if there are estimates, and else by the pace so far."""
        if self._forecast is None:
            ran = counts[State.SUCCEEDED] + counts[State.FAILED]
            waiting = self._total - counts.total()
            return now * waiting / ran if ran >= 5 else None
        # How far each running node has come, on the simulation's clock.
        forecasts = ((self._forecast[id], now - started) for id, (started, _) in self._running.items())
        reached = [min(node.start + took, node.end) for node, took in forecasts if node.start is not None and node.end]
        return max(self._expected_end - min(reached), 0) if reached else None


def reporter(is_quiet: bool) -> Lines:
    return Live(is_quiet) if output.is_terminal(sys.stderr) else Lines(is_quiet)
