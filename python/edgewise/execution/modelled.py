"""Simulations in which functions really run, while time stays modelled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..results import RunResult, Yield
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
    nodes, yielded, numbers = plan.graph._nodes, Yield(), Counter[int]()
    called = set(nodes.having("call")).difference(nodes.having("effect"))
    # In a thread of its own, a coroutine has no other event loop in its way.
    thread = ThreadPoolExecutor(1)

    def execute(node: int) -> tuple[str, str | None] | None:
        if node not in called or node in chosen:
            return None
        numbers[node] += 1
        attempt = Attempt(node, numbers[node])
        try:
            thread.submit(attempts.carry_out, attempt).result()
        except BaseException:
            attempt.stop(0)
            raise
        yielded.values[node] = attempt.value
        if attempt.error is not None:
            yielded.errors[node] = attempt.error
        return attempt.state, attempt.text

    with TemporaryDirectory(prefix="edgewise-") as elsewhere, importing_from(plan.graph._origin.root):
        # A failed attempt leaves no value, so whatever is there counts.
        attempts = Attempts(plan, RunFolder(elsewhere), yielded, lambda _: "succeeded", Listener())
        try:
            return RunResult(plan, simulate(execute), yielded)
        finally:
            thread.shutdown(wait=False)
