"""Finds out when a service is ready."""

from __future__ import annotations

import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from .. import _kernel
from .attempt import AttemptFailed

_LOOPBACK = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))
_ESCAPE_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CHUNK = 1 << 20
_CHECK_LOG_BYTES = 4096
# Seconds. Each pause between two looks is half as long again as the last, up to the longest for that kind of look.
_FIRST_PAUSE = 0.001
_LONGEST_PAUSE = 0.02
_LONGEST_PAUSE_FOR_COMMAND = 0.25


class Readiness:
    """Calls `on_ready` once the service's process runs and each check has passed. It waits in a thread of its own."""

    def __init__(self, on_ready: Callable[[], None], log_path: str) -> None:
        self._on_ready = on_ready
        self._log_path = log_path
        self._checks: list[tuple[Callable[[], bool], float]] = []
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        # The latest run of the checking command, and what the last one that failed printed.
        self._command: _kernel.Command | None = None
        self._complaint = b""

    def await_port(self, port: int) -> None:
        """Another program on the port would pass for the service."""
        if _is_listening(port):
            raise AttemptFailed(f"another program already listens on its port {port}")
        self._checks.append((lambda: _is_listening(port), _LONGEST_PAUSE))

    def await_line(self, pattern: str) -> None:
        self._checks.append((_LogSearch(self._log_path, pattern).is_found, _LONGEST_PAUSE))

    def await_command(self, make: Callable[[], _kernel.Command], log_path: str, secrets: _kernel.Secrets) -> None:
        def succeeds() -> bool:
            command = self._command = make()
            if self._stopped.is_set():
                return False
            log = _kernel.Log(log_path, secrets)
            try:
                status = command.run(log)
            finally:
                has_output = log.close()
            output = _take_end(log_path) if has_output else b""
            if status is not None:
                self._complaint = output if status else b""
            return status == 0

        self._checks.append((succeeds, _LONGEST_PAUSE_FOR_COMMAND))

    def start(self, service: _kernel.Command) -> None:
        self._checks.insert(0, (service.is_running, _LONGEST_PAUSE))
        thread = threading.Thread(target=self._wait, name="edgewise-readiness", daemon=True)
        try:
            thread.start()
        except RuntimeError:
            raise AttemptFailed("the system lets no thread start, to see when it is ready") from None
        self._thread = thread

    def stop(self, log: _kernel.Log) -> None:
        """For when the service has ended. If its check never passed, the service's log gets what that printed last."""
        self._stopped.set()
        if self._command is not None:
            self._command.stop(0)
        if self._thread is not None:
            self._thread.join()
        if self._complaint:
            log.write(b"--- its readiness check last printed:\n" + self._complaint)

    def _wait(self) -> None:
        for passes, longest_pause in self._checks:
            pause = _FIRST_PAUSE
            while not self._try(passes):
                if self._stopped.wait(pause):
                    return
                pause = min(1.5 * pause, longest_pause)
        self._on_ready()

    def _try(self, passes: Callable[[], bool]) -> bool:
        try:
            return passes()
        except (AttemptFailed, OSError) as error:
            self._complaint = f"it can't be run: {error}\n".encode(errors="backslashreplace")
            return False


class _LogSearch:
    """Reads a growing log once. The last line counts although it has no end yet, as with a prompt."""

    def __init__(self, path: str, pattern: str) -> None:
        self._path = path
        self._pattern = _kernel.LinePattern(pattern)
        self._offset = 0

    def is_found(self) -> bool:
        with suppress(FileNotFoundError), open(self._path, "rb") as file:
            file.seek(self._offset)
            data = file.read(_CHUNK)
            whole_lines = data.rfind(b"\n") + 1
            self._offset += whole_lines if whole_lines or len(data) < _CHUNK else _CHUNK
            return bool(data) and self._pattern.is_in(_ESCAPE_CODE.sub("", data.decode(errors="replace")))
        return False


def _is_listening(port: int) -> bool:
    for family, address in _LOOPBACK:
        with suppress(OSError), socket.socket(family) as probe:
            probe.settimeout(1)
            probe.connect((address, port))
            # Linux may give the probe that very port as its own, and then connects it to itself.
            if probe.getsockname()[1] != port:
                return True
    return False


def _take_end(path: str) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _CHECK_LOG_BYTES))
        end = file.read()
    os.remove(path)
    return end
