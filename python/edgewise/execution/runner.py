"""What the life cycle asks of the place where an attempt runs: a `Job` goes in, and an `AttemptResult` comes out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .attempt import Attempt, AttemptFailed, AttemptResult, Failure
from .values import masked

if TYPE_CHECKING:
    from .. import _kernel
    from .staged import File

# A node's keys, as in the canonical form.
Definition = dict[str, Any]

_LONGEST_REASON = 500


class Job:
    """A plain description of one attempt, which can be sent to another machine.

    `definition` has the command or the function's name and arguments, the variables and the folder. The runner fills in
    its references, since only the runner knows the paths, and a value may lie on its machine.
    """

    # A cached node sees only the host variables that it declares, and its function's imports are watched.
    is_cached = False
    # A function without this is called in the runner's thread.
    needs_process = False
    # The function itself, if the graph was built in Python.
    function: Callable[..., object] | None = None
    # The command line's arguments after `--`.
    extra_arguments: Sequence[str] = ()
    # By id, the values that it refers to. One may be `Deferred`.
    values: Mapping[str, object] = {}
    # What its staging folder holds. Without this, it runs in the root.
    files: Sequence[File] | None = None
    # The cache will store its value, so that must come back from another machine.
    stores_value = False

    def __init__(self, node: int, number: int, definition: Definition) -> None:
        self.node = node
        self.number = number
        self.definition = definition


class Runner:
    """The life cycle calls these methods in order, in the attempt's thread.

    Each but `release` may raise `AttemptFailed` or `OSError`, which fails the attempt.
    """

    def reserve(self, job: Job, attempt: Attempt) -> None:
        """Finds a place for the job. This comes before its old outputs are cleared, and before it is keyed."""

    def files_to_stage(self, job: Job) -> Sequence[File] | None:
        return None

    def run(self, job: Job, attempt: Attempt) -> AttemptResult:
        raise NotImplementedError

    def release(self, job: Job) -> None:
        """Gives back what `reserve` took."""


def mark_failed(result: AttemptResult, error: Exception, kind: Failure, secrets: _kernel.Secrets) -> AttemptResult:
    """`kind` is for an error that does not say its own."""
    result.state = "failed"
    result.value = None
    result.failure = kind
    result.text = masked(str(error), secrets)[:_LONGEST_REASON]
    if isinstance(error, AttemptFailed):
        result.failure = error.kind
        result.error = error.error
    return result


def failed(error: Exception, secrets: _kernel.Secrets) -> AttemptResult:
    """The result of an attempt that left nothing else."""
    return mark_failed(AttemptResult("failed"), error, Failure.SETUP, secrets)
