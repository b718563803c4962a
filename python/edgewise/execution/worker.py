"""A worker process calls one function. Its request comes in a file, which its answer then takes over."""

from __future__ import annotations

import io
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from typing import IO, Any, NamedTuple

from .. import _kernel
from ..pickling import by_value, library_state, shipping
from ..pickling.digests import Snapshot
from ..pickling.origins import project_modules, tell_script_name
from ..pickling.packed import Packed, Unloadable
from ..pickling.packing import pack
from . import debugging, loading
from .attempt import Attempt
from .folder import RunFolder
from .functions import PackedError, awaited, find_function, pack_error, summary, traceback_of, without_own_frames
from .imports import RareNames, Source


class Call(NamedTuple):
    """A function, and all that a process needs to have it."""

    name: str
    # The root that the paths among `sources` lie in.
    root: str
    sources: dict[str, Source]
    # The names of the globals that its key covers, unless that is all.
    covered: frozenset[str] | None = None
    # The function is one of the run's own process. It is inherited by a fork, or else shipped.
    is_live: bool = False
    shipment: shipping.Shipment | None = None
    # What a warm worker should import ahead: the libraries, and the project's modules.
    libraries: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    # Of the libraries. If one changes, its import is outdated.
    versions: tuple[tuple[str, str], ...] = ()
    rare_names: RareNames = ()
    # What stored values call the run's `__main__`.
    script: str | None = None


class Request(NamedTuple):
    call: Call
    root: str
    module_path: list[str]
    main_file: str | None
    command_line: list[str]
    is_cached: bool
    # The content of the packed arguments. They are loaded only once the user's classes can be found.
    arguments: bytes | str
    # Where a large value goes.
    value_path: str
    # For the debugger.
    run_folder: RunFolder
    stops_on_errors: bool


class Answer(NamedTuple):
    # The content of the packed value.
    value: bytes | str | None = None
    imported: tuple[str, ...] = ()
    # Why its key does not say all that it used, if it does not.
    unkeyed: str | None = None
    # Why it failed, if it did.
    reason: str | None = None
    error: PackedError | None = None
    # The digest of an argument's value that could not be loaded.
    unloadable: str | None = None


class Heritage(NamedTuple):
    """What a fork of the run's own process has."""

    functions: Mapping[str, Callable[..., object]]
    snapshot: Snapshot
    libraries: dict[str, Any]


def sources_in(root: str, call: Call) -> dict[str, Source]:
    """The call's sources, as they lie in another root."""
    if root == call.root:
        return call.sources
    start = os.path.join(call.root, "")
    return {
        name: Source(os.path.join(root, path.removeprefix(start)), content)
        for name, (path, content) in call.sources.items()
    }


def _rare_names_in(root: str, call: Call) -> RareNames:
    """A staging folder lacks the rare files until it is listed, so it only takes over that there are none."""
    if root == call.root:
        return call.rare_names
    return ((root, ()),) if (call.root, ()) in call.rare_names else ()


def _find(request: Request, heritage: Heritage | None) -> tuple[Callable[..., object], str | None]:
    """Returns the function, and the name of a class that is not as the key has it."""
    call = request.call
    if call.shipment is not None:
        if heritage is None and request.main_file is not None:
            # By this a process that `multiprocessing` spawns finds the script.
            sys.modules["__main__"].__file__ = request.main_file
        function, libraries, other_class = shipping.receive(call.shipment, request.root)
        library_state.apply(libraries)
        if heritage is None:
            loading.watch_modules(project_modules())
        return function or find_function(call.name), other_class
    if heritage is not None:
        library_state.apply(heritage.libraries)
        return heritage.functions[call.name], None
    if call.name.startswith("__main__:") and request.main_file is not None:
        loading.import_script(request.main_file)
    function = find_function(call.name)
    loading.watch_modules(loading.keyed_modules())
    return function, None


def _answer(request: Request, heritage: Heritage | None) -> Answer:
    call = request.call
    tell_script_name(call.script)
    sys.argv[:] = request.command_line
    debugging.current_folder.set(request.run_folder)
    debugging.has_stopped = False
    sources = sources_in(request.root, call)
    loading.search(request.module_path, sources, _rare_names_in(request.root, call), is_cached=request.is_cached)
    if request.is_cached:
        loading.watch_imports(request.root)
    try:
        function, other_class = _find(request, heritage)
        try:
            arguments = Packed(request.arguments).load()
        except Unloadable as error:
            return Answer(reason=f"its arguments can't be read in its process: {error}", unloadable=error.digest)
        strays = loading.watch_names(call.covered)
        with debugging.handling_breakpoints():
            value = awaited(function(**arguments), Attempt(0, 0))
    except BaseException as raised:
        error_raised = without_own_frames(raised)
        sys.stderr.write(traceback_of(error_raised))
        if request.stops_on_errors:
            debugging.post_mortem(request.run_folder, error_raised)
        return Answer(reason=summary(error_raised), error=pack_error(error_raised, _dumps))
    loading.watch_names(None)
    del arguments
    unkeyed = None
    if debugging.has_stopped:
        unkeyed = "it stopped in the debugger"
    elif other_class is not None:
        unkeyed = f"the class {_kernel.quote(other_class)} is not what importing its module gives"
    elif strays and call.is_live:
        unkeyed = f"a library fetched {_kernel.quote(strays[0])} for it; name that in the function"
    elif strays:
        loading.imported += [os.path.relpath(path, request.root) for path in loading.read_sources()]
    snapshot = heritage.snapshot if heritage is not None and call.shipment is None else Snapshot(request.root)
    try:
        packed = None if value is None else pack(value, lambda: request.value_path, snapshot).content
    except Exception as error:
        return Answer(reason=f"its value can't leave its process: {summary(error)}")
    return Answer(packed, tuple(loading.imported), unkeyed)


def _dumps(value: object) -> bytes:
    file = io.BytesIO()
    by_value.Pickler(file).dump(value)
    return file.getvalue()


def write_message(file: IO[bytes], message: object) -> None:
    file.seek(0)
    file.truncate()
    file.write(pickle.dumps(message))
    file.flush()


def read_message(file: IO[bytes]) -> Any:
    file.seek(0)
    return pickle.loads(file.read())


def serve(request: Request, file: IO[bytes], heritage: Heritage | None = None) -> None:
    process = os.getpid()
    answer = _answer(request, heritage)
    if os.getpid() != process:
        # The function has forked, and its child has come back here too.
        os._exit(0)
    write_message(file, answer)


def main() -> None:
    with open(sys.argv[1], "r+b") as file:
        serve(read_message(file), file)
