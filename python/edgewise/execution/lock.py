"""Lets one run at a time have a root.

The system ends the lock with its process, so none is ever stale. The file names the run that holds it, and is empty
otherwise. If it names one when the lock is free, that run was killed, and its commands may still be at work.

A run that has only services left steps aside. It then holds a file of the same kind in the folder `services`.
"""

from __future__ import annotations

import copy
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from .. import _kernel
from ..errors import UsageError
from ..state import remove_folder, state_path


class RootLock:
    def __init__(self, root: str, tell: Callable[[str], None]) -> None:
        """Returns once the root is free."""
        self._root = root
        self._path = state_path(root, "lock")
        _kernel.check_format(state_path(root), True)
        self._lock = _kernel.FileLock(self._path, True)
        self._sharers = {self}
        has_told = False
        while not self._lock.take(False):
            if not has_told and (holder := _holder(self._path)):
                if _is_around(*holder):
                    raise UsageError(
                        f"this run was started by a node of the run {holder[0]}, in the same root, and would wait for"
                        " it for ever; select both in one run, or give the inner graph a folder of its own"
                    )
                tell(f"waiting for the run {holder[0]} (process {holder[1]}), which has this root")
                has_told = True
            time.sleep(0.02)
        self._clean_up_after(self._path, tell)
        with suppress(OSError):
            for entry in list(os.scandir(state_path(root, "services"))):
                if _kernel.FileLock(entry.path, False).take(True):
                    self._clean_up_after(entry.path, tell)
                    os.remove(entry.path)

    def _clean_up_after(self, path: str, tell: Callable[[str], None]) -> None:
        """For a lock file that no run holds."""
        if killed := _holder(path):
            if count := _kernel.end_orphans(killed[0], killed[2]):
                tell(f"ended {count} process{'es' * (count > 1)} that the killed run {killed[0]} had left")
            remove_folder(state_path(self._root, "tmp", killed[0]))

    def shared(self) -> RootLock:
        """Another hold on the root. That is free once all of them are released."""
        other = copy.copy(self)
        self._sharers.add(other)
        return other

    def claim(self, run_id: str, has_functions: bool) -> None:
        _write_holder(self._path, run_id, has_functions)

    def step_aside(self, run_id: str) -> None:
        """Lets other runs have the root. If this one is killed before `release`, the next ends its services."""
        path = state_path(self._root, "services", run_id)
        if path == self._path:
            return
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            own = _kernel.FileLock(path, True)
            own.take(False)
            _write_holder(path, run_id, False)
            self.release()
            self._lock = own
            self._path = path
            self._sharers = {self}

    def release(self) -> None:
        self._sharers.discard(self)
        if self._sharers:
            return
        with suppress(OSError):
            os.truncate(self._path, 0)
        self._lock.release()


def _holder(path: str) -> tuple[str, int, int, bool] | None:
    """The run's id, process and session, and whether functions run in that process."""
    with suppress(OSError, ValueError), open(path) as file:
        run, process, session, calls = file.read().split()
        if run.replace("-", "").isalnum():
            return run, int(process), int(session), calls == "True"
    return None


def _write_holder(path: str, run_id: str, has_functions: bool) -> None:
    session = os.getsid(0) if hasattr(os, "getsid") else 0
    # On a full disk, the node that would make room must still run.
    with suppress(OSError), open(path, "r+") as file:
        file.write(f"{run_id} {os.getpid()} {session} {has_functions}\n")
        file.truncate()


def mark(run_id: str) -> tuple[str, str]:
    """The variable that gives each command the ids of the runs around it."""
    return _kernel.MARKS, f"{os.environ.get(_kernel.MARKS, '')} {run_id}".strip()


def _is_around(run: str, process: int, _session: int, has_functions: bool) -> bool:
    if run in os.environ.get(_kernel.MARKS, "").split():
        return True
    if process == os.getpid():
        return threading.current_thread().name == "edgewise-worker"
    # What a function starts from a thread gets no mark.
    return has_functions and process in _kernel.ancestor_processes()
