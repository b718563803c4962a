"""Finds the graphs that other tools define in a folder."""

from __future__ import annotations

import os

from .. import _kernel
from ..errors import UsageError
from . import plugins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..graph import StrPath

_LISTED = 30


def discover(folder: StrPath = os.curdir, *, format: str | None = None) -> dict[str, str]:
    """The path of each graph that other tools define in a folder, with its format. `format` keeps only those.

    Workspaces, lockfiles and import-linter's contracts are also looked for one folder down, and two if there is no
    workspace at the top.
    """
    folder = os.fspath(folder)
    names = sorted(os.listdir(folder))
    entries = plugins.installed()
    found = dict(_kernel.discover(folder, False))
    for path in (os.path.normpath(os.path.join(folder, name)) for name in names if entries):
        if os.path.isfile(path) and (entry := plugins.claiming(entries, path)):
            found[path] = entry.name
    return _of_format(found, format)


def _of_format(found: dict[str, str], format: str | None) -> dict[str, str]:
    wanted = format and (_kernel.importers(format) or [format])
    return {path: own for path, own in found.items() if not wanted or own in wanted}


def up_to_the_repository(folder: str) -> Iterator[str]:
    yield folder
    while not is_repository(folder) and not os.path.samefile(folder, above := os.path.join(folder, os.pardir)):
        yield (folder := os.path.normpath(above))


def is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def home(format: str | None) -> str:
    """Where to look when no path is given: in the nearest root of a workspace or repository, or else here."""
    for folder in up_to_the_repository(os.curdir):
        if _of_format(dict(_kernel.discover(folder, True)), format) or is_repository(folder):
            return folder
    return os.curdir


def enclosing(folder: str, format: str | None) -> str | None:
    """The manifest of the nearest workspace around a folder."""
    found = (_of_format(dict(_kernel.discover(above, True)), format) for above in up_to_the_repository(folder))
    return next((path for workspaces in found for path in workspaces), None)


def choose(folder: str, format: str | None) -> dict[str, str]:
    """The one graph that a folder stands for, if it has any. A workspace's root means that workspace."""
    workspaces = _of_format(dict(_kernel.discover(folder, True)), format)
    choices = workspaces or discover(folder, format=format)
    # Contracts beside another graph leave no doubt which is meant.
    choices = {path: own for path, own in choices.items() if own not in _kernel.source_importers()} or choices
    if len(choices) > 1:
        lines = [f"  {path}  ({own})" for path, own in choices.items()]
        more = [f"  ... and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
        question = f"{os.path.abspath(folder)} holds {len(choices)} graphs; name the one to use:"
        raise UsageError("\n".join([question, *lines[:_LISTED], *more]))
    return choices
