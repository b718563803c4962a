"""GNU make's jobserver: a pipe that holds one byte, a token, for each job that may still start.

Every program may run one job without a token. It reads one for each further job, and writes it back afterwards. Each of
a run's attempts is such a job, and a command that is offered the pipe runs its first job as that attempt.
"""

from __future__ import annotations

import os
import re
import select
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

# Cargo sets the first for build scripts, and prefers it.
_VARIABLES = ("CARGO_MAKEFLAGS", "MAKEFLAGS")
_ADDRESS = re.compile(r"--jobserver-(?:auth|fds)=(\S+)")
_OWN_FLAGS = re.compile(r"(?<!\S)(?:--jobserver-\S+|-j\d*)(?!\S)")
# A pipe holds at least this many bytes.
_MOST_TOKENS = 4096


class _Pipe(NamedTuple):
    read: int
    write: int
    # Its name, if it has one.
    path: str | None
    # Its descriptors as `R,W`, if commands inherit them from this process.
    inherited: str | None


def join(tell: Callable[[str], None]) -> Jobserver | None:
    """The jobserver of a make, ninja or cargo around this process."""
    flags = next((os.environ[name] for name in _VARIABLES if name in os.environ), "")
    addresses = _ADDRESS.findall(flags)
    # Negative descriptors say that this program is not meant to join.
    if not addresses or addresses[-1].startswith("-"):
        return None
    address = addresses[-1]
    cleanup = ExitStack()
    try:
        pipe = _open(address.removeprefix("fifo:"), cleanup) if address.startswith("fifo:") else _inherit(address)
    except (OSError, ValueError, OverflowError):
        tell("the jobserver that MAKEFLAGS names is not open to this run; in a Makefile, put `+` before the command")
        return None
    jobs_flags = re.findall(r"(?<!\S)-j\d+", flags)
    return Jobserver(pipe, jobs_flags[-1] if jobs_flags else "-j", None, cleanup)


def create(workers: int) -> Jobserver:
    import tempfile

    cleanup = ExitStack()
    # The root's path may hold a space, which MAKEFLAGS can't carry.
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="edgewise-", ignore_cleanup_errors=True))
    path = os.path.join(folder, "jobserver")
    os.mkfifo(path, 0o600)
    tokens = min(workers - 1, _MOST_TOKENS)
    return Jobserver(_open(path, cleanup), f"-j{tokens + 1}", tokens, cleanup)


def _open(path: str, cleanup: ExitStack) -> _Pipe:
    if not stat.S_ISFIFO(os.stat(path).st_mode):
        raise ValueError(path)
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    cleanup.callback(os.close, descriptor)
    return _Pipe(descriptor, descriptor, path, None)


def _inherit(address: str) -> _Pipe:
    read, write = map(int, address.split(","))
    # If make has closed them, their numbers may belong to this process's own files by now.
    if not all(os.get_inheritable(end) and stat.S_ISFIFO(os.fstat(end).st_mode) for end in (read, write)):
        raise ValueError(address)
    path = f"/proc/{os.getpid()}/fd/{read}"
    return _Pipe(read, write, path if os.path.exists(path) else None, address)


class Jobserver:
    """`total` is how many tokens there are, if the pipe is this run's own."""

    def __init__(self, pipe: _Pipe, jobs_flag: str, total: int | None, cleanup: ExitStack) -> None:
        self._read, self._write, self._path, self._inherited = pipe
        self._jobs_flag = jobs_flag
        self._total = total
        self._cleanup = cleanup
        self._borrowers = 0
        self._held = bytearray()
        self._wanted = 0
        self._is_closed = False
        self._changed = threading.Condition()
        self._wake_read, self._wake_write = os.pipe()
        cleanup.callback(os.close, self._wake_read)
        self._reader: threading.Thread | None = None
        # Is called from another thread whenever `slots` has grown.
        self.on_token: Callable[[], None] = lambda: None
        self._refill()

    @property
    def slots(self) -> int:
        """How many attempts may run now."""
        return 1 + len(self._held)

    def want(self, slots: int) -> None:
        """Gives back the tokens beyond that many slots, or has more read as they come."""
        with self._changed:
            self._wanted = max(slots - 1, 0)
            if len(self._held) > self._wanted:
                os.write(self._write, self._held[self._wanted :])
                del self._held[self._wanted :]
            elif len(self._held) < self._wanted:
                if self._reader is None:
                    self._reader = threading.Thread(target=self._read_tokens, name="edgewise-jobserver", daemon=True)
                    self._reader.start()
                self._changed.notify()

    def variables(self, given: Mapping[str, str], *, is_offered: bool) -> list[tuple[str, str]]:
        """What takes the place of the flags that a command would be `given`."""
        changed = []
        for name in _VARIABLES:
            flags = given.get(name, "")
            if is_offered or _ADDRESS.search(flags):
                options, _, assignments = f" {_OWN_FLAGS.sub('', flags)} ".partition(" -- ")
                if is_offered:
                    # Make before 4.4 takes only descriptors, and ninja only a path. Make reads what follows `--` as
                    # an assignment, and hands it on. All others go by the last address, wherever it stands.
                    options += f" {self._jobs_flag} --jobserver-auth={self._inherited or '8,9'}"
                    if self._path is not None and not re.search(r"[\s$\\]", self._path):
                        assignments += f" --jobserver-auth=fifo:{self._path}"
                rest = f" -- {assignments.strip()}" if assignments.strip() else ""
                changed.append((name, options.strip() + rest))
        return changed

    def wrap(self, arguments: list[str]) -> list[str]:
        """A command that has the pipe's descriptors."""
        if self._inherited is not None or self._path is None:
            return arguments
        return ["/bin/sh", "-c", 'exec 8<>"$1" 9<>"$1" && shift && exec "$@"', "sh", self._path, *arguments]

    @contextmanager
    def lent(self) -> Iterator[None]:
        """A command that is killed takes its tokens with it. They are made anew once no other may hold any."""
        with self._changed:
            self._borrowers += 1
        try:
            yield
        finally:
            with self._changed:
                self._borrowers -= 1
                if self._borrowers == 0:
                    self._refill()

    def close(self) -> None:
        self.want(0)
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        os.close(self._wake_write)
        # A read of an inherited pipe may block. Its thread gives the token back when one comes.
        if self._reader is not None:
            self._reader.join(timeout=None if self._inherited is None else 0.1)
        self._cleanup.close()

    def _refill(self) -> None:
        if self._total is not None:
            with suppress(BlockingIOError):
                os.read(self._read, 2 * _MOST_TOKENS)
            os.write(self._write, b"+" * (self._total - len(self._held)))

    def _read_tokens(self) -> None:
        while self._await_want():
            # Unlike `select`, this takes descriptors of any number.
            watched = select.poll()
            watched.register(self._read, select.POLLIN)
            watched.register(self._wake_read, select.POLLIN)
            watched.poll()
            if not self._await_want():
                return
            try:
                if self._take_token():
                    self.on_token()
            except BlockingIOError:
                # Another program was quicker.
                continue
            except (OSError, EOFError):
                # The jobserver has gone. The run goes on with the slots that it has.
                return

    def _await_want(self) -> bool:
        """Returns false once this is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or len(self._held) < self._wanted)
            return not self._is_closed

    def _take_token(self) -> bool:
        # An inherited pipe may block, so it is read without the lock. This run's own must not be refilled meanwhile.
        token = os.read(self._read, 1) if self._inherited is not None else None
        with self._changed:
            token = os.read(self._read, 1) if token is None else token
            if not token:
                raise EOFError
            if len(self._held) >= self._wanted:
                os.write(self._write, token)
                return False
            self._held += token
            return True
