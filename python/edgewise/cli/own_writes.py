"""Keeps a node that writes a file without declaring it from starting one run after another.

The system's events don't say who wrote. A file that changes between runs is the user's. One that keeps changing during
them is taken for a node's.
"""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable

from .. import _kernel

# How many runs in a row a file may start by changing during the one before. A person, too, saves during a long test.
_MOST_RUNS = 25
_MOST_RUNS_IF_NEVER_EDITED = 2
_LARGEST_COMPARED = 1 << 20
# Nanoseconds by which an event may follow the end of the run that caused it.
_LATE = 100_000_000


class OwnWrites:
    def __init__(self, root: str, tell: Callable[[str], None]) -> None:
        self._root = root
        self._tell = tell
        self._ended_at: int | None = 0
        self._own: set[str] = set()
        self._edited_between_runs: set[str] = set()
        self._strikes: Counter[str] = Counter()
        self._struck: set[str] = set()
        self._digests: dict[str, str | None] = {}

    def begin_run(self) -> None:
        self._ended_at = None
        self._strikes = Counter({path: self._strikes[path] + 1 for path in self._struck})
        self._struck = set()

    def end_run(self) -> None:
        self._ended_at = time.time_ns()

    def is_own(self, path: str, *, is_new: bool, is_read: bool, has_services: bool) -> bool:
        """`is_read` says that a node is known to read the file, and is not only one that may read any."""
        changed_at, digest = self._look(path)
        is_same = digest is not None and self._digests.get(path) == digest
        self._digests[path] = digest
        if self._ended_at is not None and changed_at > self._ended_at:
            if has_services and path in self._own and not is_read:
                return True
            self._own.discard(path)
            self._edited_between_runs.add(path)
            self._strikes.clear()
            return False
        if is_same or path in self._own:
            return True
        is_likely_own = not is_read and path not in self._edited_between_runs
        if is_likely_own and is_new:
            self._own.add(path)
        elif self._strikes[path] >= (_MOST_RUNS_IF_NEVER_EDITED if is_likely_own else _MOST_RUNS):
            self._own.add(path)
            self._tell(
                f"{_kernel.quote(path)} changes during every run, so that starts no more;"
                " if a node writes it, add it to that node's `outputs`"
            )
        else:
            self._struck.add(path)
        return path in self._own

    def _look(self, path: str) -> tuple[int, str | None]:
        """When it changed, and the digest of a small file."""
        place = os.path.join(self._root, path)
        try:
            stat = os.stat(place)
            is_small = os.path.isfile(place) and stat.st_size <= _LARGEST_COMPARED
            return stat.st_ctime_ns, _kernel.digest_file(place) if is_small else None
        except OSError:
            return time.time_ns() - _LATE, None
