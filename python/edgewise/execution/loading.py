"""How a worker process imports the project's code."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from types import CodeType, ModuleType
from typing import Any

from . import functions
from .imports import RareNames, Source
from .probing.sitecustomize import ProbingFinder, begin

_LIBRARY = os.path.dirname(os.__file__)
_OWN = os.path.dirname(os.path.dirname(__file__))

# The modules that were imported from files although no key covers them: by path in the root, or else by name.
imported: list[str] = []
# By module, the text that the key was made from.
_sources: dict[str, Source] = {}
# The names that the key covers, while the function runs, and those that were asked of a module all the same.
_covered: frozenset[str] | None = None
_strays: list[str] = []


def _is_library(path: str) -> bool:
    return path.startswith((_LIBRARY, _OWN)) or "-packages" in path


def remember_lines(path: str, content: bytes) -> None:
    """A warning quotes its line. If it read the file for that, the result would depend on all of it."""
    try:
        lines = decode_source(content).splitlines(keepends=True)
    except (SyntaxError, ValueError):
        return
    linecache.cache[path] = (len(content), None, lines, path)


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str | None) -> CodeType:
        content = _sources[self.name].content
        remember_lines(self.path, content)
        return self.source_to_code(content, self.path)


class _SourceFinder:
    """Finds the modules that the key was made from, and touches no file for it."""

    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if (source := _sources.get(name)) is None:
            return None
        loader = (_SourceLoader if source.path.endswith(".py") else ExtensionFileLoader)(name, source.path)
        is_package = os.path.basename(source.path).startswith("__init__.")
        folders = [os.path.dirname(source.path)] if is_package else None
        return spec_from_file_location(name, source.path, loader=loader, submodule_search_locations=folders)


class _ProbingFinder(ProbingFinder):
    """The project's files do not shadow the standard library, which the worker itself needs."""

    def find_spec(self, fullname: str, target: object = None) -> ModuleSpec | None:
        return None if fullname in sys.stdlib_module_names else super().find_spec(fullname, target)


def is_project_folder(folder: str) -> bool:
    """For an entry of the module path."""
    return not _is_library(folder) and not folder.endswith((".zip", ".egg", ".whl"))


def search(
    module_path: Sequence[str], sources: Mapping[str, Source], rare_names: RareNames, *, is_cached: bool
) -> None:
    if is_cached:
        begin(dict(rare_names))
    sys.path[:] = module_path
    _sources.update(sources)
    if sys.meta_path[0] is not _SourceFinder:
        sys.meta_path.insert(0, _SourceFinder)
    for folder in module_path:
        is_probing = isinstance(sys.path_importer_cache.get(folder), _ProbingFinder)
        if is_cached and not is_probing and is_project_folder(folder):
            sys.path_importer_cache[folder] = _ProbingFinder(folder)
        elif is_probing and not is_cached:
            del sys.path_importer_cache[folder]


def _is_installed(path: str, name: str) -> bool:
    """Whether a module lies among distributions, as under `pip install --target`. Their versions are in the key."""
    homes = (folder for folder in sys.path if path.startswith(os.path.join(folder, name.partition(".")[0])))
    return any(entry.endswith(".dist-info") for folder in homes for entry in os.listdir(folder))


_get_code = SourceFileLoader.get_code


def watch_imports(root: str) -> None:
    """Notes the project's other modules, and compiles them anew.

    Python trusts bytecode if its source has the same size and the same second of change. So stale bytecode would store
    the old code's result as that of the new.
    """
    start = os.path.join(root, "")

    def from_source(loader: SourceFileLoader, name: str) -> Any:
        if _is_library(loader.path):
            return _get_code(loader, name)
        if (path := os.path.abspath(loader.path)).startswith(start):
            imported.append(path.removeprefix(start))
        elif not _is_installed(path, name):
            imported.append(name)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    SourceFileLoader.get_code = from_source  # type: ignore[assignment,method-assign]


def import_script(path: str) -> None:
    """Runs the main script, less what it keeps for when it is that, and makes its globals this process's own."""
    namespace = vars(sys.modules["__main__"])
    namespace.update(__name__="__mp_main__", __file__=path)
    sys.modules["__mp_main__"] = sys.modules["__main__"]
    functions.is_importing_main = True
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec", dont_inherit=True), namespace)
    functions.is_importing_main = False
    namespace["__name__"] = "__main__"
    for value in list(namespace.values()):
        if callable(value) and getattr(value, "__module__", None) == "__mp_main__":
            value.__module__ = "__main__"


class _WatchedModule(ModuleType):
    """Notices a library that fetches a global by a name from elsewhere, such as a file of settings."""

    def __getattribute__(self, name: str) -> Any:
        value = ModuleType.__getattribute__(self, name)
        is_stray = _covered is not None and name not in _covered and not name.startswith("__")
        if is_stray and not isinstance(value, ModuleType):
            _strays.append(f"{self.__name__}.{name}")
        return value

    def __reduce__(self) -> tuple[object, ...]:
        return import_module, (self.__name__,)


def watch_modules(modules: Iterable[object]) -> None:
    for module in modules:
        if type(module) is ModuleType:
            module.__class__ = _WatchedModule


def watch_names(covered: frozenset[str] | None) -> list[str]:
    """From now on, until it is called with nothing. Returns the globals that were fetched and not covered."""
    global _covered
    _covered = covered
    return _strays


def keyed_modules() -> list[object]:
    return [sys.modules.get(name) for name in _sources]


def read_sources() -> list[str]:
    """Opens each file of the key, so that an observed result depends on all of them. Returns their paths."""
    paths = [source.path for source in _sources.values() if os.path.exists(source.path)]
    for path in paths:
        os.close(os.open(path, os.O_RDONLY))
    return paths
