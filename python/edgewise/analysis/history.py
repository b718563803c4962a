"""Reads a graph as it was at a git ref, and leaves the working tree alone."""

from __future__ import annotations

import os
import posixpath
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .. import _kernel, git, reading
from ..errors import UsageError
from ..graph import Draft, Origin
from ..settings import GRAPH_FILES, SETTINGS_FILE, TURBO_FILES
from .merge_base import find_commit

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

    from ..graph import StrPath

_JS_ENDINGS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro")
# What the names of the files end with that each import graph is made from.
_SOURCE_ENDINGS = {
    "python-imports": (".py", ".pyi", ".toml", ".cfg", ".ini", ".gitignore", ".importlinter"),
    "js-imports": (*_JS_ENDINGS, ".json", ".yaml", ".gitignore", *_kernel.manifest_names()),
}


class NotInCommit(FileNotFoundError):
    """The commit is there, and the graph is not."""


def top_of(folder: str) -> str:
    return os.fsdecode(git.output(folder, "rev-parse", "--show-toplevel")).removesuffix("\n")


def commit_of(folder: str, ref: str) -> str:
    commit = find_commit(folder, ref)
    if commit is None:
        raise UsageError(
            f"git knows no commit {_kernel.quote(ref)} in {folder}; if this clone is shallow, fetch it first"
        )
    return commit


def _extract(top: str, commit: str, into: Path, is_wanted: Callable[[str], bool], only: Iterable[str] = ()) -> None:
    """Writes those files of a commit, and of its fetched submodules, whose names are wanted.

    A link becomes a copy of what it leads to in the commit, so that nothing outside it is read.
    """
    wanted: dict[Path, bytes] = {}
    for entry in git.output(top, "--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", *only).split(b"\0")[:-1]:
        about, _, path = entry.partition(b"\t")
        mode, _, name = about.split()
        if {b"", b".", b"..", b".git"} & set(path.split(b"/")):
            continue
        file = os.fsdecode(path)
        if mode == git.SUBMODULE:
            if git.is_top(submodule := os.path.join(top, file)):
                _extract(submodule, commit_of(submodule, name.decode()), into / file, is_wanted)
        elif is_wanted(posixpath.basename(file)):
            wanted[into / file] = commit.encode() + b":" + path if mode == git.LINK and b"\n" not in path else name
    for copy, content in zip(wanted, git.read_objects(top, list(wanted.values())), strict=True):
        if content is not None:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)


def _extract_graph(top: str, commit: str, path: str, into: Path) -> None:
    """Writes what reading the graph at `path` may look at."""
    folder, name = posixpath.split(path)
    if name in GRAPH_FILES:
        _extract(top, commit, into, lambda _: True, [posixpath.join(folder, name) for name in GRAPH_FILES])
        copies = (into / folder / name for name in GRAPH_FILES)
        if not any(copy.is_file() and b"workspace" in copy.read_bytes() for copy in copies):
            return
    if name in _SOURCE_ENDINGS:
        _extract(top, commit, into, lambda own: own.endswith(_SOURCE_ENDINGS[name]))
        return
    # A pipeline may include any YAML file, and another package's importer any file like its own.
    extension = posixpath.splitext(name)[1]
    alike: tuple[str, ...] = (".yml", ".yaml") if extension in (".yml", ".yaml") else (extension or name,)
    manifests = _kernel.manifest_names()
    if name in (*manifests, *GRAPH_FILES, *TURBO_FILES):
        alike = ()
    names = {name, SETTINGS_FILE, "Cargo.lock", *TURBO_FILES, *manifests}
    _extract(top, commit, into, lambda own: own in names or own.endswith(alike))


def _add_file_names(top: str, commit: str, into: Path) -> None:
    """For axes over files: an empty file for each of the commit's, and a link to each thing that git ignores."""
    ignored = git.output(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for listing in (git.output(top, "ls-tree", "-r", "-z", "--name-only", commit), ignored):
        for name in listing.split(b"\0")[:-1]:
            path = into / os.fsdecode(name)
            if (
                {b"..", b".git"} & set(name.split(b"/"))
                or os.path.lexists(path)
                or path.parent != path.parent.resolve()
            ):
                continue
            with suppress(FileExistsError, NotADirectoryError):
                path.parent.mkdir(parents=True, exist_ok=True)
                if listing is ignored:
                    path.symlink_to(Path(top, os.fsdecode(name)))
                else:
                    path.touch()


def read_at(
    ref: str,
    path: StrPath | None = None,
    *,
    params: Mapping[str, object] | None = None,
    format: str | None = None,
    implicit_nodes: bool = False,
    config: StrPath | None = None,
) -> Draft:
    """Like `read`, for the graph as a git commit holds it. Raises `FileNotFoundError` if that has no such graph.

    `path` is the graph's place in the working tree. Findings give `REF:PATH` as their file.
    """
    ((file, format),) = reading.find_graphs(path, format).items()
    file, flow = reading.flow_named(file) or (file, None)
    folder = next(folder for folder in Path(os.path.abspath(file)).parents if folder.is_dir())
    top = top_of(str(folder))
    inside = (folder.resolve().relative_to(top) / os.path.relpath(file, folder)).as_posix()
    commit = commit_of(top, ref)
    with tempfile.TemporaryDirectory(prefix="edgewise-") as name:
        scratch = Path(name).resolve()
        # Importers look upwards as far as the top of a repository.
        (scratch / ".git").mkdir()
        _extract_graph(top, commit, inside, scratch)
        copy = scratch / inside
        if copy.name in GRAPH_FILES and not copy.exists():
            copy = Path(reading.graph_file_in(str(copy.parent)) or copy)
        if not (copy.parent.is_dir() if copy.name in _SOURCE_ENDINGS else copy.is_file()):
            raise NotInCommit(f"{ref} holds no {inside}")
        own_settings = None if config is None else os.devnull
        if (copy.name in GRAPH_FILES or copy.suffix == ".py") and re.search(rb"glob['\"]?\s*[:=]", copy.read_bytes()):
            _add_file_names(top, commit, scratch)
        named = f"{copy}:{flow}" if flow else copy
        draft = reading.read(named, params=params, format=format, implicit_nodes=implicit_nodes, config=own_settings)
    root = Path(top, os.path.relpath(draft.root, scratch))
    moved = _kernel.moved(draft.internal.kernel, f"{scratch}{os.sep}", f"{ref}:")
    if config is not None:
        moved = reading.with_intents(Draft(moved, Origin(root, os.path.abspath(file))), config).internal.kernel
    return Draft(moved, Origin(root))
