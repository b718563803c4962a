"""Every figure is a ratio: each round times the peer and then Edgewise, and the median of the rounds counts."""

import gc
import statistics

import pytest

from measuring import timed

_ROWS = []


@pytest.fixture
def beside(benchmark):
    """Times `ours` beside `theirs`, adds a row to the closing table, and returns both answers.

    Either may return a `Measured`, to give its own time and peak memory. `before` runs untimed ahead of each call.
    """

    def compare(work, ours, peer, theirs, *, target="", rounds=3, before=lambda: None):
        own, other = [], []

        def run_peer():
            for earlier in own + other:
                earlier.answer = None
            before()
            gc.collect()
            other.append(timed(theirs))
            before()
            gc.collect()

        benchmark.pedantic(lambda: own.append(timed(ours)), setup=run_peer, rounds=rounds)
        pairs = list(zip(own, other, strict=True))
        speed = statistics.median(theirs.seconds / ours.seconds for ours, theirs in pairs)
        memory = statistics.median(ours.peak / theirs.peak for ours, theirs in pairs) if own[0].peak else None
        seconds = [statistics.median(run.seconds for run in runs) for runs in (own, other)]
        benchmark.extra_info.update(work=work, peer=peer, seconds=seconds[0], peer_seconds=seconds[1], speed=speed)
        shown = [f"{speed:.3g}x" if speed < 999 else f"{speed:,.0f}x", "" if memory is None else f"{memory:.2f}x"]
        _ROWS.append([work, peer, *map(_duration, seconds), *shown, target])
        return own[-1].answer, other[-1].answer

    return compare


@pytest.fixture
def alone(benchmark):
    """Adds a row for work that has no peer. `ours` returns a `Measured`."""

    def measure(work, ours, *, target="", rounds=3):
        own = []
        benchmark.pedantic(lambda: own.append(ours()), rounds=rounds)
        seconds = statistics.median(run.seconds for run in own)
        benchmark.extra_info.update(work=work, seconds=seconds)
        _ROWS.append([work, "", _duration(seconds), "", "", "", target])

    return measure


def _duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def pytest_terminal_summary(terminalreporter):
    if _ROWS:
        heading = ["work", "beside", "Edgewise", "peer", "speed", "memory", "target"]
        terminalreporter.section("ratios")
        for row in [heading, ["---"] * len(heading), *_ROWS]:
            terminalreporter.write_line(f"| {' | '.join(row)} |")
