"""Takes the project's Python modules to the workers. Installed distributions are the workers' own affair."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from tempfile import TemporaryDirectory
from types import ModuleType

from .. import _kernel
from ..execution.attempt import Attempt
from ..execution.environment import Environment, main_file, module_path
from ..execution.imports import ImportFinder
from .messages import Sources


def gather(root: str, modules: Iterable[str]) -> Sources:
    """The files that the modules import, in the root and outside it."""
    environment = Environment(root, module_path(root), main_file())
    start = os.path.join(root, "")
    paths = {name: source.path for name, source in ImportFinder(environment).sources_of(*modules).items()}
    inside = {file.removeprefix(start): file for file in paths.values() if file.startswith(start)}
    outside = {_path_of(name, file): file for name, file in paths.items() if not file.startswith(start)}
    in_root = [folder for folder in environment.module_path() if folder.startswith(os.path.join(root, ""))]
    folders = [os.path.relpath(folder, root) for folder in in_root]
    mains = [f"root/{path}" for path, file in inside.items() if file == environment.main_file]
    mains += [f"outside/{path}" for path, file in outside.items() if file == environment.main_file]
    return Sources(
        {path: _read(file) for path, file in sorted(inside.items())},
        {path: _read(file) for path, file in sorted(outside.items())},
        [folder for folder in folders if any(path.startswith(f"{folder}/") for path in inside)],
        mains[0] if mains else None,
    )


def _path_of(module: str, file: str) -> str:
    name = os.path.basename(file)
    if module == "__main__":
        return "__main__.py"
    return "/".join([*module.split(".")[: None if name.startswith("__init__.") else -1], name])


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _names(homes: list[str]) -> set[str]:
    """Of the top-level modules in these folders."""
    return {name.partition(".")[0] for home in homes for name in os.listdir(home)} - {"__main__"}


class Code:
    """One version of a project's modules, on a worker. Those from outside the root yield to the worker's own."""

    @classmethod
    def of(cls, sources: Sources, folder: str) -> Code:
        digest = _kernel.digest_bytes(repr(sources).encode())
        with _turns:
            code = _known.get(digest)
            if code is None or not os.path.isdir(code.root):
                code = _known[digest] = cls(sources, folder)
            return code

    def __init__(self, sources: Sources, folder: str) -> None:
        self._folder = TemporaryDirectory(prefix="code-", dir=folder, ignore_cleanup_errors=True)
        self.folder = self._folder.name
        self.root = os.path.join(self.folder, "root")
        self.main_file = sources.main_file and os.path.join(self.folder, sources.main_file)
        self._outside = os.path.join(self.folder, "outside")
        self._sources = sources
        for home, files in ((self.root, sources.inside), (self._outside, sources.outside)):
            os.mkdir(home)
            for path, content in files.items():
                os.makedirs(os.path.dirname(os.path.join(home, path)), exist_ok=True)
                with open(os.path.join(home, path), "wb") as file:
                    file.write(content)
        self._inside_names = _names(self._homes(self.root))
        self._outside_names = _names([self._outside])
        # Whichever modules are not in `sys.modules` now: its own, or the worker's that have the same names.
        self._shelved: dict[str, ModuleType] = {}

    def _homes(self, root: str) -> list[str]:
        return [root, *(os.path.join(root, folder) for folder in self._sources.folders)]

    def module_path(self, root: str) -> list[str]:
        """The module path of a process whose files lie in `root`."""
        mounted = _mounted[0].folder if _mounted else "\0"
        own = [os.path.abspath(folder) for folder in list(sys.path) if not folder.startswith(mounted)]
        return [*self._homes(root), *self._homes(self.root), *own, self._outside]

    def _swap(self, is_leaving: Callable[[str, ModuleType], bool]) -> None:
        leaving = {
            name: sys.modules.pop(name) for name, module in list(sys.modules.items()) if is_leaving(name, module)
        }
        sys.modules.update(self._shelved)
        self._shelved = leaving
        invalidate_caches()

    def _mount(self) -> None:
        self._swap(lambda name, _: name.partition(".")[0] in self._inside_names)
        sys.path[:] = [*self._homes(self.root), *sys.path, self._outside]

    def unmount(self) -> None:
        def is_own(name: str, module: ModuleType) -> bool:
            top = name.partition(".")[0]
            file = getattr(module, "__file__", None) or self.folder
            return top in self._inside_names or (top in self._outside_names and file.startswith(self.folder))

        self._swap(is_own)
        sys.path[:] = [folder for folder in sys.path if not folder.startswith(self.folder)]

    @contextmanager
    def mounted(self, attempt: Attempt) -> Iterator[None]:
        """A process has one module of each name, so runs with different code take turns. The last one stays."""
        with _turns:
            while _users and _mounted != [self]:
                attempt.raise_if_stopped()
                _turns.wait(0.1)
            if _mounted != [self]:
                for other in _mounted:
                    other.unmount()
                self._mount()
                _mounted[:] = [self]
            _users.add(attempt)
        try:
            yield
        finally:
            with _turns:
                _users.discard(attempt)
                _turns.notify_all()


_known: weakref.WeakValueDictionary[str, Code] = weakref.WeakValueDictionary()
_turns = threading.Condition()
_mounted: list[Code] = []
_users: set[Attempt] = set()
