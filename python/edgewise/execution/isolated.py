"""Has a function called in a `worker` process."""

from __future__ import annotations

import os
import pickle
import sys
from importlib import import_module

from .attempt import AttemptFailed, Failure
from .environment import Environment
from .functions import summary, unpack_error
from .references import References
from .runner import Job
from .worker import Answer, Request

_PACKAGES = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_START = "import sys; sys.path.append(sys.argv.pop(1)); from edgewise.execution.worker import main; main()"


def command(request_path: str, answer_path: str) -> list[str]:
    # -P keeps the node's folder from shadowing the standard library; -u keeps its prints in order.
    return [sys.executable, "-P", "-u", "-c", _START, _PACKAGES, request_path, answer_path]


def write_request(path: str, job: Job, references: References, environment: Environment) -> None:
    name = job.definition["call"]
    # A cached function's key covers its source, so it is always imported from that.
    pickler = "pickle" if job.is_cached else environment.pickler
    is_by_name = pickler == "pickle" or job.function is None
    if is_by_name and "<" in name:
        raise AttemptFailed(
            "`env` and `cwd` need a worker process, which can't import a lambda or a closure;"
            " define the function at the top of a module"
        )
    arguments = references.data(job.definition.get("with", {}))
    try:
        call = import_module(pickler).dumps((name if is_by_name else job.function, arguments))
    except Exception as error:
        raise AttemptFailed(f"its arguments can't be sent to a worker process: {summary(error)}") from None
    needs_main = is_by_name and b"__main__" in call
    # The name under which the worker knows the main script, and so names its classes.
    sys.modules.setdefault("__mp_main__", sys.modules["__main__"])
    request = Request(
        module_path=_own_module_path(job, references, environment.root) + environment.module_path(),
        main_file=environment.main_file if needs_main else None,
        watched_root=environment.root if job.is_cached else None,
        pickler=pickler,
        call=call,
    )
    with open(path, "wb") as file:
        pickle.dump(request, file)


def _own_module_path(job: Job, references: References, root: str) -> list[str]:
    """The folders of the node's own `PYTHONPATH`."""
    entries = references.text(job.definition.get("env", {}).get("PYTHONPATH", "")).split(os.pathsep)
    start = os.path.join(root, job.definition.get("cwd", ""))
    folders = [os.path.normpath(os.path.join(start, entry)) for entry in entries if entry]
    if job.is_cached:
        # No key would cover what it imported from outside the root.
        return [folder for folder in folders if os.path.commonpath([folder, root]) == root]
    return folders


def read_answer(path: str) -> tuple[object, list[str]]:
    """The function's value, and what it imported."""
    try:
        with open(path, "rb") as file:
            answer: Answer = pickle.load(file)
    except FileNotFoundError:
        raise AttemptFailed("its process exited before the function returned", Failure.EXIT_STATUS) from None
    except Exception as error:
        message = f"its value can't be read back from its process: {summary(error)}"
        raise AttemptFailed(message, Failure.COLLECTION) from None
    os.remove(path)
    if answer.reason is None:
        return answer.value, answer.imported
    if answer.error is None:
        raise AttemptFailed(answer.reason, Failure.COLLECTION)
    raised = unpack_error(answer.error, answer.reason, "In the worker process")
    raise AttemptFailed(answer.reason, Failure.EXCEPTION, raised)
