"""The life cycle of an attempt. A run, a run on a cluster, a replay and a simulation with calls all use this one.

1. Look up: the driver asks the cache. Only a miss becomes an attempt.
2. Prepare: the attempt is described as a `Job`. Once that has a place, the cache keys it and clears its outputs.
3. Run: a `Runner` does the work, and leaves the outputs in the root.
4. Collect: the cache stores the outputs, the value and the log.
5. Commit: the driver reports the result. The cache keeps it only if the scheduler counts it as a success.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from .. import _kernel
from ..objects import objects_in
from ..results import SUCCESSES, RunData
from ..values import secrets_of
from . import caching
from .attempt import Attempt, AttemptFailed, Failure
from .runner import Job, Runner, failed, mark_failed, teardown_of

if TYPE_CHECKING:
    from ..plan import Plan


class LifeCycle:
    """`state_of` gives the final state of a node that has one, and `run_data` its value.

    With `as_uncached`, a cached node runs as any other does: with all the host's variables, and a function in a thread.
    With `may_remake`, the cache may have counted a node as a hit and then lost its files.
    """

    def __init__(
        self,
        plan: Plan,
        runner: Runner,
        run_data: RunData,
        state_of: Callable[[int], str | None],
        cache: _kernel.Cache | None = None,
        *,
        as_uncached: bool = False,
        may_remake: bool = False,
    ) -> None:
        self._nodes = plan.graph.internal.nodes
        self._runner = runner
        self._run_data = run_data
        self._state_of = state_of
        self._cache = cache
        self._remaking = threading.Lock() if may_remake else None
        self._secrets = secrets_of(self._nodes)
        self._has_cached_nodes = not as_uncached and caching.declares_files(self._nodes)
        self._functions = plan.graph.internal.origin.functions
        self._objects = plan.graph.internal.origin.objects
        self._isolates_functions = plan.profile.isolation == "process"
        arguments = plan.internal.kernel.arguments
        self._extra_arguments = dict.fromkeys(*arguments) if arguments else {}

    def run_attempt(self, attempt: Attempt) -> None:
        """Leaves the result in `attempt.result`."""
        if self._remaking is None or self._remake_lost_ancestors(attempt, self._remaking):
            self._run(attempt)

    def _remake_lost_ancestors(self, attempt: Attempt, lock: threading.Lock) -> bool:
        """Their attempts take the place of this one, whose worker they use. Returns false if one has failed."""
        cache = self._cache
        if cache is None or not cache.lost_ancestors(attempt.node):
            return True
        with lock:
            for node in cache.lost_ancestors(attempt.node):
                remake = Attempt(node, 1)
                attempt.stop_with(remake.stop)
                self._run(remake)
                attempt.on_stop = None
                has_succeeded = remake.result.state == "succeeded" and not remake.is_stopped
                cache.settle_remade(node, has_succeeded)
                if not has_succeeded:
                    id = _kernel.quote(self._nodes.id(node))
                    error = AttemptFailed(
                        f"the outputs of {id} were lost, and making them again failed: {remake.result.text}"
                    )
                    attempt.result = failed(error, self._secrets)
                    attempt.result.log_path = remake.result.log_path
                    return False
        return True

    def _run(self, attempt: Attempt) -> None:
        if self._try(attempt) and self._try(attempt):
            error = AttemptFailed("its tool keeps finding notes on earlier builds; add their file to its `outputs`")
            mark_failed(attempt.result, error, Failure.COLLECTION, self._secrets)

    def _try(self, attempt: Attempt) -> bool:
        """Returns true if the cache wants the work done again."""
        job = self._describe(attempt)
        cache = None if attempt.is_teardown else self._cache
        try:
            result = self._runner.run(job, attempt, None if cache is None else self._prepare)
        except (AttemptFailed, OSError) as error:
            result = failed(error, self._secrets)
        attempt.result = result
        if cache is None or not job.is_collected or result.state != "succeeded" or attempt.is_stopped:
            return False
        try:
            return caching.hand_over(cache, job.node, result, self._secrets)
        except OSError as error:
            mark_failed(result, error, Failure.COLLECTION, self._secrets)
            return False

    def _describe(self, attempt: Attempt) -> Job:
        node = attempt.node
        definition = self._nodes.definition(node)
        if attempt.is_teardown:
            definition = teardown_of(definition)
        job = Job(node, attempt.number, definition)
        if self._has_cached_nodes:
            job.is_cached = self._nodes.is_cached(node)
        if "call" in definition:
            name = definition["call"]
            job.function = self._functions.get(name)
            if "env" in definition or "cwd" in definition:
                job.needs_process = True
            elif job.is_cached or self._isolates_functions:
                # A lambda or a closure has `<` in its name, and no other process can import it.
                job.needs_process = "<" not in name
        elif node in self._extra_arguments and not attempt.is_teardown:
            job.extra_arguments = self._extra_arguments[node]
        if "with" in definition or "run" in definition or "env" in definition or "service" in definition:
            job.values = self._values_for(job) | objects_in(definition, self._objects)
        return job

    def _values_for(self, job: Job) -> dict[str, object]:
        return {self._nodes.id(node): self._value_of(node, job) for node in _kernel.referred(self._nodes, job.node)}

    def _value_of(self, node: int, reader: Job) -> object:
        state = self._state_of(node)
        if reader.is_cached and self._cache is not None and state in SUCCESSES:
            # Its key covers the stored value. Another node's function may since have changed the object itself.
            stored = caching.Hits(self._cache).value(node)
            if stored is not None:
                return stored
        return self._run_data.unread(node, state)

    def _prepare(self, job: Job) -> None:
        if self._cache is not None:
            job.is_collected = self._cache.begin(job.node)
            job.is_observed = self._cache.observes(job.node)
            if "service" in job.definition:
                job.on_serve = partial(self._cache.follow_service, job.node)
