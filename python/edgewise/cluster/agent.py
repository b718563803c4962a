"""One run, as a worker sees it."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from contextvars import copy_context
from queue import SimpleQueue
from tempfile import mkdtemp
from typing import Any

import cloudpickle

from .. import _kernel
from ..errors import RecordError
from ..execution import debugging
from ..execution.attempt import Attempt, AttemptFailed, AttemptResult, Failure
from ..execution.environment import Environment
from ..execution.folder import RunFolder
from ..execution.functions import pack_error, summary
from ..execution.keys import FunctionKeys
from ..execution.listener import Listener
from ..execution.local import LocalRunner
from ..execution.prints import current_log
from ..execution.runner import Runner, failed, mark_failed
from ..execution.warm import Workers
from ..reading import parse
from ..state import remove_folder, state_path
from . import files, hosts, values
from .code import Code
from .messages import CHUNK, AttemptId, PackedJob, Progress, Setup, this_process

# Seconds after which the coordinator gets what an attempt has printed, and after which it gets a reply in any case.
_LOG_DELAY = 0.2
_LONGEST_SILENCE = 10.0


class Slot:
    """One of the worker's own threads, which does what it is given until Dask cancels its task."""

    def __init__(self) -> None:
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._on_end: Callable[[], None] | None = None
        self._has_ended = False
        self._lock = threading.Lock()

    def serve(self) -> None:
        while (work := self._work.get()) is not None:
            work()

    def give(self, work: Callable[[], None], on_end: Callable[[], None]) -> None:
        with self._lock:
            if self._has_ended:
                raise AttemptFailed("Dask took away its thread", Failure.CLUSTER)
            self._on_end = on_end
            self._work.put(work)

    def end(self) -> None:
        with self._lock:
            self._has_ended = True
            self._work.put(None)
        if self._on_end is not None:
            self._on_end()


class _CapturingListener(Listener):
    captures_prints = True


class _Prints:
    """Sends what an attempt prints to its log, and leaves the worker's other prints alone."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if (log := current_log.get()) is None:
            self._stream.write(text)
        else:
            log().write(text.encode(errors="backslashreplace"))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Running:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.has_ended = threading.Event()
        # How much of its log the coordinator has.
        self.sent = 0
        # With a function on this worker that has stopped in the debugger, which need not be its own.
        self.session: debugging.Session | None = None


class Agent:
    """Each public method is a request that the coordinator can make."""

    def __init__(self, setup: Setup, parent: str, store: _kernel.Store, find_slot: Callable[[str], Slot]) -> None:
        self.heard_at = time.monotonic()
        self._store = store
        self._find_slot = find_slot
        self._grace = setup.grace
        self._home = mkdtemp(prefix="run-", dir=parent)
        self._folder = RunFolder(self._home)
        self._code = Code.of(setup.sources, parent)
        # A cluster of threads in the coordinator's own process has its modules already.
        self._shares_modules = setup.coordinator == this_process()
        nodes = parse(setup.graph, format="json", root=self._home).validate().internal.nodes
        environment = self._environment_in(self._code.root)
        self._workers = Workers(FunctionKeys(self._code.root, {}))
        listener = _CapturingListener()
        listener.stops_on_errors = setup.stops_on_errors
        self._local = LocalRunner(nodes, setup.pass_env, environment, self._folder, listener, workers=self._workers)
        own_folders = [state_path(self._home), self._code.folder]
        self._staged = files.WorkerRunner(nodes, self._local, self._home, store, self._environment_in, own_folders)
        self._functions: dict[str, Callable[..., object]] = {}
        self._running: dict[AttemptId, _Running] = {}
        # A request to stop can overtake the one to start.
        self._stopped: set[AttemptId] = set()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        self._lock = threading.Lock()
        for name in ("stdout", "stderr") if nodes.any_has("call") else ():
            if not isinstance(getattr(sys, name), _Prints):
                setattr(sys, name, _Prints(getattr(sys, name)))

    def _environment_in(self, root: str) -> Environment:
        return Environment(root, self._code.module_path(root), self._code.main_file)

    def describe(self, question: hosts.Question) -> hosts.Parts:
        return hosts.answer(question, self._environment_in(self._code.root), self._staged.tree)

    def missing(self, digests: list[str]) -> list[str]:
        return self._store.missing(digests)

    def put(self, id: AttemptId, pieces: list[files.Piece]) -> list[str]:
        return files.store_pieces(self._store, pieces, self._folder.temporary_path(*id, "incoming"))

    def get(self, id: AttemptId, digests: list[str], offset: int) -> list[files.Piece]:
        return files.stored_pieces(self._store, digests, offset, self._folder.temporary_path(*id, "outgoing"))

    def start(self, slot_key: str, packed: PackedJob) -> Progress:
        job = packed.job
        id = (job.node, job.number)
        running = _Running(Attempt(*id))

        def work() -> None:
            running.attempt.result = copy_context().run(self._result_of, packed, running.attempt)
            with self._lock:
                running.has_ended.set()
                self._clear_if_over()

        def on_slot_end() -> None:
            if not running.has_ended.is_set():
                running.attempt.stop(self._grace)

        with self._lock:
            if self._is_closed:
                raise AttemptFailed("its worker is shutting down", Failure.CLUSTER)
            if job.needs_process:
                self._start_watchdog()
            running.attempt.is_stopped = id in self._stopped
            self._find_slot(slot_key).give(work, on_slot_end)
            self._running[id] = running
        return self.follow(id)

    def _result_of(self, packed: PackedJob, attempt: Attempt) -> AttemptResult:
        job = packed.job
        secrets = self._local.secrets
        runner: Runner = self._local if job.files is None else self._staged
        needs_code = not self._shares_modules and bool("call" in job.definition or packed.values)
        try:
            with self._code.mounted(attempt) if needs_code else nullcontext(), debugging.handling_breakpoints():
                self._unpack(packed)
                result = runner.run(job, attempt)
                if result.state == "succeeded" and attempt.is_stopped:
                    # Dask may have stopped it without the coordinator's knowledge.
                    mark_failed(result, AttemptFailed("it was stopped", Failure.STOPPED), Failure.STOPPED, secrets)
                if result.value is not None:
                    result.value = values.send_or_hold(result.value, job, secrets)
                return result
        except (AttemptFailed, OSError, RecordError) as error:
            return failed(error, secrets)
        except BaseException as error:
            return failed(AttemptFailed(summary(error), Failure.CLUSTER), secrets)

    def _unpack(self, packed: PackedJob) -> None:
        job = packed.job
        if packed.values:
            job.values = {
                id: values.fetch(id, value) if isinstance(value, values.SharedFuture) else value
                for id, value in pickle.loads(packed.values).items()
            }
        if packed.function is not None:
            name = job.definition["call"]
            try:
                if name not in self._functions:
                    self._functions[name] = pickle.loads(packed.function)
            except Exception as error:
                raise AttemptFailed(f"its function can't be read on the worker: {summary(error)}") from None
            job.function = self._functions[name]

    def follow(self, id: AttemptId) -> Progress:
        """Waits until the attempt has printed more, or has ended."""
        running = self._running[id]
        path = self._folder.log_path(*id)
        give_up_at = time.monotonic() + _LONGEST_SILENCE
        while _size(path) - running.sent < CHUNK and not running.has_ended.wait(_LOG_DELAY):
            running.session = debugging.stopped_in(self._folder)
            if running.session or _size(path) > running.sent or time.monotonic() > give_up_at:
                break
        has_ended = running.has_ended.is_set() and running.session is None
        printed = b""
        with suppress(FileNotFoundError), open(path, "rb") as log:
            log.seek(running.sent)
            printed = log.read(CHUNK)
        running.sent += len(printed)
        if not has_ended or len(printed) == CHUNK:
            return Progress(printed, has_stopped=running.session is not None)
        with self._lock:
            del self._running[id]
        # The attempt may start again, with more files.
        for left in (path, self._folder.temporary_path(*id, "value")):
            with suppress(FileNotFoundError):
                os.remove(left)
        result = running.attempt.result
        error = None if result.error is None else pack_error(result.error, cloudpickle.dumps)
        result.error = None
        return Progress(printed, result, error)

    def debug(self, id: AttemptId, line: str | None) -> debugging.Said:
        running = self._running[id]
        assert running.session is not None
        text, is_prompt = running.session.exchange(line)
        if not is_prompt:
            running.session.close()
            running.session = None
        return text, is_prompt

    def stop(self, id: AttemptId, grace: float) -> None:
        with self._lock:
            self._stopped.add(id)
        if (running := self._running.get(id)) is not None:
            running.attempt.stop(grace)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for running in self._running.values():
                running.attempt.stop(self._grace)
            self._clear_if_over()

    def _start_watchdog(self) -> None:
        if self._watchdog is None and sys.platform != "win32":
            packages = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
            command = [sys.executable, "-m", f"{__package__}.watchdog", self._folder.run_id, str(os.getsid(0))]
            self._watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=packages, start_new_session=True)

    def _clear_if_over(self) -> None:
        if self._is_closed and all(running.has_ended.is_set() for running in self._running.values()):
            if self._watchdog is not None:
                with self._watchdog as watchdog:
                    watchdog.kill()
            self._workers.close()
            remove_folder(self._home)


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except FileNotFoundError:
        return 0
