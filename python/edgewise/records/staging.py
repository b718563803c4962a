"""Builds a folder that holds only what one node was given."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from .. import _kernel
from ..errors import RecordError
from .receipts import Artifact


def providers(nodes: _kernel.Nodes, node: int) -> list[int]:
    """The correctness parents, with those of each barrier in its place. Their outputs are part of the node's key."""
    found, seen, left = [], set(), nodes.correctness_parents(node)
    while left:
        parent = left.pop()
        if parent not in seen:
            seen.add(parent)
            if nodes.definition(parent).keys() & {"run", "call"}:
                found.append(parent)
            else:
                left += nodes.correctness_parents(parent)
    return sorted(found)


def _make_parents(folder: str, path: str) -> str:
    """Returns the file's place. No link lies on the way to it, so nothing can land outside the folder."""
    parts = path.split("/")
    if {"", ".", ".."} & set(parts):
        raise RecordError(f"the path {_kernel.quote(path)} leaves the staging folder")
    for part in parts[:-1]:
        folder = os.path.join(folder, part)
        if not os.path.lexists(folder):
            os.mkdir(folder)
        elif os.path.islink(folder) or not os.path.isdir(folder):
            raise RecordError(f"the path {_kernel.quote(path)} leads through a link or a file")
    return os.path.join(folder, parts[-1])


def stage(folder: str, files: Iterable[Artifact], fetch: Callable[[Artifact, str], None]) -> None:
    """Fills an empty folder. `fetch` writes an artifact's content into a new file.

    Of two artifacts with one path the later counts, and a link gives way to files that were read through it.
    """
    by_path = {file.path: file for file in files}
    folders = {path[:at] for path, file in by_path.items() for at in range(len(path)) if path[at] == "/"}
    for path, file in sorted(by_path.items()):
        place = _make_parents(folder, path)
        if file.kind == "folder" or (file.kind == "link" and path in folders):
            os.mkdir(place)
        elif file.has_content:
            fetch(file, place)
            if file.kind == "executable":
                os.chmod(place, os.stat(place).st_mode | 0o111)
            elif file.kind == "link":
                with open(place, "rb") as content:
                    target = content.read(4096).partition(b"\0")[0]
                os.remove(place)
                os.symlink(os.fsdecode(target), place)


def make_output_folders(folder: str, patterns: Iterable[str]) -> None:
    """Makes the folders that a node's outputs lie in, as a run finds or makes them."""
    for pattern in patterns:
        literal = min((pattern.partition(mark)[0] for mark in "*?[{\\"), key=len)
        parent = os.path.normpath(
            literal.rpartition("/")[0] if literal != pattern else os.path.dirname(os.path.normpath(pattern))
        )
        if parent != os.curdir:
            _make_parents(folder, f"{parent.replace(os.sep, '/')}/file")
