"""A process that calls one function. It reads its request from one file, and writes its answer to another."""

import os
import pickle
import sys
import traceback
from importlib.machinery import SourceFileLoader
from typing import Any

from . import functions
from .attempt import Attempt
from .functions import call, find_function, summary, without_own_frames


def _is_installed(path: str, name: str) -> bool:
    """Whether a module lies among distributions, as under `pip install --target`. Their versions are in the key."""
    homes = (folder for folder in sys.path if path.startswith(os.path.join(folder, name.partition(".")[0])))
    return any(entry.endswith(".dist-info") for folder in homes for entry in os.listdir(folder))


def _watch_imports(root: str, imported: list[str]) -> None:
    """Notes the project's modules by path, and other loose ones by name, and compiles them anew.

    Python trusts bytecode if its source has the same size and the same second of change. The key covers the source, so
    stale bytecode would store the old code's result under the new code's key.
    """
    get_code, library, start = SourceFileLoader.get_code, os.path.dirname(os.__file__), os.path.join(root, "")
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


def _call(request: Any, imported: list[str]) -> object:
    path, main_file, name, cached_in = pickle.load(request)
    sys.path[:] = path
    if cached_in is not None:
        _watch_imports(cached_in, imported)
    if main_file is not None:
        from multiprocessing.spawn import import_main_path

        functions.is_importing_main = True
        import_main_path(main_file)
        functions.is_importing_main = False
    # The arguments may hold objects of the user's classes, so they are read once those can be found.
    return call(find_function(name), pickle.load(request), Attempt(0, 0))


def _failure(error: BaseException) -> tuple[None, str, str, bytes | None]:
    text = "".join(traceback.format_exception(without_own_frames(error)))
    sys.stderr.write(text)
    try:
        return None, summary(error), text, pickle.dumps(error)
    except Exception:
        return None, summary(error), text, None


def main() -> None:
    """The answer is a value; and for a failure its reason, its traceback and, if it can travel, the exception."""
    request_path, answer_path = sys.argv[1:]
    imported: list[str] = []
    try:
        with open(request_path, "rb") as request:
            value = _call(request, imported)
        try:
            answer = pickle.dumps((value, None, None, None))
        except Exception as error:
            answer = pickle.dumps((None, f"its value can't leave its process: {summary(error)}", None, None))
    except BaseException as error:
        answer = pickle.dumps(_failure(error))
    with open(answer_path + ".part", "wb") as file:
        file.write(answer + pickle.dumps(imported))
    os.replace(answer_path + ".part", answer_path)
