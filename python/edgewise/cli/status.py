"""Keeps the running nodes, the counts and the time left at the bottom of the terminal."""

from __future__ import annotations

from collections import Counter

from ..execution.folder import RunFolder
from ..results import RunResult, State, tally
from . import logs
from .output import duration, printable, styled
from .progress import Lines

_MOST_SHOWN = 8
# Seconds between two drawings, if there is nothing else to write.
_PERIOD = 0.1


class Live(Lines):
    _drawn_at = -_PERIOD
    _is_aside = False

    def begin(self, result: RunResult, folder: RunFolder) -> None:
        # The time left is the simulated time from the start of the latest node to begin.
        self._forecast = result.plan.simulate() if result.plan.internal.kernel.has_estimates else None
        self._expected_end = self._forecast.makespan if self._forecast else 0.0
        super().begin(result, folder)

    def step_aside(self) -> None:
        self._is_aside = True
        super().step_aside()

    def show(self, lines: bytes) -> None:
        if self._is_aside:
            super().show(lines)
        elif lines or not self.screen.has_status or self.now() > self._drawn_at + _PERIOD:
            self.screen.write(lines, self._status())
            self._drawn_at = self.now()

    def _status(self) -> list[str]:
        now = self.now()
        colour = self.screen.colour
        counts = Counter(self.result.counts) - self.ended_barriers
        lines = []
        for id, running in list(self.running.items())[: min(_MOST_SHOWN, max(self.screen.rows - 3, 0))]:
            # Of a streamed log, only a line that has no end yet is news.
            offset = running.offset if running.follower is None else running.follower.offset
            last, _ = logs.tail(self.log_path(id, running.attempt), 400, 1, offset)
            took = duration(round(max(now - running.started, 0), 1))
            detail = f"{took}  {printable(logs.for_terminal(last, False))[:100]}"
            word = "up       " if running.is_ready else "running  "
            lines.append(f"{styled(word, 'cyan', colour)} {id} {styled(detail, 'dim', colour)}")
        working = sum(not running.is_ready for running in self.running.values())
        parts = [f"{counts.total():,}/{self.total:,} done", f"{working:,} running", tally(counts), duration(round(now))]
        if (left := self._time_left(now, counts)) is not None:
            parts.append(f"about {duration(round(left))} left")
        return [*lines, styled(" · ".join(filter(None, parts)), "bold", colour)]

    def _time_left(self, now: float, counts: Counter[State]) -> float | None:
        """By the simulation if there are estimates, and else by the pace so far."""
        if self._forecast is None:
            ran = counts[State.SUCCEEDED] + counts[State.FAILED]
            waiting = self.total - counts.total()
            return now * waiting / ran if ran >= 5 else None
        # How far each running node has come, on the simulation's clock.
        reached = []
        for id, running in self.running.items():
            node = self._forecast[id]
            if node.start is not None and node.end and not running.is_ready:
                reached.append(min(node.start + now - running.started, node.end))
        return max(self._expected_end - min(reached), 0) if reached else None
