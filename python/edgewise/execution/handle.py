"""A run in a thread of its own, which any other thread can cancel."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from ..errors import Interrupted
from .run import run_with_callback
from .signals import signals_as_interrupts

if TYPE_CHECKING:
    from ..plan import Plan
    from ..results import Event, RunResult


class RunHandle:
    """A run that `Plan.start` has started. Leaving a `with` block cancels it, and waits until it has ended."""

    _outcome: RunResult | BaseException

    def __init__(self, plan: Plan, on_event: Callable[[Event], object] | None, **options: Any) -> None:
        self._cancelled = threading.Event()
        self._ended = threading.Event()
        threading.Thread(target=self._run, args=(plan, on_event, options), name="edgewise-run").start()

    def _run(self, plan: Plan, on_event: Callable[[Event], object] | None, options: dict[str, Any]) -> None:
        try:
            self._outcome = run_with_callback(plan, on_event, cancelled=self._cancelled, **options)
        except Interrupted as interrupt:
            self._outcome = interrupt.result
        except BaseException as error:
            self._outcome = error
        self._ended.set()

    @property
    def done(self) -> bool:
        return self._ended.is_set()

    def cancel(self) -> None:
        """Stops the run as Ctrl-C would, and returns at once. It does nothing to a run that has ended."""
        self._cancelled.set()

    def result(self, timeout: float | None = None) -> RunResult:
        """Waits for the run's end. A cancelled run has the verdict `interrupted`.

        Raises what `Plan.run` would, or `TimeoutError` after `timeout` seconds, which leaves the run going.
        """
        try:
            with signals_as_interrupts():
                has_ended = self._ended.wait(timeout)
        except KeyboardInterrupt:
            self.cancel()
            self._ended.wait()
            raise Interrupted(self.result()) from None
        if not has_ended:
            raise TimeoutError(f"the run has not ended after {timeout:g} s")
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return self._outcome

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        self._ended.wait()
