"""One try of one node, as the driver and the thread that carries it out both see it."""

from collections.abc import Callable, Sequence


class AttemptFailed(Exception):
    """The message completes "it failed: ..."."""


class Attempt:
    # What it came to. `text` is a failure's reason or a branch's choice.
    state = "cancelled"
    text: str | None = None
    value: object = None
    error: BaseException | None = None
    log_path: str | None = None
    # The files in the root, and the names of the loose modules outside it, that a cached function's process imported.
    imported: Sequence[str] = ()
    # The user has interrupted the whole run through it.
    interrupts = False
    # The driver sets `is_stopped` and then reads these two; the attempt's thread does it the other way round.
    is_stopped = False
    on_stop: Callable[[float], object] | None = None
    is_unstoppable = False
    # The scheduler has gone on without it.
    is_abandoned = False

    def __init__(self, node: int, number: int) -> None:
        self.node, self.number = node, number

    def stop(self, grace: float) -> None:
        self.is_stopped = True
        if self.on_stop is not None:
            self.on_stop(grace)

    def stop_with(self, on_stop: Callable[[float], object]) -> None:
        """Says how to stop what is about to start. If it is too late for that, stops it at once."""
        self.on_stop = on_stop
        if self.is_stopped:
            on_stop(0)
