"""A process that calls one function. It reads its request from one file, and writes its answer to another."""

import os
import pickle
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import SourceFileLoader
from typing import Any, NamedTuple

from . import functions
from .attempt import Attempt
from .functions import PackedError, awaited, find_function, pack_error, summary, traceback_of, without_own_frames


class Request(NamedTuple):
    module_path: list[str]
    main_file: str | None
    # For a cached function, whose imports are noted.
    watched_root: str | None
    pickler: str
    # The function or its name, and its arguments. They are unpickled only once the user's classes can be found.
    call: bytes


class Answer(NamedTuple):
    value: object
    imported: list[str]
    # Why it failed, if it did.
    reason: str | None = None
    error: PackedError | None = None


def _is_installed(path: str, name: str) -> bool:
    """Whether a module lies among distributions, as under `pip install --target`. Their versions are in the key."""
    homes = (folder for folder in sys.path if path.startswith(os.path.join(folder, name.partition(".")[0])))
    return any(entry.endswith(".dist-info") for folder in homes for entry in os.listdir(folder))


def _watch_imports(root: str, imported: list[str]) -> None:
    """Notes the project's modules by path, and other loose ones by name, and compiles them anew.

    Python trusts bytecode if its source has the same size and the same second of change. The key covers the source, so
    stale bytecode would store the old code's result under the new code's key.
    """
    get_code = SourceFileLoader.get_code
    library = os.path.dirname(os.__file__)
    start = os.path.join(root, "")
    own = os.path.dirname(os.path.dirname(__file__))

    def from_source(loader: SourceFileLoader, name: str) -> Any:
        if loader.path.startswith((library, own)) or f"-packages{os.sep}" in loader.path:
            return get_code(loader, name)
        if (path := os.path.abspath(loader.path)).startswith(start):
            imported.append(path.removeprefix(start))
        elif not _is_installed(path, name):
            imported.append(name)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    SourceFileLoader.get_code = from_source  # type: ignore[assignment,method-assign]


def _call(request: Request, imported: list[str]) -> object:
    if request.watched_root is not None:
        _watch_imports(request.watched_root, imported)
    if request.main_file is not None:
        from multiprocessing.spawn import import_main_path

        functions.is_importing_main = True
        import_main_path(request.main_file)
        functions.is_importing_main = False
    function, arguments = pickle.loads(request.call)
    if isinstance(function, str):
        function = find_function(function)
    return awaited(function(**arguments), Attempt(0, 0))


def _answer(request: Request, dumps: Callable[[object], bytes]) -> bytes:
    imported: list[str] = []
    try:
        value = _call(request, imported)
    except BaseException as raised:
        error = without_own_frames(raised)
        sys.stderr.write(traceback_of(error))
        return dumps(Answer(None, imported, summary(error), pack_error(error, dumps)))
    try:
        return dumps(Answer(value, imported))
    except Exception as error:
        return dumps(Answer(None, imported, f"its value can't leave its process: {summary(error)}"))


def main() -> None:
    request_path, answer_path = sys.argv[1:]
    with open(request_path, "rb") as file:
        request: Request = pickle.load(file)
    sys.path[:] = request.module_path
    answer = _answer(request, import_module(request.pickler).dumps)
    with open(answer_path + ".part", "wb") as part:
        part.write(answer)
    os.replace(answer_path + ".part", answer_path)
