"""Finds and reads `edgewise.config.toml`."""

from __future__ import annotations

import os

from . import _kernel

SETTINGS_FILE = "edgewise.config.toml"


def read_settings(root: str, path: str | os.PathLike[str] | None = None) -> _kernel.Settings:
    """The settings in `path`, or else those beside the graph, or else none."""
    if path is None:
        path = os.path.relpath(os.path.join(root, SETTINGS_FILE))
        if not os.path.lexists(path):
            return _kernel.Settings(b"", SETTINGS_FILE)
    with open(path, "rb") as file:
        return _kernel.Settings(file.read(), os.fsencode(path).decode(errors="replace"))
