"""One run, from its set-up to its result."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from .. import _kernel
from ..clock import microseconds
from ..errors import Interrupted, UsageError
from ..results import Event, RunData, RunResult
from . import caching, commands, functions
from .attempts import Attempts, Site
from .driver import Driver
from .folder import RunFolder
from .keeping import Keeping
from .listener import Listener
from .lock import RootLock
from .prints import prints_to_logs
from .recording import bound_logs
from .signals import signals_as_interrupts
from .values import secrets_of

if TYPE_CHECKING:
    from ..plan import Plan


def run(
    plan: Plan,
    listener: Listener,
    *,
    fail_fast: bool,
    deadline: float | str | None,
    force: bool = False,
    record: bool = True,
) -> RunResult:
    if plan._plan.is_what_if:
        raise UsageError("a what-if plan can only be simulated: its nodes would not run as the graph says")
    if functions.is_importing_main:
        raise UsageError('worker processes import the main script: put its run under `if __name__ == "__main__":`')
    if plan._plan.arguments:
        commands.check_arguments(plan.graph._nodes, *plan._plan.arguments)
    limit = None if deadline is None else microseconds(deadline, "the deadline")
    nodes, root = plan.graph._nodes, plan.graph._origin.root
    has_cache, has_functions, secrets = caching.needs_cache(plan), nodes.any_has("call"), secrets_of(nodes)
    told = 0

    def tell() -> None:
        nonlocal told
        keeping.save()
        if listener.wants_events:
            first, told = told, scheduler.event_count
            rows = scheduler.events(first, told, listener.wants_hits)
            listener.hear([Event(row[0], nodes.id(row[1]), *row[2:]) for row in rows])

    with ExitStack() as stack:
        stack.enter_context(signals_as_interrupts())
        lock = _take_root(plan, listener, has_cache, stack)
        folder, run_data = RunFolder(root), RunData()
        if lock is not None:
            lock.claim(folder.run_id, has_functions)
        stack.callback(folder.clear)
        cluster = None
        if plan.profile.address is not None:
            from ..cluster import connect

            cluster = connect(plan, listener.notice)
            stack.callback(cluster.close)
            plan = cluster.plan
        else:
            plan = _within_file_limit(plan, listener)
        scheduler = _kernel.Scheduler(
            plan._plan, fail_fast=fail_fast, deadline=limit, pass_barriers=True, lookups=has_cache
        )
        ask = None if cluster is None else cluster.asker()
        cache = caching.open_cache(plan, folder.run_id, secrets, force=force, ask=ask) if has_cache else None
        run_data.stored = None if cache is None else caching.Hits(cache)
        result = RunResult(plan, scheduler, run_data, folder.run_id)
        listener.begin(result, folder)
        keeping = Keeping(nodes, scheduler, cache, run_data, listener)
        stack.callback(keeping.close)
        if record:
            keeping.record(plan, folder, secrets, {"fail_fast": fail_fast, "deadline": deadline, "force": force})
        else:
            stack.callback(bound_logs, root, folder)
        attempts = Attempts(plan, folder, run_data, scheduler.state, listener, Site.of(plan), cache)
        if has_functions:
            stack.enter_context(functions.importing_from(root))
            if listener.captures_prints:
                stack.enter_context(prints_to_logs(attempts.secrets))
        run_attempt = attempts.run_attempt if cluster is None else cluster.attach(attempts)
        driver = Driver(scheduler, run_attempt, run_data, float(plan.profile.grace), cache)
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


def _within_file_limit(plan: Plan, listener: Listener) -> Plan:
    """The scheduler makes nodes wait, so that their time-outs don't count the wait."""
    most = commands.most_at_once()
    nodes = plan.graph._nodes
    if plan.workers <= most:
        return plan
    has_isolated_calls = plan.profile.isolation == "process" or caching.declares_files(nodes)
    if len(nodes.having("run")) + has_isolated_calls * len(nodes.having("call")) <= most:
        return plan
    listener.notice(f"the limit on open files lets {most} nodes run at once; `ulimit -n` raises it")
    return type(plan)(plan.graph, dataclasses.replace(plan.profile, workers=most), *plan._request)


def _take_root(plan: Plan, listener: Listener, has_cache: bool, stack: ExitStack) -> RootLock | None:
    """A graph that was built in Python and declares no files has no use for its root, and runs beside others."""
    if not has_cache and plan.graph._origin.file is None:
        return None
    try:
        lock = RootLock(plan.graph._origin.root, listener.notice)
    except OSError:
        if has_cache:
            raise
        return None
    stack.callback(lock.release)
    return lock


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
