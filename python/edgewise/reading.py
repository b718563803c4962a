"""Finds and reads graph files."""

from __future__ import annotations

import os

from . import _kernel
from .errors import UsageError
from .graph import Draft, Origin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from .graph import Graph, StrPath

GRAPH_FILES = ("edgewise.yaml", "edgewise.yml", "edgewise.json", "edgewise.toml")


def graph_file_in(folder: str) -> str | None:
    """The one graph file that a folder holds, if any."""
    found = [path for name in GRAPH_FILES if os.path.isfile(path := os.path.normpath(os.path.join(folder, name)))]
    if len(found) > 1:
        raise UsageError(f"there is more than one graph file: {', '.join(found)}; keep one, or name the one to use")
    return found[0] if found else None


def find_graph_file(start: str = os.curdir) -> str:
    """The graph file in `start` or in the nearest folder above it."""
    folder = start
    while (found := graph_file_in(folder)) is None:
        if os.path.samefile(folder, above := os.path.join(folder, os.pardir)):
            raise FileNotFoundError(
                f"there is no edgewise.yaml, .yml, .json or .toml in {os.path.abspath(start)} or above it;"
                " name a graph, or write one with `edgewise init`"
            )
        folder = above
    return found


def read(
    path: StrPath | None = None,
    *,
    params: Mapping[str, object] | None = None,
    format: str | None = None,
    implicit_nodes: bool = False,
) -> Draft:
    """Reads a graph file, whatever is wrong in it. Without a path, looks from the current folder upwards.

    `params` sets parameters; a string is read as on the command line. `format` is `json`, `yaml`, `toml` or `edges`,
    and otherwise follows from the file. With `implicit_nodes`, a name that is needed need not be declared.
    """
    file = os.curdir if path is None else os.fspath(path)
    if os.path.isdir(file):
        file = find_graph_file(file)
    name = os.fsencode(file).decode(errors="replace")
    draft = _kernel.Draft.read_file(file, name, format, dict(params or {}), implicit_nodes)
    # A pipe, such as the shell's `<(...)`, lies in no folder of the user's.
    return Draft(draft, Origin(os.path.dirname(file), os.path.abspath(file)) if os.path.isfile(file) else Origin(None))


def parse(
    text: str | bytes,
    *,
    params: Mapping[str, object] | None = None,
    format: str | None = None,
    implicit_nodes: bool = False,
    name: str = "<text>",
    root: StrPath | None = None,
) -> Draft:
    """Like `read`, for a graph file's contents. Findings give `name` as their file."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return Draft(_kernel.Draft.read_bytes(data, name, format, dict(params or {}), implicit_nodes), Origin(root))


def load(
    path: StrPath | None = None,
    *,
    params: Mapping[str, object] | None = None,
    format: str | None = None,
    implicit_nodes: bool = False,
) -> Graph:
    """Reads and validates a graph file. Raises `InvalidGraph` with every finding."""
    return read(path, params=params, format=format, implicit_nodes=implicit_nodes).validate()
