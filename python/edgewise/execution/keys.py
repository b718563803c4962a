"""The part of a function's key that only Python knows: the code, the data and the libraries that it uses.

A function that the graph holds is read `live`. One that it only names is read from source, by `outlines`, and so are
the modules that a function imports when it is called.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from types import ModuleType
from typing import NamedTuple

from .. import _kernel
from ..pickling.digests import names_in
from ..pickling.origins import Namespace, is_library
from .environment import Environment, main_file, module_path
from .imports import ImportFinder, RareNames, Source, rare_names_in
from .live import State, Usage, running_lines, users_of_random
from .loading import is_project_folder
from .outlines import ANY_NAME, Outlines, Part, Program

_PRESENT = _kernel.digest_bytes(b"")


class FunctionKey(NamedTuple):
    parts: list[Part]
    # The modules through which it reaches libraries.
    modules: tuple[str, ...]
    versions: list[tuple[str, str]]
    # By module, the source that the parts were read from. The attempt runs this very text.
    sources: dict[str, Source]
    # The names of the globals that it covers, unless it covers all.
    names: frozenset[str] | None
    # For a live function: the state of the process that it was read in, and what it uses there.
    live: tuple[State, Usage] | None = None
    leading_libraries: tuple[str, ...] = ()
    rare_names: RareNames = ()


class _Reading(NamedTuple):
    """Of some modules, during one scan."""

    program: Program
    sources: dict[str, Source]
    versions: list[tuple[str, str]]
    leading_libraries: tuple[str, ...]


class FunctionKeys:
    """For one run or forecast. `functions` has the live ones by name."""

    def __init__(self, root: str, functions: Mapping[str, Callable[..., object]], *, saves: bool = False) -> None:
        self.root = root
        self.functions = functions
        self._environment = Environment(root, module_path(root), main_file())
        self._folders = list(filter(is_project_folder, self._environment.module_path()))
        self._outlines = Outlines(root, saves=saves)
        self._latest: dict[str, FunctionKey] = {}
        self._last_lines = running_lines()
        self._lock = threading.RLock()
        self._state: State | None = None
        # How many functions are running in this process.
        self._calls = 0
        self._count_lock = threading.Lock()
        # No file changes during one scan of the kernel's, so its nodes share a finder.
        self._finder = lru_cache(8)(lambda _scan: ImportFinder(self._environment))
        # What is loaded stays as it is, whatever becomes of its files.
        self._lasting_finder = ImportFinder(self._environment)
        self._rare_names = lru_cache(8)(self._list_rare_names)
        self._read = lru_cache(256)(self._read_anew)
        self._program = lru_cache(64)(self._program_of)

    @cached_property
    def _users_of_random(self) -> list[Namespace]:
        return users_of_random()

    def state(self) -> State:
        """It is read again after any function has run in this process, since that may have changed a global."""
        with self._count_lock:
            state = self._state or State(self.root, self._last_lines, self._users_of_random)
            self._state = None if self._calls else state
        return state

    @contextmanager
    def calling(self) -> Iterator[None]:
        """For the time that a function runs in this process."""
        with self._count_lock:
            self._calls += 1
            self._state = None
        try:
            yield
        finally:
            with self._count_lock:
                self._calls -= 1

    def describe(self, call: str, scan: int) -> tuple[list[Part], str, list[tuple[str, str]]]:
        """The kernel calls this, and `sources`."""
        with self._lock:
            key = self._live_key(call, scan) if call in self.functions else self._named_key(call, scan)
            key = self._latest[call] = key._replace(rare_names=self._rare_names(scan))
        # The attempt is told these names, and so need not list the folders.
        names = [name for _, found in key.rare_names for name in found]
        parts = key.parts + [("module", name, _PRESENT) for name in sorted(set(names))]
        return parts, " ".join(key.modules), key.versions

    def sources(self, call: str, scan: int) -> list[str]:
        with self._lock:
            finder = self._lasting_finder if call in self.functions else self._finder(scan)
            return finder.files_of(call.partition(":")[0])

    def latest(self, call: str) -> FunctionKey:
        """As the kernel was last told it. A replay has no cache that would ask."""
        if call not in self._latest:
            self.describe(call, -1)
        return self._latest[call]

    def sources_of_loaded(self, modules: tuple[str, ...]) -> dict[str, Source]:
        with self._lock:
            sources = self._lasting_finder.sources_of(*modules)
        for name in set(modules) - sources.keys():
            # It was loaded from a path, where no import would find it.
            with suppress(OSError), open(path := sys.modules[name].__file__ or "", "rb") as file:
                sources[name] = Source(path, file.read())
        return sources

    def _list_rare_names(self, _scan: int) -> RareNames:
        """Less the folders that distributions are installed in. Only those in use should count."""
        found = {folder: rare_names_in(folder) for folder in self._folders}
        return tuple(
            (folder, names)
            for folder, names in found.items()
            if folder == self.root or not any(name.endswith(".dist-info") for name in names)
        )

    def _program_of(self, sources: tuple[tuple[str, Source], ...]) -> Program:
        return Program({module: self._outlines.of(source) for module, source in sources})

    def _read_anew(self, finder: ImportFinder, modules: tuple[str, ...]) -> _Reading:
        sources = finder.sources_of(*modules)
        program = self._program(tuple(sources.items()))
        return _Reading(program, sources, finder.versions_of(*modules), tuple(program.leading_libraries()))

    def _named_key(self, call: str, scan: int) -> FunctionKey:
        module, _, path = call.partition(":")
        finder = self._finder(scan)
        modules = (finder.representative(module),)
        reading = self._read(finder, modules)
        parts, names = reading.program.used_by_function(module, path.split("."))
        return FunctionKey(parts, modules, reading.versions, reading.sources, names, None, reading.leading_libraries)

    def _live_key(self, call: str, scan: int) -> FunctionKey:
        state = self.state()
        known = self._latest.get(call)
        if known is not None and known.live and known.live[0] is state and not known.live[1].reach.uses.unloaded:
            return known
        return self._read_live(call, scan, state)

    def _read_live(self, call: str, scan: int, state: State) -> FunctionKey:
        usage = state.usage_of(self.functions[call])
        while True:
            uses = usage.reach.uses
            tops = {name.partition(".")[0]: name for name in uses.libraries}
            libraries = {top if is_library(top) else name for top, name in tops.items()} - sys.stdlib_module_names
            modules = tuple(sorted(libraries | uses.unloaded))
            reading = self._read(self._finder(scan) if uses.unloaded else self._lasting_finder, modules)
            # A module that is yet to be imported may use any global of one that is loaded.
            loaded = [sys.modules.get(name) for name in reading.sources if not is_library(name)]
            homes = [(vars(it), name) for it in loaded if isinstance(it, ModuleType) for name in names_in(vars(it))]
            used = {(id(each.namespace), each.name) for each in usage.reach.globals}
            if all((id(namespace), name) in used for namespace, name in homes):
                break
            earlier = [(each.namespace, each.name) for each in usage.reach.globals]
            usage = state.usage_of(self.functions[call], earlier + homes)
        parts = usage.parts
        if reading.sources:
            # Only `from module import name` says how much of a module is used.
            names = {name.rpartition(".")[2] for name in uses.unloaded}
            is_narrow = all(module not in uses.whole and module not in libraries for module in reading.sources)
            read_parts, _ = reading.program.used_by(names if is_narrow else [ANY_NAME])
            parts = parts + [(topic, f"{name} (on disk)", digest) for topic, name, digest in read_parts]
        covered = frozenset(each.name for each in usage.reach.globals)
        return FunctionKey(parts, modules, reading.versions, reading.sources, covered, (state, usage))
