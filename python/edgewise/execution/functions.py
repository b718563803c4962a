"""Finds a node's function, and calls it, plain or `async`."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module, invalidate_caches
from typing import TYPE_CHECKING, Any

from .attempt import Attempt, AttemptFailed, Failure
from .debugging import current_folder

if TYPE_CHECKING:
    from .folder import RunFolder

# An exception, pickled if it can be, and its traceback as text.
PackedError = tuple[bytes, str]

# Set while a worker process imports the main script: a run in that script would repeat without end.
is_importing_main = False
# The modules that were imported from the root of an earlier run.
_imported: dict[str, str] = {}
_imported_lock = threading.Lock()


def find_function(name: str) -> Callable[..., object]:
    """Imports `module:function`."""
    module, _, path = name.partition(":")
    found: Any = import_module(module)
    for part in path.split("."):
        found = getattr(found, part)
    return found  # type: ignore[no-any-return]


@contextmanager
def importing_from(root: str) -> Iterator[None]:
    """Lets `call` name the modules in the root. A module of the same name from another graph's root makes way."""
    with _imported_lock:
        for name in [name for name, home in _imported.items() if home != root]:
            del _imported[name]
            sys.modules.pop(name, None)
        before = set(sys.modules)
        sys.path.insert(0, root)
        invalidate_caches()
    try:
        yield
    finally:
        with _imported_lock:
            with suppress(ValueError):
                sys.path.remove(root)
            for name in sys.modules.keys() - before:
                file = getattr(sys.modules.get(name), "__file__", None) or ""
                top = os.path.join(root, name.partition(".")[0])
                if file.startswith((top + ".", top + os.sep)):
                    _imported[name] = root


def forget_modules(files: list[str]) -> None:
    """Has these modules imported anew. Their bytecode goes too, since that misses an edit within the same second."""
    from importlib.util import cache_from_source

    for file in files:
        with suppress(OSError):
            os.remove(cache_from_source(file))
    known = set(files)
    for name, module in list(sys.modules.items()):
        if getattr(module, "__file__", None) in known and name.partition(".")[0] not in ("__main__", "edgewise"):
            del sys.modules[name]


def awaited(value: object, attempt: Attempt) -> object:
    """Runs a coroutine in an event loop of its own, and cancels it if the attempt is stopped. Other values pass."""
    if not isinstance(value, Awaitable):
        return value
    import asyncio

    async def await_value() -> object:
        loop = asyncio.get_running_loop()
        task = asyncio.ensure_future(value)

        def cancel(_: float) -> None:
            # The loop is closed if the task has just ended.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)

        attempt.stop_with(cancel)
        return await task

    return asyncio.run(await_value())


def call_here(call: Callable[[], object], attempt: Attempt, folder: RunFolder) -> object:
    """Calls a function in this thread, which nothing can stop. Raises `AttemptFailed`."""
    attempt.is_unstoppable = True
    if attempt.is_stopped:
        raise AttemptFailed("it was stopped", Failure.STOPPED)
    if current_folder.get() is not folder:
        current_folder.set(folder)
    try:
        value = call()
        return None if value is None else awaited(value, attempt)
    except BaseException as raised:
        error = without_own_frames(raised)
        raise AttemptFailed(summary(error), Failure.EXCEPTION, error) from None


def without_own_frames(error: BaseException) -> BaseException:
    """Drops the frames that lead up to the user's code."""
    trace = error.__traceback__
    machinery = ("edgewise.", "asyncio.", "importlib")
    while trace is not None and trace.tb_frame.f_globals.get("__name__", "").startswith(machinery):
        trace = trace.tb_next
    return error.with_traceback(trace)


def summary(error: BaseException) -> str:
    """An exception in one line."""
    try:
        message = str(error).strip().partition("\n")[0]
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def traceback_of(error: BaseException) -> str:
    import traceback

    return "".join(traceback.format_exception(error))


def pack_error(error: BaseException, dumps: Callable[[object], bytes]) -> PackedError:
    """Readies an exception for another process."""
    trace = traceback_of(error) if error.__traceback__ else ""
    try:
        return dumps(error), trace
    except Exception:
        return b"", trace


def _with_source(trace: str) -> str:
    """Adds the lines that another process could not show, since only this one has a notebook's cells."""
    import linecache
    import re

    def add_line(frame: re.Match[str]) -> str:
        line = linecache.getline(frame[1], int(frame[2])).strip() if frame[1] in linecache.cache else ""
        return f"{frame[0]}    {line}\n" if line else frame[0]

    return re.sub(r'(?m)^  File "(.*)", line (\d+), in .*\n(?!    )', add_line, trace)


def unpack_error(packed: PackedError, reason: str | None, place: str) -> BaseException:
    """The exception, with its traceback as a note under the heading `place`."""
    import pickle

    pickled, trace = packed
    error: BaseException = RuntimeError(reason)
    # An exception class may be unable to rebuild its own instances.
    with suppress(Exception):
        error = pickle.loads(pickled)
    if trace:
        error.add_note(f"{place}:\n{_with_source(trace)}")
    return error
