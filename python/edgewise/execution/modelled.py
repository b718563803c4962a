"""Simulations in which functions really run, while time stays modelled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..results import RunData, RunResult
from .attempt import Attempt
from .attempts import Attempts
from .folder import RunFolder
from .functions import importing_from
from .listener import Listener

if TYPE_CHECKING:
    from .. import _kernel
    from ..plan import Plan

Execute = Callable[[int], tuple[str, str | None] | None]


def simulate_with_calls(
    plan: Plan, simulate: Callable[[Execute], _kernel.Scheduler], chosen: Container[int]
) -> RunResult:
    """A function is called when its attempt's modelled time is up. A branch in `chosen` is not called."""
    nodes, run_data, numbers = plan.graph._nodes, RunData(), Counter[int]()
    called = set(nodes.having("call")).difference(nodes.having("effect"))
    # In a thread of its own, a coroutine has no other event loop in its way.
    thread = ThreadPoolExecutor(1)

    def execute(node: int) -> tuple[str, str | None] | None:
        if node not in called or node in chosen:
            return None
        numbers[node] += 1
        attempt = Attempt(node, numbers[node])
        try:
            thread.submit(attempts.run_attempt, attempt).result()
        except BaseException:
            attempt.stop(0)
            raise
        run_data.values[node] = attempt.value
        if attempt.error is not None:
            run_data.errors[node] = attempt.error
        return attempt.state, attempt.text

    with TemporaryDirectory(prefix="edgewise-") as elsewhere, importing_from(plan.graph._origin.root):
        # A failed attempt leaves no value, so whatever is there counts.
        attempts = Attempts(plan, RunFolder(elsewhere), run_data, lambda _: "succeeded", Listener())
        try:
            return RunResult(plan, simulate(execute), run_data)
        finally:
            thread.shutdown(wait=False)
