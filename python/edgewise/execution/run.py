"""One run, from its set-up to its result."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from .. import _kernel
from ..clock import microseconds
from ..errors import ClusterError, Interrupted, UsageError
from ..plan import Plan, with_profile
from ..records.writer import bound_logs
from ..results import Event, RunData, RunResult
from ..values import secrets_of
from . import caching, commands, functions
from .driver import Driver
from .environment import Environment, main_file
from .folder import RunFolder
from .lifecycle import LifeCycle
from .listener import Callback, Listener
from .local import LocalRunner
from .lock import RootLock
from .prints import prints_to_logs
from .recorder import Recorder
from .runner import Runner
from .signals import signals_as_interrupts

if TYPE_CHECKING:
    import threading

    from ..cluster.coordinator import Cluster


def run(
    plan: Plan,
    listener: Listener,
    *,
    fail_fast: bool,
    deadline: float | str | None,
    force: bool = False,
    record: bool = True,
    strict: bool = False,
    observe: bool = False,
    config: str | None = None,
    cancelled: threading.Event | None = None,
) -> RunResult:
    """Once `cancelled` is set, the run ends as it does on Ctrl-C."""
    if plan.internal.kernel.is_what_if:
        raise UsageError("a what-if plan can only be simulated: its nodes would not run as the graph says")
    if functions.is_importing_main:
        raise UsageError('worker processes import the main script: put its run under `if __name__ == "__main__":`')
    if arguments := plan.internal.kernel.arguments:
        for node in arguments[0]:
            commands.check_arguments(plan.graph.internal.nodes, node, arguments[1])
    limit = None if deadline is None else microseconds(deadline, "the deadline")
    nodes = plan.graph.internal.nodes
    root = plan.graph.internal.origin.root
    has_cache = observe or caching.needs_cache(plan)
    has_functions = nodes.any_has("call")
    secrets = secrets_of(nodes)
    told = 0

    def tell() -> None:
        nonlocal told
        recorder.save()
        if cluster is not None:
            cluster.tell_notices()
        if listener.wants_events:
            first = told
            told = scheduler.event_count
            rows = scheduler.events(first, told, listener.wants_hits)
            listener.hear([Event(row[0], nodes.id(row[1]), *row[2:]) for row in rows])

    with ExitStack() as stack:
        stack.enter_context(signals_as_interrupts())
        lock = _take_root(plan, listener, has_cache, stack)
        folder = RunFolder(root)
        run_data = RunData()
        run_data.is_strict = strict
        run_data.config = config
        if lock is not None:
            lock.claim(folder.run_id, has_functions)
        stack.callback(folder.clear)
        cluster = None
        if plan.profile.address is not None:
            cluster = _connect(plan, listener, run_data)
            stack.callback(cluster.close)
            plan = cluster.plan
        else:
            plan = _within_file_limit(plan, listener)
        scheduler = _kernel.Scheduler(
            plan.internal.kernel, fail_fast=fail_fast, deadline=limit, pass_barriers=True, lookups=has_cache
        )
        ask = None if cluster is None else cluster.hosts.ask
        cache = (
            caching.open_cache(plan, folder.run_id, secrets, force=force, observe=observe, ask=ask)
            if has_cache
            else None
        )
        run_data.stored = None if cache is None else caching.Hits(cache)
        result = RunResult(plan, scheduler, run_data, folder.run_id)
        listener.begin(result, folder)
        recorder = Recorder(plan.graph, scheduler, cache, run_data, listener)
        stack.callback(recorder.close)
        if record:
            recorder.record(plan, folder, secrets, {"fail_fast": fail_fast, "deadline": deadline, "force": force})
        else:
            stack.callback(bound_logs, root, folder)
        if has_functions:
            stack.enter_context(functions.importing_from(root))
            if listener.captures_prints:
                stack.enter_context(prints_to_logs(secrets))
        environment = Environment(root, main_file=main_file())
        runner: Runner = LocalRunner(nodes, plan.profile.pass_env, environment, folder, listener)
        if cluster is not None:
            runner = cluster.runner(runner, folder, cache, scheduler.state)
        life_cycle = LifeCycle(plan, runner, run_data, scheduler.state, cache)
        driver = Driver(scheduler, life_cycle.run_attempt, run_data, float(plan.profile.grace), cache)
        stack.callback(driver.close)
        try:
            drive(driver, tell, cancelled)
        except KeyboardInterrupt:
            raise Interrupted(result) from None
    if scheduler.verdict == "interrupted":
        raise Interrupted(result)
    return result


def run_with_callback(plan: Plan, on_event: Callable[[Event], object] | None, **options: Any) -> RunResult:
    return run(plan, Callback(on_event) if on_event else Listener(), **options)


def _within_file_limit(plan: Plan, listener: Listener) -> Plan:
    """The scheduler makes nodes wait, so that their time-outs don't count the wait."""
    most = commands.most_at_once()
    nodes = plan.graph.internal.nodes
    if plan.workers <= most:
        return plan
    has_isolated_calls = plan.profile.isolation == "process" or caching.declares_files(nodes)
    if len(nodes.having("run")) + has_isolated_calls * len(nodes.having("call")) <= most:
        return plan
    listener.notice(f"the limit on open files lets {most} nodes run at once; `ulimit -n` raises it")
    return with_profile(plan, dataclasses.replace(plan.profile, workers=most))


def _connect(plan: Plan, listener: Listener, run_data: RunData) -> Cluster:
    try:
        from ..cluster.coordinator import Cluster
    except ModuleNotFoundError as error:
        raise ClusterError(f"a Dask profile needs `{error.name}`: run `pip install 'edgewise[dask]'`") from None

    def notice(text: str) -> None:
        run_data.notices.append(text)
        listener.notice(text)

    return Cluster(plan, notice)


def _take_root(plan: Plan, listener: Listener, has_cache: bool, stack: ExitStack) -> RootLock | None:
    """A graph that was built in Python and declares no files has no use for its root, and runs beside others."""
    if not has_cache and plan.graph.internal.origin.file is None:
        return None
    try:
        lock = RootLock(plan.graph.internal.origin.root, listener.notice)
    except OSError:
        if has_cache:
            raise
        return None
    stack.callback(lock.release)
    return lock


def drive(driver: Driver, tell: Callable[[], None], cancelled: threading.Event | None = None) -> None:
    """Returns when every node has ended. If it raises, it has first stopped every process."""

    def raise_if_cancelled() -> None:
        if cancelled is not None and cancelled.is_set():
            raise KeyboardInterrupt

    def tell_and_check() -> None:
        tell()
        raise_if_cancelled()

    try:
        raise_if_cancelled()
        driver.wait(tell_and_check)
    except KeyboardInterrupt:
        _wind_down(driver, tell)
        raise
    except BaseException:
        _wind_down(driver, lambda: None)
        raise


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
