"""One run, from its set-up to its result."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from .. import _kernel
from ..clock import microseconds
from ..errors import Interrupted, UsageError
from ..results import RunResult, Yield, events_from
from . import functions
from .attempts import Attempts
from .driver import Driver
from .folder import RunFolder
from .listener import Listener
from .prints import prints_to_logs

if TYPE_CHECKING:
    from ..plan import Plan


def run(plan: Plan, listener: Listener, *, fail_fast: bool, deadline: float | str | None) -> RunResult:
    if plan._plan.is_what_if:
        raise UsageError("a what-if plan can only be simulated: its nodes would not run as the graph says")
    if functions.is_importing_main:
        raise UsageError('worker processes import the main script: put its run under `if __name__ == "__main__":`')
    limit = None if deadline is None else microseconds(deadline, "the deadline")
    scheduler = _kernel.Scheduler(plan._plan, fail_fast=fail_fast, deadline=limit, pass_barriers=True)
    nodes, root = plan.graph._nodes, plan.graph._origin.root
    folder, yielded = RunFolder(root), Yield()
    result = RunResult(plan, scheduler, yielded, folder.run_id)
    attempts = Attempts(plan, folder, yielded, scheduler.state, listener)
    told = 0

    def tell() -> None:
        nonlocal told
        if listener.wants_events:
            events = events_from(scheduler, nodes, told)
            told += len(events)
            listener.hear(events)

    with ExitStack() as stack:
        listener.begin(result, folder)
        stack.callback(folder.clear)
        if nodes.having("call"):
            stack.enter_context(functions.importing_from(root))
            if listener.captures_prints:
                stack.enter_context(prints_to_logs(attempts.secrets))
        stack.enter_context(_signals_as_interrupts())
        driver = Driver(scheduler, attempts.carry_out, yielded, float(plan.profile.grace))
        stack.callback(driver.close)
        try:
            driver.wait(tell)
        except KeyboardInterrupt:
            _wind_down(driver, tell)
            raise Interrupted(result) from None
        except BaseException:
            _wind_down(driver, lambda: None)
            raise
    if scheduler.verdict == "interrupted":
        raise Interrupted(result)
    return result


def _wind_down(driver: Driver, tell: Callable[[], None]) -> None:
    """Returns once no process is left. A second signal ends the grace period."""
    while True:
        try:
            driver.interrupt()
            return driver.wait(tell)
        except KeyboardInterrupt:
            driver.kill()
        except OSError:
            # After a hang-up there is no terminal to tell.
            return _wind_down(driver, lambda: None)


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """Has TERM and HUP act as Ctrl-C does, unless the program has its own use for them."""
    is_main = threading.current_thread() is threading.main_thread()
    wanted = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    taken = [number for number in wanted if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
