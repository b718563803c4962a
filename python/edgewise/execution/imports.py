"""What a module imports, read from its source: nothing is imported to find out."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec

from .. import _kernel

# A module's file, if it has one, and the folders that hold its submodules.
Place = tuple[str | None, list[str]]


def find_imports(
    root: str, search: Sequence[str], main_file: str | None, module: str
) -> tuple[list[str], list[tuple[str, str]], list[tuple[str, str]]]:
    """The files in the root, the other modules that belong to no distribution, and the versions of all the rest."""
    places: dict[str, Place | None] = {"__main__": (main_file, [])}
    files: dict[str, str] = {}
    versions = {"python": ".".join(map(str, sys.version_info[:3])) + "-" + sys.implementation.name}

    def locate(name: str) -> Place | None:
        if name not in places:
            parent, _, last = name.rpartition(".")
            if parent:
                places[name] = _look_in(above[1], last) if (above := locate(parent)) else None
            else:
                places[name] = _locate_top(name, root, search, versions)
        return places[name]

    left, seen = [module], set()
    while left:
        name = left.pop()
        if name in seen:
            continue
        seen.add(name)
        if "." in name:
            left.append(name.rpartition(".")[0])
        file, folders = locate(name) or (None, [])
        if file is not None:
            files[name] = file
        if file is not None and file.endswith(".py"):
            with open(file, "rb") as source:
                left += _imported(source.read(), name if folders else name.rpartition(".")[0])
    start = os.path.join(root, "")
    inside = {file.removeprefix(start).replace(os.sep, "/") for file in files.values() if file.startswith(start)}
    outside = [(name, file) for name, file in files.items() if not file.startswith(start)]
    return sorted(inside), sorted(outside), sorted(versions.items())


def _look_in(folders: Sequence[str], name: str) -> Place | None:
    portions = []
    for folder in folders:
        path = os.path.join(folder, name)
        for stem, inner in ((os.path.join(path, "__init__"), [path]), (path, [])):
            # Extension modules come first, as they do for the interpreter.
            for suffix in sorted(all_suffixes(), key=lambda suffix: suffix.startswith(".py") and suffix != ".pyd"):
                if os.path.isfile(stem + suffix):
                    return stem + suffix, inner
        if os.path.isdir(path):
            portions.append(path)
    return (None, portions) if portions else None


def _locate_top(name: str, root: str, search: Sequence[str], versions: dict[str, str]) -> Place | None:
    """Nothing for a module that a version stands for."""
    if name == "edgewise":
        versions[name] = _kernel.__version__
        return None
    place = _look_in(search, name)
    if place is None and name not in sys.stdlib_module_names:
        # An editable install may have a finder of its own.
        with suppress(ImportError, ValueError):
            if spec := find_spec(name):
                place = spec.origin if spec.has_location else None, list(spec.submodule_search_locations or ())
    if place is None:
        return None
    homes = [os.path.dirname(path) for path in place[1] or [place[0] or ""]]
    if name in sys.stdlib_module_names and homes[0].startswith(os.path.dirname(os.__file__)):
        return None
    owners = {home: _owners(home, _installed(home), name) for home in homes if home != root}
    left = [owner for found in owners.values() for owner in found]
    everything = {key: path for home in (*reversed(search), *homes) for key, path in _installed(home)} if left else {}
    while left:
        key = left.pop()
        if key in everything and key not in versions:
            versions[key], required = _describe(everything[key])
            left += required
    portions = [folder for folder in place[1] if not owners.get(os.path.dirname(folder))]
    return place if not any(owners.values()) else (None, portions) if portions else None


def _key(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _installed(folder: str) -> tuple[tuple[str, str], ...]:
    """The name and the metadata folder of each distribution. An `egg-info` among sources describes no install."""
    suffixes = (".dist-info", ".egg-info") if folder.endswith("-packages") else (".dist-info",)
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(suffixes))
    except OSError:
        return ()
    return tuple((_key(name.rpartition(".")[0].partition("-")[0]), os.path.join(folder, name)) for name in names)


def _text(folder: str, *names: str) -> str:
    for name in names:
        with suppress(OSError), open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
            return file.read()
    return ""


@lru_cache(1024)
def _owners(_folder: str, installed: tuple[tuple[str, str], ...], module: str) -> list[str]:
    listed = re.compile(rf"^{re.escape(module)}(?:[/.]|$)", re.MULTILINE)
    return [
        key for key, path in installed if listed.search(_text(path, "RECORD", "top_level.txt") or key.replace("-", "_"))
    ]


def _describe(path: str) -> tuple[str, list[str]]:
    """A distribution's version, and what it may import. One version may be built twice, so its files count."""
    head = _text(path, "METADATA", "PKG-INFO").partition("\n\n")[0]
    version = "".join(re.findall(r"^Version: *([!-~]+)", head, re.MULTILINE)) or "unknown"
    files = sorted(
        line
        for line in _text(path, "RECORD").splitlines()
        if "=" in line and not line.startswith("../") and ".dist-info/" not in line
    )
    build = "@" + _kernel.digest_bytes("\n".join(files).encode())[:12] if files else ""
    return version + build, [_key(name) for name in re.findall(r"^Requires-Dist: *([\w.-]+)", head, re.MULTILINE)]


@lru_cache(4096)
def _imported(source: bytes, package: str) -> list[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        # The attempt will say so, if it gets that far.
        return []
    return [name for node in ast.walk(tree) for name in _names(node, package) if all(name.split("."))]


def _names(node: ast.AST, package: str) -> Iterator[str]:
    def absolute(level: int, name: str) -> str:
        return ".".join(filter(None, [package.rsplit(".", level - 1)[0], name])) if level else name

    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            base = absolute(level, module or "")
            yield from (base, *(f"{base}.{alias.name}" for alias in names if alias.name != "*"))
        case ast.Call(
            ast.Name("__import__" | "import_module") | ast.Attribute(attr="import_module"),
            [ast.Constant(str(name)), *_],
        ) if name.replace(".", "_").isidentifier():
            yield absolute(len(name) - len(name.lstrip(".")), name.lstrip("."))
