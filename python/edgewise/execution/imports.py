"""What a module imports, read from its source: nothing is imported to find out."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from typing import NamedTuple

from .. import _kernel
from .environment import Environment
from .probing.sitecustomize import RARE_ENDS

# Extension modules come first, as they do for the interpreter.
_SUFFIXES = sorted(all_suffixes(), key=lambda suffix: suffix.startswith(".py") and suffix != ".pyd")
# A library may use any optional requirement that is installed, but not those of such an extra.
_FOR_ITS_DEVELOPERS = re.compile(r"; *extra *== *.(tests?|testing|dev|docs?|lint|benchmark|maintenance). *$")
PYTHON = ".".join(map(str, sys.version_info[:3])) + "-" + sys.implementation.name
# For each of the project's folders on the module path, its distributions and its compiled modules.
RareNames = tuple[tuple[str, tuple[str, ...]], ...]


class Source(NamedTuple):
    path: str
    content: bytes


class _Place(NamedTuple):
    """Where a module is. One that is installed has no file here, since a version stands for it."""

    file: str | None = None
    # Those that hold its submodules.
    folders: Sequence[str] = ()
    # The distributions that it belongs to, and the folders that those lie in.
    owners: Sequence[str] = ()
    homes: Sequence[str] = ()


class ImportFinder:
    """Finds and reads each module once. So it is good only for as long as no file changes."""

    def __init__(self, environment: Environment) -> None:
        self._root = environment.root
        self._search = environment.module_path()
        self._places = {"__main__": _Place(environment.main_file)}
        self._direct: dict[str, list[str]] = {}
        self._closures: dict[str, frozenset[str]] = {}
        self._contents: dict[str, bytes] = {}
        self._files: dict[str, list[str]] = {}
        self._installed: dict[str, dict[str, str]] = {}

    def sources_of(self, *modules: str) -> dict[str, Source]:
        """By name, sorted, these modules and all that they import, directly or not, less those that are installed."""
        files = {module: self._locate(module).file for module in sorted(self._walk(modules))}
        return {module: Source(file, self._content(file)) for module, file in files.items() if file is not None}

    def files_of(self, module: str) -> list[str]:
        """The paths of those of its sources that lie in the root, sorted."""
        module = self.representative(module)
        if module not in self._files:
            start = os.path.join(self._root, "")
            paths = {source.path for source in self.sources_of(module).values() if source.path.startswith(start)}
            self._files[module] = sorted(path.removeprefix(start).replace(os.sep, "/") for path in paths)
        return self._files[module]

    def versions_of(self, *modules: str) -> list[tuple[str, str]]:
        """The name and the version of Python, and of each distribution that they import, sorted."""
        places = [self._locate(module) for module in sorted(self._walk(modules))]
        owners = [key for place in places for key in place.owners]
        versions = self._versions(owners, [home for place in places for home in place.homes]) if owners else {}
        return sorted({**versions, "edgewise": _kernel.__version__, "python": PYTHON}.items())

    def _content(self, file: str) -> bytes:
        if file not in self._contents:
            with open(file, "rb") as source:
                self._contents[file] = source.read()
        return self._contents[file]

    def representative(self, module: str) -> str:
        """The outermost package that imports this module, or else the module. Both have the same imports."""
        package = module.rpartition(".")[0]
        if not package:
            return module
        package = self.representative(package)
        if package not in self._closures:
            self._closures[package] = self._walk([package])
        return package if module in self._closures[package] else module

    def _walk(self, modules: Iterable[str]) -> frozenset[str]:
        seen: set[str] = set()
        left = list(modules)
        while left:
            module = left.pop()
            if module not in seen:
                seen.add(module)
                left += self._direct_imports(module)
        return frozenset(seen)

    def _direct_imports(self, module: str) -> list[str]:
        if module not in self._direct:
            place = self._locate(module)
            package = module.rpartition(".")[0]
            names = [package] if package else []
            if place.file is not None and place.file.endswith(".py"):
                names += _imported(self._content(place.file), module, bool(place.folders))
            self._direct[module] = names
        return self._direct[module]

    def _locate(self, module: str) -> _Place:
        if module not in self._places:
            package, _, name = module.rpartition(".")
            if package:
                self._places[module] = _look_in(self._locate(package).folders, name) or _Place()
            else:
                self._places[module] = self._locate_top(module)
        return self._places[module]

    def _locate_top(self, name: str) -> _Place:
        if name == "edgewise":
            return _Place()
        place = _look_in(self._search, name)
        if place is None and name not in sys.stdlib_module_names:
            # An editable install may have a finder of its own.
            with suppress(ImportError, ValueError):
                if spec := find_spec(name):
                    file = spec.origin if spec.has_location else None
                    place = _Place(file, list(spec.submodule_search_locations or ()))
        if place is None:
            return _Place()
        homes = [os.path.dirname(path) for path in place.folders or [place.file or ""]]
        if name in sys.stdlib_module_names and homes[0].startswith(os.path.dirname(os.__file__)):
            return _Place()
        owners = {home: self._owners(home, name, is_shared=place.file is None) for home in homes if home != self._root}
        if not any(owners.values()):
            return place
        # A namespace package may have further portions, which no distribution owns.
        portions = [folder for folder in place.folders if not owners.get(os.path.dirname(folder))]
        return _Place(None, portions, [key for keys in owners.values() for key in keys], homes)

    def _distributions(self, folder: str) -> dict[str, str]:
        if folder not in self._installed:
            self._installed[folder] = _installed(folder)
        return self._installed[folder]

    def _owners(self, folder: str, module: str, *, is_shared: bool) -> list[str]:
        """Only a namespace package is shared. Any other is most often named as its distribution is."""
        installed = self._distributions(folder)
        key = _key(module)
        if not is_shared and key in installed and module in _distribution(installed[key]).top_level:
            return [key]
        return [key for key, path in installed.items() if module in _distribution(path).top_level]

    def _versions(self, keys: list[str], homes: list[str]) -> dict[str, str]:
        """Of these distributions, and of all that they require."""
        installed: dict[str, str] = {}
        for folder in (*reversed(self._search), *homes):
            installed.update(self._distributions(folder))
        versions: dict[str, str] = {}
        left = list(keys)
        while left:
            key = left.pop()
            if key in installed and key not in versions:
                distribution = _distribution(installed[key])
                versions[key] = distribution.version
                left += distribution.requires
        return versions


def _look_in(folders: Sequence[str], name: str) -> _Place | None:
    portions = []
    for folder in folders:
        path = os.path.join(folder, name)
        for stem, inner in ((os.path.join(path, "__init__"), [path]), (path, [])):
            for suffix in _SUFFIXES:
                if os.path.isfile(stem + suffix):
                    return _Place(stem + suffix, inner)
        if os.path.isdir(path):
            portions.append(path)
    return _Place(None, portions) if portions else None


def rare_names_in(folder: str) -> tuple[str, ...]:
    try:
        return _list_rare_names(folder, os.stat(folder).st_ctime_ns)
    except OSError:
        return ()


@lru_cache(64)
def _list_rare_names(folder: str, _changed_at: int) -> tuple[str, ...]:
    return tuple(sorted(name for name in os.listdir(folder) if name.lower().endswith(RARE_ENDS)))


def _key(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _key_of_metadata(path: str) -> str:
    return _key(os.path.basename(path).rpartition(".")[0].partition("-")[0])


def _installed(folder: str) -> dict[str, str]:
    """The metadata folder of each distribution. An `egg-info` among sources describes no install."""
    suffixes = (".dist-info", ".egg-info") if folder.endswith("-packages") else (".dist-info",)
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(suffixes))
    except OSError:
        return {}
    return {_key_of_metadata(name): os.path.join(folder, name) for name in names}


def _text(folder: str, *names: str) -> str:
    for name in names:
        with suppress(OSError), open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
            return file.read()
    return ""


class _Distribution:
    """Each fact is read when it is first asked for, since one import may lead to dozens of these."""

    def __init__(self, path: str) -> None:
        self._path = path

    @cached_property
    def _head(self) -> str:
        """A line break leads each field, which makes it far quicker to find than `^` does."""
        return "\n" + _text(self._path, "METADATA", "PKG-INFO").partition("\n\n")[0]

    @cached_property
    def version(self) -> str:
        """One version may be built twice, so this includes the digest of its list of files."""
        version = "".join(re.findall(r"\nVersion: *([!-~]+)", self._head)) or "unknown"
        lines = _text(self._path, "RECORD").splitlines()
        # Scripts and the installer's notes differ from one environment to the next.
        hashed = [line for line in lines if "=" in line and ".dist-info/" not in line and not line.startswith("../")]
        return version + "@" + _kernel.digest_bytes("\n".join(sorted(hashed)).encode())[:12] if hashed else version

    @cached_property
    def requires(self) -> list[str]:
        requirements = re.findall(r"\nRequires-Dist: *([\w.-]+)(.*)", self._head)
        return [_key(name) for name, rest in requirements if not _FOR_ITS_DEVELOPERS.search(rest)]

    @cached_property
    def top_level(self) -> frozenset[str]:
        path = self._path
        listed = _text(path, "RECORD") or _text(path, "top_level.txt") or _key_of_metadata(path).replace("-", "_")
        return frozenset(re.findall(r"\n([^/.\n]+)", "\n" + listed))


def _distribution(path: str) -> _Distribution:
    """A process may outlive a reinstall, so what it has read counts only while the list of files is the same."""
    for stamped in (os.path.join(path, "RECORD"), path):
        with suppress(OSError):
            stat = os.stat(stamped)
            return _read_distribution(path, (stat.st_ino, stat.st_size, stat.st_ctime_ns))
    return _read_distribution(path, ())


@lru_cache(4096)
def _read_distribution(path: str, _stamp: tuple[int, ...]) -> _Distribution:
    return _Distribution(path)


def _imported(source: bytes, module: str, is_package: bool) -> Iterator[str]:
    """Any name that is taken from a module may be a module too. If the source is broken, the attempt will say so."""
    imports, _ = _kernel.python_imports(source, module, is_package)
    for imported, names, _, _ in imports:
        yield imported
        yield from (f"{imported}.{name}" for name in names)
