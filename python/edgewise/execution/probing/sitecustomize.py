"""Has Python look for single names in the project's folders, where it would list them.

A result depends on every name in a folder that its attempt listed, and a search for a module or a distribution can use
only a few. Those that can't be guessed are in the function's key, and come from there.

Any Python that a cached function starts, as joblib does, runs this file first. So it needs only the standard library.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import (
    BYTECODE_SUFFIXES,
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    ModuleSpec,
    PathFinder,
    SourceFileLoader,
    SourcelessFileLoader,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The ends of the names that a search can use, other than those of packages and source files.
RARE_ENDS = (".dist-info", ".egg-info", ".pyc", ".so")
# A line for each folder: its time of change, its path and its rare names, with tabs between them.
_VARIABLE = "EDGEWISE_MODULE_FOLDERS"
_HOME = os.path.dirname(__file__)
_LOADERS = (
    (ExtensionFileLoader, EXTENSION_SUFFIXES),
    (SourceFileLoader, [".py"]),
    (SourcelessFileLoader, BYTECODE_SUFFIXES),
)

_folders: "dict[str, tuple[str, list[str]]]" = {}
_find_distributions = getattr(PathFinder, "find_distributions", None)


def _changed_at(folder: str) -> str:
    try:
        return str(os.stat(folder).st_mtime_ns)
    except OSError:
        return ""


def _rare_names(folder: str) -> "list[str] | None":
    """Nothing if they are not known, as after the attempt has added to the folder."""
    folder = os.path.abspath(folder)
    known = _folders.get(folder)
    return known[1] if known and known[0] == _changed_at(folder) else None


class ProbingFinder(FileFinder):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, *_LOADERS)

    def find_spec(self, fullname: str, target: object = None) -> "ModuleSpec | None":
        name = fullname.rpartition(".")[2]
        _, rare = _folders.get(os.path.abspath(self.path), ("", []))
        names = {*rare, *(it for it in (name, name + ".py") if os.path.exists(os.path.join(self.path, it)))}
        if not names:
            return None
        # A finder of its own, since several threads may be importing.
        return _FinderAmong(self.path, names).find_spec(fullname)


class _FinderAmong(FileFinder):
    def __init__(self, folder: str, names: "set[str]") -> None:
        super().__init__(folder, *_LOADERS)
        self._path_cache = names

    def _fill_cache(self) -> None:
        """This is where Python lists the folder."""


def _find_distributions_by_names(*arguments: object, **keywords: object) -> object:
    """`importlib.metadata` is slow to import, so it is changed only once somebody uses it."""
    search = import_module("importlib.metadata").FastPath
    if not hasattr(search, "all_children"):

        def children(path: "Any") -> object:
            names = _rare_names(str(path.root))
            return path.all_children() if names is None else names

        search.all_children = search.children
        search.children = children
    return _find_distributions(*arguments, **keywords)  # type: ignore[misc]


def _use(text: str) -> None:
    _folders.clear()
    for line in filter(None, text.split("\n")):
        changed_at, folder, *names = line.split("\t")
        _folders[folder] = changed_at, names
    if _find_distributions is not None:
        PathFinder.find_distributions = staticmethod(_find_distributions_by_names)  # type: ignore[assignment,method-assign]


def begin(rare_names: "dict[str, tuple[str, ...]]") -> None:
    """For a worker process and those that it starts. A `PYTHONPATH` that the node has set stays as it is."""
    rows = [[_changed_at(folder), folder, *names] for folder, names in rare_names.items()]
    text = "\n".join("\t".join(row) for row in rows if "".join(row).isprintable())
    _use(text)
    if text and os.environ.setdefault("PYTHONPATH", _HOME) == _HOME:
        os.environ[_VARIABLE] = text


def _start() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != _HOME]
    _use(os.environ.get(_VARIABLE, ""))
    for folder in _folders:
        sys.path_importer_cache[folder] = ProbingFinder(folder)
    # The interpreter may have a module of this name too.
    this = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    _start()
