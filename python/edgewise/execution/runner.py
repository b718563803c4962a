"""What the life cycle asks of the place where an attempt runs: a `Job` goes in, and an `AttemptResult` comes out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ..pickling.packed import Unloadable
from ..values import masked
from .attempt import Attempt, AttemptFailed, AttemptResult, Failure

if TYPE_CHECKING:
    from .. import _kernel
    from .staged import File
    from .worker import Call

# A node's keys, as in the canonical form.
Definition = dict[str, Any]

_LONGEST_REASON = 500


class Job:
    """A plain description of one attempt, which can be sent to another machine.

    `definition` has the command or the function's name and arguments, the variables and the folder. The runner fills in
    its references, since only the runner knows the paths, and a value may lie on its machine.
    """

    # The command line's arguments after `--`.
    extra_arguments: Sequence[str] = ()
    # By id, the values that it refers to. One may be `Deferred` or `Packed`.
    values: Mapping[str, object] = {}
    # What its staging folder holds. Without this, it runs in the root.
    files: Sequence[File] | None = None
    # What else it holds, in portable form: the files that it has been seen to use, and placeholders.
    observed_files: Sequence[File] = ()
    # The paths among `files` that its key covers.
    keyed_paths: Sequence[str] = ()
    # The cache will collect its result, so its value must come back from another machine.
    is_collected = False
    # Its function is known to use no file and to change nothing, so it needs no process although it is cached.
    is_expression = False
    # A cached node refers to its value, which so must come back whatever it is.
    is_keyed_by_value = False
    # How a worker process gets its function, if that was settled on another machine.
    call: Call | None = None
    # Why it is called in this very process although it is cached, and so is not stored.
    unkeyed: str | None = None
    # For a service: is given its command before that starts.
    on_serve: Callable[[_kernel.Command], None] | None = None

    def __init__(self, node: int, number: int, definition: Definition) -> None:
        self.node = node
        self.number = number
        self.definition = definition
        # A cached node sees only the host variables that it declares, and its function's imports are watched.
        self.is_cached = False
        # Its processes run under the observer.
        self.is_observed = False
        # A function without this is called in the runner's thread.
        self.needs_process = False
        # The function itself, if the graph was built in Python.
        self.function: Callable[..., object] | None = None


# Has the cache key the job for the machine that will run it, and clear its old outputs. It may raise `OSError`.
Prepare = Callable[[Job], None]


class Runner(Protocol):
    def run(self, job: Job, attempt: Attempt, prepare: Prepare | None = None) -> AttemptResult:
        """Finds a place for the job, calls `prepare`, and does the work, all in the calling thread.

        Raising `AttemptFailed` or `OSError` fails the attempt.
        """


def teardown_of(definition: Definition) -> Definition:
    """A teardown is a command with its node's folder, variables and secrets."""
    return {key: definition[key] for key in ("cwd", "env", "secrets") if key in definition} | {
        "run": definition["teardown"]
    }


def mark_failed(result: AttemptResult, error: Exception, kind: Failure, secrets: _kernel.Secrets) -> AttemptResult:
    """`kind` is for an error that does not say its own."""
    result.state = "failed"
    result.value = None
    result.failure = kind
    result.text = masked(str(error), secrets)[:_LONGEST_REASON]
    if isinstance(error, Unloadable):
        result.unloadable = error.digest
    if isinstance(error, AttemptFailed):
        result.failure = error.kind
        result.error = error.error
    return result


def failed(error: Exception, secrets: _kernel.Secrets) -> AttemptResult:
    """The result of an attempt that left nothing else."""
    return mark_failed(AttemptResult("failed"), error, Failure.SETUP, secrets)
