"""Has a function called in a `worker` process."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from .attempt import Attempt, AttemptFailed
from .functions import summary

if TYPE_CHECKING:
    from .attempts import Site

_PACKAGES = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_START = "import sys; sys.path.append(sys.argv.pop(1)); from edgewise.execution.worker import main; main()"


def write_request(path: str, name: str, arguments: Mapping[str, object], site: Site, is_cached: bool) -> list[str]:
    """Returns the command that carries the request out, less the path for its answer."""
    try:
        pickled = pickle.dumps(arguments)
    except Exception as error:
        raise AttemptFailed(f"its arguments can't be sent to a worker process: {summary(error)}") from None
    main = sys.modules["__main__"]
    needs_main = name.startswith("__main__:") or b"__main__" in pickled
    # The name under which the worker knows the main script, and so names its classes.
    sys.modules.setdefault("__mp_main__", main)
    with open(path, "wb") as file:
        pickle.dump(
            (site.search(), site.main_file if needs_main else None, name, site.root if is_cached else None), file
        )
        file.write(pickled)
    # -P keeps the node's folder from shadowing the standard library; -u keeps its prints in order.
    return [sys.executable, "-P", "-u", "-c", _START, _PACKAGES, path]


def read_answer(path: str, attempt: Attempt) -> object:
    """The function's value."""
    try:
        with open(path, "rb") as file:
            value, reason, trace, raised = pickle.load(file)
            attempt.imported = pickle.load(file)
    except FileNotFoundError:
        raise AttemptFailed("its process exited before the function returned") from None
    except Exception as error:
        raise AttemptFailed(f"its value can't be read back from its process: {summary(error)}") from None
    os.remove(path)
    if trace is not None:
        attempt.error = RuntimeError(reason)
        # An exception class may be unable to rebuild its own instances.
        with suppress(Exception):
            attempt.error = pickle.loads(raised)
        attempt.error.add_note(f"In the worker process:\n{trace}")
    if reason is not None:
        raise AttemptFailed(reason)
    return value
