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
from ..pickling.packed import Packed, Unloadable
from ..results import SUCCESSES, Deferred, RunData
from ..values import secrets_of
from . import caching
from .attempt import Attempt, AttemptFailed, Failure
from .folder import RunFolder
from .runner import Job, Runner, failed, mark_failed, teardown_of

if TYPE_CHECKING:
    from ..plan import Plan
    from .keys import FunctionKeys

_DEBUGGERS = ("breakpoint", "set_trace")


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
        keys: FunctionKeys | None = None,
        folder: RunFolder | None = None,
    ) -> None:
        self._root = plan.graph.internal.origin.root
        self._keys = keys
        self._folder = folder
        self._remade: set[int] = set()
        self._remaking = threading.RLock()
        self._nodes = plan.graph.internal.nodes
        self._runner = runner
        self._run_data = run_data
        self._state_of = state_of
        self._cache = cache
        self._may_remake = may_remake
        self._secrets = secrets_of(self._nodes)
        self._has_cached_nodes = not as_uncached and caching.declares_files(self._nodes)
        self._functions = plan.graph.internal.origin.functions
        self._objects = plan.graph.internal.origin.objects
        self._isolates_functions = plan.profile.isolation == "process"
        self._wants_processes = self._isolates_functions or plan.profile.address is not None
        arguments = plan.internal.kernel.arguments
        self._extra_arguments = dict.fromkeys(*arguments) if arguments else {}

    def run_attempt(self, attempt: Attempt) -> None:
        """Leaves the result in `attempt.result`."""
        if not self._may_remake or self._remake_lost_ancestors(attempt):
            self._run(attempt)

    def _remake_lost_ancestors(self, attempt: Attempt) -> bool:
        """Their attempts take the place of this one, whose worker they use. Returns false if one has failed."""
        cache = self._cache
        if cache is None or not cache.lost_ancestors(attempt.node):
            return True
        with self._remaking:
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
        except (AttemptFailed, OSError, Unloadable) as error:
            result = failed(error, self._secrets)
        attempt.result = result
        if result.state != "succeeded":
            return result.unloadable is not None and self._remake_value(job, attempt) and self._try(attempt)
        if job.is_expression and job.is_observed:
            result.trace = _kernel.Trace()
        is_repeated = False
        try:
            if cache is not None and self._folder is not None and job.is_collected and not attempt.is_stopped:
                result.unkeyed = job.unkeyed or result.unkeyed
                path = partial(self._folder.temporary_path, job.node, job.number, "value")
                is_repeated = caching.hand_over(cache, job.node, result, self._secrets, self._root, path)
            # A replay has no cache, and compares the bytes.
            if type(result.value) is Packed and (cache is not None or not job.is_cached):
                result.value = result.value.load()
        except OSError as error:
            mark_failed(result, error, Failure.COLLECTION, self._secrets)
        except Unloadable as error:
            failure = AttemptFailed(f"its value can't be read back from its process: {error}", Failure.COLLECTION)
            mark_failed(result, failure, Failure.COLLECTION, self._secrets)
        return is_repeated

    def _remake_value(self, reader: Job, attempt: Attempt) -> bool:
        """A hit whose value turns out not to load was a miss after all, so its node runs in its reader's turn.

        Returns true if the reader should try again.
        """
        digest = attempt.result.unloadable or ""
        ids = [id for id, value in reader.values.items() if isinstance(value, Packed) and value.digest == digest]
        node = self._nodes.find(ids[0]) if ids else None
        if node is None or self._cache is None:
            return False
        attempt.result.text = f"the value of {_kernel.quote(ids[0])} can't be loaded: {attempt.result.text}"
        with self._remaking:
            if self._state_of(node) == "cached" and node not in self._remade:
                self._remade.add(node)
                again = Attempt(node, 1)
                attempt.stop_with(again.stop)
                self.run_attempt(again)
                attempt.on_stop = None
                if again.result.state == "succeeded" and not again.is_stopped:
                    self._cache.commit(node)
                    self._run_data.values[node] = again.result.value
                    self._run_data.notices.append(f"{attempt.result.text}, so that node ran again")
                    return True
            # Another reader may have had it made in the meantime.
            if node in self._remade and self._value_of(node, reader) is not reader.values[ids[0]]:
                return True
        caching.mark_unloadable(self._root, digest)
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
                # A lambda or a closure has `<` in its name. It may well change what it has closed over.
                job.needs_process = job.is_cached or "<" not in name
        elif node in self._extra_arguments and not attempt.is_teardown:
            job.extra_arguments = self._extra_arguments[node]
        if "with" in definition or "run" in definition or "env" in definition or "service" in definition:
            job.values = self._values_for(job) | objects_in(definition, self._objects)
        if job.is_cached and "call" in definition and self._keys is not None:
            job.unkeyed = self._why_unkeyed(job, self._keys)
            if job.unkeyed is not None and "env" not in definition and "cwd" not in definition:
                job.needs_process = False
            elif job.function is not None and self._is_expression(job, self._keys):
                job.is_expression = True
                job.needs_process = False
        return job

    def _is_expression(self, job: Job, keys: FunctionKeys) -> bool:
        """A process would cost such a function far more than its work, and would have nothing to keep apart."""
        definition = job.definition
        if self._wants_processes or not definition.keys().isdisjoint(("cwd", "env", "timeout")):
            return False
        # Each value is JSON, of which the job has a copy of its own.
        has_plain_arguments = not any(isinstance(value, Packed | Deferred) for value in job.values.values())
        if not has_plain_arguments or objects_in(definition, self._objects):
            return False
        return keys.state().usage_of(job.function).is_expression

    def _why_unkeyed(self, job: Job, keys: FunctionKeys) -> str | None:
        """Why a cached function can't leave this process, if it can't."""
        for id, value in job.values.items():
            if not caching.can_pack(value, self._root):
                return f"the value of {_kernel.quote(id)} can't be pickled"
        if job.function is None:
            return None
        reach = keys.state().usage_of(job.function).reach
        return reach.problem or (None if reach.uses.words.isdisjoint(_DEBUGGERS) else "it has a breakpoint")

    def _values_for(self, job: Job) -> dict[str, object]:
        return {self._nodes.id(node): self._value_of(node, job) for node in _kernel.referred(self._nodes, job.node)}

    def _value_of(self, node: int, reader: Job) -> object:
        state = self._state_of(node)
        value = self._run_data.unread(node, state)
        stored = self._run_data.stored
        if reader.is_cached and stored is not None and state in SUCCESSES and type(value) is not caching.StoredValue:
            # Its key covers the stored value. Another node's function may since have changed the object itself.
            value = value if (copy := stored.value(node)) is None else copy
        return value.packed if type(value) is caching.StoredValue else value

    def _prepare(self, job: Job) -> None:
        if self._cache is not None:
            job.is_collected = self._cache.begin(job.node)
            job.is_observed = self._cache.observes(job.node)
            if "service" in job.definition:
                job.on_serve = partial(self._cache.follow_service, job.node)
