"""The pre-commit hook: runs `check FOLDER` for each folder whose graphs the given files concern."""

import os
import sys
from pathlib import Path

from ..importers.discovery import discover
from ..settings import GRAPH_FILES, SETTINGS_FILE
from . import main

_OWN_FILES = (*GRAPH_FILES, SETTINGS_FILE)


def _folders(file: Path) -> list[Path]:
    if file.name in _OWN_FILES:
        return [file.parent]
    # A manifest or a workflow may belong to a graph in any folder above it. pre-commit runs at the top.
    found = [folder for folder in file.parents if any((folder / name).is_file() for name in _OWN_FILES)]
    return [*found, Path()]


def check_all(files: list[str]) -> int:
    folders = {folder for file in files for folder in _folders(Path(file))}
    has_own_files = any(map(os.path.isfile, _OWN_FILES))
    if Path() in folders and not has_own_files and not discover():
        folders.remove(Path())
    return max((main(["check", "--", str(folder)]) for folder in sorted(folders)), default=0)


if __name__ == "__main__":
    sys.exit(check_all(sys.argv[1:]))
