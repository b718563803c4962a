"""Reads a graph as it was at a git ref, and leaves the working tree alone."""

from __future__ import annotations

import os
import posixpath
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from .. import _kernel, git, reading
from ..errors import UsageError
from ..graph import Draft, Origin
from ..settings import SETTINGS_FILE
from .merge_base import find_commit

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from ..graph import StrPath


class NotInCommit(FileNotFoundError):
    """The commit is there, and the graph is not."""


def top_of(folder: str) -> str:
    return os.fsdecode(git.output(folder, "rev-parse", "--show-toplevel")).removesuffix("\n")


def commit_of(folder: str, ref: str) -> str:
    commit = find_commit(folder, ref)
    if commit is None:
        raise UsageError(f"git knows no commit {_kernel.quote(ref)}; if this clone is shallow, fetch it first")
    return commit


def _files(top: str, commit: str, *only: str) -> Iterator[tuple[str, bytes]]:
    """Each file's path, and what to ask git for its content."""
    for entry in git.output(top, "--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", *only).split(b"\0")[:-1]:
        about, _, path = entry.partition(b"\t")
        mode, kind, name = about.split()
        if kind == b"blob" and not {b"", b".", b"..", b".git"} & set(path.split(b"/")):
            yield os.fsdecode(path), commit.encode() + b":" + path if mode == git.LINK and b"\n" not in path else name


def _write(top: str, files: Mapping[str, bytes], into: Path) -> None:
    """A link becomes a copy of what it leads to in the commit, so that nothing outside it is read."""
    answers = git.output(
        top, "cat-file", "--batch", "--follow-symlinks", given=b"".join(n + b"\n" for n in files.values())
    )
    start = 0
    for path in files:
        end = answers.index(b"\n", start)
        words = answers[start:end].split()
        if not words[-1].isdigit():
            raise UsageError(f"git has no content for {path}; if this clone is partial, fetch it first")
        start = end + 1 + int(words[-1]) + 1
        if words[1] == b"blob":
            (into / path).parent.mkdir(parents=True, exist_ok=True)
            (into / path).write_bytes(answers[end + 1 : start - 1])


def _extract(top: str, commit: str, path: str, into: Path) -> None:
    """Writes what reading the graph at `path` may look at."""
    folder, name = posixpath.split(path)
    if name in reading.GRAPH_FILES:
        _write(top, dict(_files(top, commit, *(posixpath.join(folder, name) for name in reading.GRAPH_FILES))), into)
        return
    # A pipeline may include any YAML file, and another package's importer any file like its own.
    extension = posixpath.splitext(name)[1]
    alike: tuple[str, ...] = (".yml", ".yaml") if extension in (".yml", ".yaml") else (extension or name,)
    manifests = _kernel.manifest_names()
    if name in manifests:
        alike = ()
    wanted = {}
    for file, content in _files(top, commit):
        own = posixpath.basename(file)
        if file == path or own in manifests or own == SETTINGS_FILE or file.endswith(alike):
            wanted[file] = content
    _write(top, wanted, into)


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
    folder = next(folder for folder in Path(os.path.abspath(file)).parents if folder.is_dir())
    top = top_of(str(folder))
    inside = (folder.resolve().relative_to(top) / os.path.relpath(file, folder)).as_posix()
    commit = commit_of(top, ref)
    with tempfile.TemporaryDirectory(prefix="edgewise-") as name:
        scratch = Path(name).resolve()
        # Importers look upwards as far as the top of a repository.
        (scratch / ".git").mkdir()
        _extract(top, commit, inside, scratch)
        copy = scratch / inside
        if copy.name in reading.GRAPH_FILES and not copy.exists():
            copy = Path(reading.graph_file_in(str(copy.parent)) or copy)
        if not copy.is_file():
            raise NotInCommit(f"{ref} holds no {inside}")
        own_settings = None if config is None else os.devnull
        draft = reading.read(copy, params=params, format=format, implicit_nodes=implicit_nodes, config=own_settings)
    root = Path(top, os.path.relpath(draft.root, scratch))
    moved = _kernel.moved(draft._draft, f"{scratch}{os.sep}", f"{ref}:")
    if config is not None:
        moved = reading.with_intents(Draft(moved, Origin(root, os.path.abspath(file))), config)._draft
    return Draft(moved, Origin(root))
