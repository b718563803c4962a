"""What the coordinator and a worker tell each other. Both run one version of Edgewise."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..records.receipts import Artifact

# The name of the worker's plugin and of its handler, and the topic under which slots announce themselves.
NAME = "edgewise"
# The handler that turns its connection into a `Wire`.
TAKE_OVER = "edgewise-wire"
# The bytes of files or of a log that one message holds.
CHUNK = 4 << 20

# A node and the number of its attempt.
Ticket = tuple[int, int]
# A blob's digest, an offset, the bytes from there, and whether they are the last.
Piece = tuple[str, int, bytes, bool]


class UnknownRun(Exception):
    """The worker has no `Setup` for this run yet."""


class UnknownSlot(Exception):
    """The slot has ended, and the attempt has not started."""


@dataclass(frozen=True, slots=True)
class Sources:
    """The Python files that the run's functions import, by path, and the folders in the root to import from."""

    inside: dict[str, bytes]
    outside: dict[str, bytes]
    folders: list[str]
    # Among those inside or outside.
    main_file: tuple[bool, str] | None


@dataclass(frozen=True, slots=True)
class Setup:
    document: bytes
    profile: dict[str, Any]
    # The selectors, the exclusions and the extra arguments.
    request: tuple[list[str] | None, list[str], list[str]]
    sources: Sources
    # Dask keeps held values for as long as this client is connected.
    client: str
    process: tuple[str, int]


@dataclass(frozen=True, slots=True)
class Held:
    """A value in the cluster's memory. `is_shown` says that it may be JSON, and holds no secret."""

    key: str
    worker: str
    size: int
    is_shown: bool


@dataclass(slots=True)
class Job:
    ticket: Ticket
    # By node, those that it refers to.
    values: dict[int, object]
    # A function that can't be imported by its name, pickled.
    function: bytes | None
    # For a node with a staging folder.
    files: list[Artifact] | None = None
    # The cache wants the value, if it is JSON.
    wants_json: bool = False


@dataclass(slots=True)
class Outcome:
    state: str
    text: str | None
    value: object = None
    # Pickled, with its traceback as text.
    error: tuple[bytes, str] | None = None
    imported: list[str] = field(default_factory=list)
    # What it wrote, each with its mode.
    files: list[tuple[Artifact, int]] = field(default_factory=list)
