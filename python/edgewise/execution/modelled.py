"""Simulations in which functions really run, while time stays modelled."""

from __future__ import annotations

import atexit
from collections import Counter
from collections.abc import Callable, Container
from contextlib import ExitStack
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..results import RunData, RunResult
from .attempt import Attempt
from .environment import Environment, main_file
from .folder import RunFolder
from .functions import importing_from
from .lifecycle import LifeCycle
from .listener import Listener
from .local import LocalRunner
from .threads import Threads

if TYPE_CHECKING:
    from .. import _kernel
    from ..plan import Plan

# Gives the state and the text of a node's attempt, or `None` to leave those to the simulator.
Execute = Callable[[int], tuple[str, str | None] | None]


def simulate_with_calls(
    plan: Plan, simulate: Callable[[Execute], _kernel.Scheduler], chosen: Container[int]
) -> RunResult:
    """A function is called when its attempt's modelled time is up. A branch in `chosen` is not called."""
    nodes = plan.graph.internal.nodes
    root = plan.graph.internal.origin.root
    called = set(nodes.having("call")).difference(nodes.having("effect"))
    run_data = RunData()
    attempt_counts = Counter[int]()

    def execute(node: int) -> tuple[str, str | None] | None:
        if node not in called or node in chosen:
            return None
        attempt_counts[node] += 1
        attempt = Attempt(node, attempt_counts[node])
        background.run(attempt)
        run_data.values[node] = attempt.result.value
        if attempt.result.error is not None:
            run_data.errors[node] = attempt.result.error
        return attempt.result.state, attempt.result.text

    with ExitStack() as stack:
        folder = RunFolder(stack.enter_context(TemporaryDirectory(prefix="edgewise-", ignore_cleanup_errors=True)))
        stack.enter_context(importing_from(root))
        environment = Environment(root, main_file=main_file())
        runner = LocalRunner(nodes, plan.profile.pass_env, environment, folder, Listener())
        # A failed attempt leaves no value, so whatever is there counts.
        life_cycle = LifeCycle(plan, runner, run_data, lambda _: "succeeded", as_uncached=True)
        background = _Background(life_cycle)
        stack.callback(background.close)
        return RunResult(plan, simulate(execute), run_data)


class _Background:
    """Runs one attempt at a time in a daemon thread.

    There a coroutine has no other event loop in its way, and a slow function holds up neither Ctrl-C nor the exit.
    """

    def __init__(self, life_cycle: LifeCycle) -> None:
        self._life_cycle = life_cycle
        self._threads = Threads(self._work)
        self._faults: SimpleQueue[BaseException | None] = SimpleQueue()
        self._running: Attempt | None = None
        # A view simulates in a thread that Ctrl-C does not reach. Its function's process must end with the program.
        atexit.register(self.close)

    def _work(self, attempt: Attempt) -> None:
        try:
            self._life_cycle.run_attempt(attempt)
            self._faults.put(None)
        except BaseException as fault:
            self._faults.put(fault)

    def run(self, attempt: Attempt) -> None:
        self._running = attempt
        self._threads.submit(attempt)
        fault = self._faults.get()
        self._running = None
        if fault is not None:
            raise fault

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._running is not None:
            self._running.stop(0)
        self._threads.close()
