"""Lets one run at a time have a root.

The system ends the lock with its process, so none is ever stale. The file names the run that holds it, and is empty
otherwise. If it names one when the lock is free, that run was killed, and its commands may still be at work.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from .. import _kernel
from ..errors import UsageError
from ..state import remove_folder, state_path

# Each command gets the ids of the runs around it, in this variable.
MARK = "EDGEWISE_RUNS"


class RootLock:
    def __init__(self, root: str, tell: Callable[[str], None]) -> None:
        """Returns once the root is free."""
        self._root, self._path = root, state_path(root, "lock")
        _kernel.check_format(state_path(root), True)
        self._lock = _kernel.FileLock(self._path, True)
        has_told = False
        while not self._lock.take(False):
            if not has_told and (holder := self._holder()):
                if _is_around(*holder):
                    raise UsageError(
                        f"this run was started by a node of the run {holder[0]}, in the same root, and would wait for"
                        " it for ever; select both in one run, or give the inner graph a folder of its own"
                    )
                tell(f"waiting for the run {holder[0]} (process {holder[1]}), which has this root")
                has_told = True
            time.sleep(0.02)
        if killed := self._holder():
            if count := end_orphans(killed[0], killed[2]):
                tell(f"ended {count} process{'es' * (count > 1)} that the killed run {killed[0]} had left")
            remove_folder(state_path(root, "tmp", killed[0]))

    def _holder(self) -> tuple[str, int, int, bool] | None:
        """Its id, process and session, and whether functions run in that process."""
        with suppress(OSError, ValueError), open(self._path) as file:
            run, process, session, calls = file.read().split()
            if run.replace("-", "").isalnum():
                return run, int(process), int(session), calls == "True"
        return None

    def claim(self, run_id: str, has_functions: bool) -> None:
        session = os.getsid(0) if hasattr(os, "getsid") else 0
        # On a full disk, the node that would make room must still run.
        with suppress(OSError), open(self._path, "r+") as file:
            file.write(f"{run_id} {os.getpid()} {session} {has_functions}\n")
            file.truncate()

    def release(self) -> None:
        with suppress(OSError):
            os.truncate(self._path, 0)
        self._lock.release()


def mark(run_id: str) -> tuple[str, str]:
    return MARK, f"{os.environ.get(MARK, '')} {run_id}".strip()


def _is_around(run: str, process: int, _session: int, has_functions: bool) -> bool:
    if run in os.environ.get(MARK, "").split():
        return True
    if process == os.getpid():
        return threading.current_thread().name == "edgewise-worker"
    # What a function starts from a thread gets no mark.
    parents = {id: parent for id, parent, _ in _processes()} if has_functions else {}
    ancestor = os.getpid()
    while ancestor in parents and ancestor != process:
        ancestor = parents.pop(ancestor)
    return ancestor == process


def _processes() -> Iterator[tuple[int, int, bytes]]:
    """The id, parent and variables of each process that this user may look at."""
    if os.path.exists("/proc/self/stat"):
        for name in filter(str.isdecimal, os.listdir("/proc")):
            with (
                suppress(OSError, IndexError),
                open(f"/proc/{name}/stat", "rb") as stat,
                open(f"/proc/{name}/environ", "rb") as env,
            ):
                yield int(name), int(stat.read().rpartition(b") ")[2].split()[1]), env.read()
    elif sys.platform != "win32":
        import subprocess

        listed = subprocess.run(["ps", "-AEww", "-o", "pid=,ppid=,command="], capture_output=True).stdout
        for words in (line.split(None, 2) for line in listed.splitlines()):
            if len(words) == 3 and words[0].isdigit() and words[1].isdigit():
                yield int(words[0]), int(words[1]), words[2]


def end_orphans(run: str, session: int) -> int:
    """Kills the process groups of a killed run's commands. A daemon, which has a session of its own, stays."""
    import re

    marked = re.compile(rf"\b{MARK}=[-\w ]*{run}".encode())
    ended, quiet_looks, give_up = set(), 0, time.monotonic() + 10
    # A process that is just starting shows no variables yet, hence the second look.
    while quiet_looks < 2 and time.monotonic() < give_up:
        quiet_looks += 1
        for process, _, variables in _processes():
            with suppress(OSError):
                if marked.search(variables) and os.getsid(process) == session and os.getpgid(process) != os.getpgrp():
                    os.killpg(os.getpgid(process), signal.SIGKILL)
                    ended.add(process)
                    quiet_looks = 0
        time.sleep(0.005)
    return len(ended)
