"""Finds import graphs. Such a graph has no file, so the path `FOLDER/python-imports` stands for it."""

from __future__ import annotations

import os

from .. import _kernel
from ..settings import SETTINGS_FILE, read_settings, settings_folder
from .discovery import is_repository, up_to_the_repository

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..graph import StrPath

PYTHON = "python-imports"


def importer_for(path: StrPath | None, format: str | None) -> str | None:
    """The importer, if a path and a format name an import graph."""
    name = os.path.basename(path or "")
    if format is None and path is not None and not os.path.exists(path):
        return name if name in _kernel.source_importers() else None
    if format is None:
        return PYTHON if name == ".importlinter" else None
    return next((named for named in _kernel.importers(format) if named in _kernel.source_importers()), None)


def graph_path(path: StrPath | None, importer: str) -> str:
    """A file, such as pyproject.toml, stands for its folder."""
    if path is None:
        folder = _home()
    elif os.path.isfile(path) or os.path.basename(path) == importer:
        folder = os.path.dirname(path) or os.curdir
    else:
        folder = os.fspath(path)
    # Fails as `open` would for a graph file.
    os.scandir(folder).close()
    return os.path.normpath(os.path.join(folder, importer))


def _home() -> str:
    """The nearest folder with settings, contracts or a workspace. Or else the repository's top, or else here."""
    for folder in up_to_the_repository(os.curdir):
        has_rules = os.path.isfile(os.path.join(folder, SETTINGS_FILE)) or _kernel.has_contracts(folder)
        if has_rules or is_repository(folder) or _kernel.discover(folder, True):
            return folder
    return os.curdir


def named_by_rules(folder: str, config: StrPath | None) -> dict[str, str]:
    """The import graphs in a folder that its settings have rules for."""
    named, has_package_rule = read_settings(folder, config).ruled_graphs()
    found = {os.path.normpath(os.path.join(folder, PYTHON)): PYTHON} if has_package_rule else {}
    for name in named:
        inside = os.path.relpath(os.path.join(settings_folder(folder, config), name), folder)
        path = os.path.normpath(os.path.join(folder, inside))
        home, importer = os.path.split(path)
        is_here = not inside.startswith(os.pardir + os.sep) and os.path.isdir(home or os.curdir)
        if is_here and importer in _kernel.source_importers():
            found[path] = importer
    return found
