"""The importers that other packages add, through the entry point group `edgewise.importers`."""

from __future__ import annotations

import os
import sys

from ..errors import EdgewiseError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.metadata import EntryPoint
    from pathlib import Path

    from .. import _kernel
    from .outline import Importer

GROUP = "edgewise.importers"
# The last answer, under the state of `sys.path` that gave it.
_known: dict[tuple[tuple[str, int], ...], dict[str, EntryPoint]] = {}


def _may_have_any() -> bool:
    """Importing `importlib.metadata` takes longer than checking most graphs, so first see whether it has work."""
    for folder in sys.path:
        try:
            names = os.listdir(folder or os.curdir)
        except OSError:
            continue
        for name in names:
            if name.endswith((".dist-info", ".egg-info")):
                try:
                    with open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                        if GROUP.encode() in file.read():
                            return True
                except OSError:
                    continue
    return False


def _search() -> dict[str, EntryPoint]:
    if not _may_have_any():
        return {}
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name)}


def _changed(folder: str) -> int:
    try:
        return os.stat(folder or os.curdir).st_mtime_ns
    except OSError:
        return 0


def installed() -> dict[str, EntryPoint]:
    """By name, sorted. The search costs more than loading a small graph, so it waits for a folder to change."""
    state = tuple((folder, _changed(folder)) for folder in sys.path)
    if (found := _known.get(state)) is None:
        _known.clear()
        found = _known[state] = _search()
    return found


def _call(entry: EntryPoint, file: str, action: Callable[[Importer, Path], object]) -> object:
    from pathlib import Path

    try:
        return action(entry.load(), Path(file))
    except (EdgewiseError, OSError):
        raise
    except Exception as error:
        raise UsageError(f"the importer {entry.name} ({entry.value}) failed on {file}: {error!r}") from error


def claiming(entries: dict[str, EntryPoint], file: str) -> EntryPoint | None:
    return next((entry for entry in entries.values() if _call(entry, file, lambda it, path: it.claims(path))), None)


def read(entry: EntryPoint, file: str) -> _kernel.Draft:
    from .outline import Outline

    os.stat(file)
    outline = Outline(entry.name, file)
    _call(entry, file, lambda importer, path: importer.read(path, outline))
    return outline._outline.finish()  # noqa: SLF001
