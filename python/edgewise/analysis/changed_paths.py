"""Turns what git reports, or what a user names, into the paths that `affected` looks up."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .. import git
from .links import Links, folders_around
from .merge_base import committed_in, unseen_edits

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable

    from ..graph import StrPath
    from .merge_base import MergeBase

_MODULE_SUFFIXES = (".py", ".pyc", ".pyd", ".so")


class ChangedPaths:
    """Every path is relative to the root. The kernel reads these attributes."""

    def __init__(self, root: str, named: Iterable[StrPath], base: MergeBase | None, members: list[str]) -> None:
        self._root = root
        try:
            entries = git.tracked_entries(root)
        except git.GitError:
            if base is not None:
                raise
            # Naming the files is the way to do without git.
            entries = None
        changed = base.changed_files() if base else {}
        if base and entries:
            changed = dict.fromkeys(unseen_edits(root, entries)) | changed
        given = [part for file in named for part in _parts(_from_root(file, root), root, members)]
        changed = dict.fromkeys(given) | changed

        folders = [path for path, mode in changed.items() if mode in (git.LINK, git.SUBMODULE) or self._is_folder(path)]
        files = [inner for path in changed for inner in _files_in(path, root)]
        if gone := [path for path in given if not self._exists(path)]:
            # A deleted folder stands for what it held.
            held = [] if entries is None else committed_in(root, gone)
            emptied = {folder for file in held for folder in folders_around(file)}
            files = [file for file in files if file not in emptied] + held
            folders += gone if entries is None else []
        links = Links(root, entries if files else [])
        linked_folders = links.through(folders)

        self.files = _texts(files)
        self.aliases = _texts(links.to(files + folders + linked_folders))
        """Other paths of the same files, by way of links."""
        self.folders = _texts(folders + linked_folders + links.to(folders))
        """Links, submodules and named folders, below which anything may have changed."""
        self.absent = [os.fsdecode(entry.path) for entry in entries or () if self._is_absent(entry)]
        """The files that a sparse checkout leaves out."""
        self.unfetched = _texts([os.fsdecode(entry.path) for entry in entries or () if entry.mode == git.SUBMODULE])
        """The submodules whose files are not there."""
        self.imports: dict[str, list[str]] = {}
        self.deleted_modules: list[str] = []
        self.state: tuple[str, str] | None = None
        self.turned: list[str] = []
        """The files that the change adds or removes, and such folders around them."""
        self.root = _text(root)
        self.variables = {_text(name): _text(value) for name, value in os.environ.items()}
        """A command may name a file through the root's path, or through one of these."""

    def add_imports(self, modules: Collection[str]) -> None:
        """Finds the files that each called module imports, as its cache key does."""
        changed = [file for file in self.files + self.aliases if file.endswith(_MODULE_SUFFIXES)]
        if not modules or not changed:
            return
        from ..execution.environment import Environment, main_file, module_path
        from ..execution.imports import ImportFinder

        finder = ImportFinder(Environment(self._root, module_path(self._root), main_file()))
        self.imports = {module: _texts(finder.files_of(module)) for module in modules}
        self.add_deleted(lambda file: file.endswith(_MODULE_SUFFIXES))

    def add_deleted(self, is_module: Callable[[str], bool]) -> None:
        changed = filter(is_module, self.files + self.aliases)
        self.deleted_modules = [file for file in changed if not os.path.exists(os.path.join(self._root, file))]

    def add_state(self, state: tuple[str, str] | None, base: MergeBase | None) -> None:
        """Lets the kernel consult the latest results. Without a base, a file that is there is taken as edited."""
        self.state = state
        if state is None:
            return
        inside = [file for file in self.files if not _is_outside(file)]
        paths = {path for file in inside for path in (file, *folders_around(file)) if path}
        earlier = base.paths() if base and paths else paths
        self.turned = [path for path in paths if not (path in earlier and self._exists(path))]

    def _exists(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self._root, path))

    def _is_folder(self, path: str) -> bool:
        return os.path.isdir(os.path.join(self._root, path))

    def _is_absent(self, entry: git.Entry) -> bool:
        return entry.is_trusted and not self._exists(os.fsdecode(entry.path))


def _text(name: str) -> str:
    """A name that is not UTF-8 still has its folder and its extension."""
    return name if name.isascii() else os.fsencode(name).decode(errors="replace")


def _texts(names: list[str]) -> list[str]:
    return list(map(_text, names))


def _from_root(file: StrPath, root: str) -> str:
    """A path counts from the current folder, unless only the root makes sense of it."""
    folder, name = os.path.split(os.path.abspath(file))
    path = os.path.relpath(os.path.join(os.path.realpath(folder), name), os.path.realpath(root))
    if not _is_outside(path):
        return path
    if not _is_outside(written := os.path.relpath(file, root)):
        return written
    if os.path.isabs(file) or os.path.lexists(file) or _is_outside(os.fspath(file)):
        return path
    return os.path.normpath(file)


def _parts(path: str, root: str, members: list[str]) -> list[str]:
    """A folder around the root may be the whole disk, so it stands for just the root and the members in it."""
    folder = os.path.join(root, path)
    if not _is_outside(path) or not _holds(folder, root):
        return [path]
    outside = filter(_is_outside, members)
    return [os.curdir, *(member for member in outside if _holds(folder, os.path.join(root, member)))]


def _is_outside(path: str) -> bool:
    return path.partition("/")[0] == os.pardir


def _holds(folder: str, inner: str) -> bool:
    return not _is_outside(os.path.relpath(os.path.realpath(inner), os.path.realpath(folder)))


def _files_in(path: str, root: str) -> list[str]:
    """A folder, such as a submodule, stands for all that it holds."""
    top = os.path.join(root, path)
    if not os.path.isdir(top) or os.path.islink(top):
        return [path]
    found = []
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]
        found += [os.path.relpath(os.path.join(folder, name), root) for name in names if name != ".git"]
    return found or [path]
