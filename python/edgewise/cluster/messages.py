"""What the coordinator and a worker tell each other. Both run one version of Edgewise."""

from __future__ import annotations

import os
from dataclasses import dataclass

from ..execution.attempt import AttemptResult
from ..execution.functions import PackedError
from ..execution.runner import Job

# The topic under which slots announce themselves.
TOPIC = "edgewise"
# How the key of a slot's task starts.
SLOT_PREFIX = "edgewise-slot-"
# The bytes of files or of a log that one message holds.
CHUNK = 4 << 20

# A node and the number of its attempt.
AttemptId = tuple[int, int]

_TOKEN = os.urandom(16).hex()


def this_process() -> tuple[str, int]:
    return _TOKEN, os.getpid()


class UnknownRun(Exception):
    """The worker has no `Setup` for this run, and has done nothing."""


@dataclass(frozen=True, slots=True)
class Sources:
    """The Python files that the run's functions import, by path, and the folders in the root to import from."""

    inside: dict[str, bytes]
    outside: dict[str, bytes]
    folders: list[str]
    # Its path starts with `root` or `outside`.
    main_file: str | None


@dataclass(frozen=True, slots=True)
class Setup:
    graph: bytes
    pass_env: list[str]
    grace: float
    sources: Sources
    coordinator: tuple[str, int]
    stops_on_errors: bool = False


@dataclass(frozen=True, slots=True)
class PackedJob:
    """The function and the values are unpickled only once the project's modules can be imported."""

    job: Job
    function: bytes | None
    values: bytes


@dataclass(frozen=True, slots=True)
class Progress:
    """More of an attempt's log, and with the last of that, its result."""

    printed: bytes = b""
    result: AttemptResult | None = None
    error: PackedError | None = None
    # A function on its worker waits in the debugger.
    has_stopped: bool = False
