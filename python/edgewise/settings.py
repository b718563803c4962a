"""Finds and reads `edgewise.config.toml`."""

from __future__ import annotations

import os

from . import _kernel
from .wording import printable

TURBO_FILES = ("turbo.json", "turbo.jsonc")
GRAPH_FILES = ("edgewise.yaml", "edgewise.yml", "edgewise.json", "edgewise.toml")
SETTINGS_FILE = "edgewise.config.toml"


def read_settings(root: str, path: str | os.PathLike[str] | None = None) -> _kernel.Settings:
    """The settings in `path`, or else those beside the graph, or else none."""
    if path is None:
        path = os.path.relpath(os.path.join(root, SETTINGS_FILE))
        if not os.path.lexists(path):
            return _kernel.Settings(b"", SETTINGS_FILE)
    with open(path, "rb") as file:
        return _kernel.Settings(file.read(), os.fsencode(path).decode(errors="replace"))


def settings_folder(root: str, path: str | os.PathLike[str] | None) -> str:
    return root if path is None else os.path.dirname(os.path.abspath(path))


def name_from_settings(root: str, file: str | None, path: str | os.PathLike[str] | None) -> str:
    """What rules and the baseline call a graph: its file's path from the folder of the settings."""
    if file is None:
        return ""
    name = os.fsencode(os.path.relpath(file, settings_folder(root, path))).decode(errors="replace")
    return printable(name.replace(os.sep, "/"))
