"""One try of one node, and its result. Worker processes import this, so it imports nothing slow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._kernel import Trace
    from .staged import File


class Failure(Enum):
    """Why an attempt did not succeed."""

    # Something that it needs is wrong or absent: a secret, a value, its folder or its program.
    SETUP = auto()
    # A file that belongs in its staging folder is not to be had.
    STAGING = auto()
    EXIT_STATUS = auto()
    EXCEPTION = auto()
    # It ran, but its value, its outputs or its log can't be taken.
    COLLECTION = auto()
    STOPPED = auto()
    # It had the terminal, so it alone got the Ctrl-C that was meant for the whole run.
    INTERRUPTED = auto()
    # The cluster lost its worker, or has none.
    CLUSTER = auto()


class AttemptFailed(Exception):
    """The message completes "it failed: ...". `error` is what the node's function raised."""

    def __init__(self, message: str, kind: Failure = Failure.SETUP, error: BaseException | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.error = error


class AttemptResult:
    """What a runner hands back. `state` is `succeeded`, `failed` or `cancelled`."""

    # Every use of a file by its processes, if it was observed.
    trace: Trace | None = None
    # In place of a trace, the reads that a Dask worker has made of it.
    staged_reads: bytes | None = None
    # A cached function's imports, as paths in the root or names of loose modules outside it.
    imported: Sequence[str] = ()
    # Why its function's key does not say all that it used, if it does not.
    unkeyed: str | None = None
    # The digest of a stored value that it needed, and that could not be loaded.
    unloadable: str | None = None
    # What it wrote, if it ran in a staging folder.
    outputs: Sequence[File] = ()
    reports: Sequence[File] = ()

    def __init__(self, state: str) -> None:
        self.state = state
        self.value: object = None
        self.failure: Failure | None = None
        # A failure's reason or a branch's choice, with secrets masked.
        self.text: str | None = None
        self.error: BaseException | None = None
        self.log_path: str | None = None


class Attempt:
    """The handle that the driver and the attempt's own thread share."""

    # The life cycle sets it when the attempt ends.
    result: AttemptResult
    # It runs the node's teardown. `number` is that of the node's last attempt, whose log it adds to.
    is_teardown = False
    # The driver sets it for a service. Any thread may call it.
    on_ready: Callable[[], None] | None = None

    def __init__(self, node: int, number: int) -> None:
        self.node = node
        self.number = number
        # The driver sets `is_stopped` and then reads the next two; the attempt's thread does it the other way round.
        self.is_stopped = False
        self.on_stop: Callable[[float], object] | None = None
        self.is_unstoppable = False
        # The scheduler has gone on without it.
        self.is_abandoned = False

    def stop(self, grace: float) -> None:
        self.is_stopped = True
        if self.on_stop is not None:
            self.on_stop(grace)

    def stop_with(self, on_stop: Callable[[float], object]) -> None:
        """Says how to stop what is about to start. If the attempt is stopped already, calls `on_stop` at once."""
        self.on_stop = on_stop
        if self.is_stopped:
            on_stop(0)

    def raise_if_stopped(self) -> None:
        if self.is_stopped:
            raise AttemptFailed("it was stopped", Failure.STOPPED)
