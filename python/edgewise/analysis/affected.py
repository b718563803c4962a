"""Which nodes a change affects, and why."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from .. import _kernel
from ..errors import InvalidGraph, UsageError
from ..graph import Draft, as_list
from ..settings import read_settings
from .merge_base import MergeBase, committed_in, links
from .rules import BASELINE_FILE

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ..graph import Graph, StrPath

Unowned = Literal["affect", "ignore", "error"]
ReasonKind = Literal[
    "file", "definition", "lockfile", "possible", "shared", "unowned", "needs", "linked", "unlinked", "dev"
]


@dataclass(frozen=True, slots=True)
class Reason:
    """The first cause that was found for a node. It names a changed `file`, or the affected `node` that is needed."""

    kind: ReasonKind
    file: str | None
    entry: str | None
    """The package whose entry in the lockfile `file` changed."""
    node: str | None
    text: str


class Affected:
    """The nodes that a change affects. Iteration gives their ids, sorted."""

    __slots__ = ("_found", "_imported", "_nodes", "_structure", "base", "policy")

    def __init__(
        self,
        structure: Draft | Graph,
        since: str | None,
        files: Iterable[StrPath] | None,
        unowned: Unowned | None,
        ignore: Iterable[str],
        config: StrPath | None,
    ) -> None:
        if since is None and files is None:
            raise UsageError("say what changed: give a git ref with --since, or paths with --files")
        origin = structure._origin
        settings = read_settings(origin.root, config)
        self.policy: Unowned = unowned or settings.unowned
        """What a changed file that no node owns does."""
        if self.policy not in ("affect", "ignore", "error"):
            raise UsageError(f"`unowned` is affect, ignore or error, not {self.policy!r}")
        if isinstance(structure, Draft):
            structure._require_whole()
        draft = structure._import
        self._structure, self._nodes = structure, draft.nodes if draft else structure._nodes
        self._imported = draft.imported if draft else None

        named = [
            _from_root(file, origin.root) for file in ([files] if isinstance(files, str | os.PathLike) else files or ())
        ]
        baseline, changed = None, named
        if since is not None:
            baseline = MergeBase(origin.root, since)
            changed = named + baseline.changed_files()
        self.base: str | None = baseline.commit if baseline else None
        """The merge base that was compared with."""
        changed = [part for file in changed for part in self._parts(file)]
        changed = [inner for file in changed for inner in _files_in(file, origin.root)]
        if gone := [file for file in named if not os.path.lexists(os.path.join(origin.root, file))]:
            # A deleted folder stands for what it held.
            held = committed_in(origin.root, gone)
            emptied = {folder for file in held for folder in _folders_around(file)}
            changed = [file for file in changed if file not in emptied] + held
        sources, ignored = self._sources(), [*settings.affected_ignore, *as_list(ignore)]
        if self._imported and self._imported.family == "dump" and self._imported.has_members:
            # Nx and Turborepo print their graphs, so that file is no source.
            changed = [file for file in changed if file != sources[0]]
        if self._imported:
            changed = [file for file in changed if os.path.basename(file) != BASELINE_FILE]
        if linked := _texts(_through_links(changed, origin.root)):
            # A link that no node owns adds nothing to what its target does.
            unread = _kernel.Affected(self._nodes, self._imported, linked, [], [], False).unowned()
            changed += set(linked).difference(unread)
        versions = [(path, self._versions(path, baseline)) for path in sorted(set(sources).intersection(changed))]
        texts, earlier = _texts(changed), self._earlier(changed, baseline)
        self._found = _kernel.Affected(
            self._nodes, self._imported, texts, versions, ignored, self.policy == "affect", earlier
        )
        if self.policy == "error" and (stray := self.unowned):
            help = "add it to a node's inputs, or to `ignore` under `[affected]` in edgewise.config.toml"
            raise InvalidGraph(_kernel.Finding("unowned-file", f"no node owns {file!r}", help=help) for file in stray)

    def _parts(self, path: str) -> list[str]:
        """A folder around the root may be the whole disk, so it stands for just the root and the members in it."""
        root = self._structure._origin.root
        if not _is_outside(path) or not _holds(folder := os.path.join(root, path), root):
            return [path]
        members = map(self._imported.folder, range(len(self._nodes))) if self._imported else ()
        outside = [member for member in members if member and _is_outside(member)]
        return [os.curdir, *(member for member in outside if _holds(folder, os.path.join(root, member)))]

    def _earlier(self, changed: list[str], baseline: MergeBase | None) -> _kernel.Imported | None:
        """The workspace at the base, if a changed manifest may have taken edges away."""
        file, manifests = self._structure._origin.file, _kernel.manifest_names()
        if not (baseline and file and self._imported and self._imported.family == "workspace"):
            return None
        if not any(os.path.basename(path) in manifests for path in changed if "/" in path):
            return None
        from .history import NotInCommit, read_at

        try:
            return read_at(baseline.commit, file, format=self._imported.importer, config=os.devnull)._draft.imported
        except NotInCommit:
            return None

    def _sources(self) -> list[str]:
        """The graph's own file, then the lockfiles that pin its nodes."""
        origin = self._structure._origin
        own = os.path.relpath(origin.file, origin.root) if origin.file else ""
        return [own, *(self._imported.lockfiles if self._imported else ())]

    def _versions(
        self, path: str, baseline: MergeBase | None
    ) -> tuple[bytes, bytes] | tuple[_kernel.Graph, _kernel.Graph] | None:
        """One of the sources, before and after the change."""
        structure, file = self._structure, os.path.join(self._structure._origin.root, path)
        if baseline is None or not os.path.isfile(file) or (old := baseline.content(path)) is None:
            return None
        if self._imported:
            with open(file, "rb") as new:
                return old, new.read()
        try:
            graph = structure.validate() if isinstance(structure, Draft) else structure
            return _kernel.Draft.read_bytes(old, path, *structure._origin.options).validate(), graph._graph
        except InvalidGraph:
            return None

    def __iter__(self) -> Iterator[str]:
        return iter(self._found.ids())

    def __len__(self) -> int:
        return len(self._found)

    def __contains__(self, id: object) -> bool:
        return (number := self._nodes.find(id)) is not None and self._found.reason(number) is not None

    def reason(self, id: str) -> Reason:
        """Raises `KeyError` for a node that is not affected."""
        if (number := self._nodes.find(id)) is None or (parts := self._found.reason(number)) is None:
            raise KeyError(id)
        return Reason(*parts)

    @property
    def files(self) -> list[str]:
        """The changed files that are not ignored, relative to the root."""
        return self._found.files()

    @property
    def unowned(self) -> list[str]:
        """The changed files inside the root that no node owns."""
        return self._found.unowned()

    def selection(
        self, select: str | Iterable[str] = (), *, exclude: str | Iterable[str] = (), graph: Graph | None = None
    ) -> list[str]:
        """The affected ids among those that a run of `select` would take, to be given to `Graph.plan`.

        An empty list means that there is nothing to do. To `plan` it would mean the default selection.
        `graph` is the one to be planned, if it is a variant of this one, such as `with_command` gives.
        """
        return self._found.within(graph._nodes if graph else self._nodes, as_list(select), as_list(exclude))

    def matrix(self, select: str | Iterable[str] | None = None) -> dict[str, list[dict[str, str]]]:
        """A GitHub Actions matrix, with each job's `id` and, for a member, its `folder`.

        It holds the `selection`, so that it never names an `effect` that was not asked for.
        """
        jobs = []
        for id in self.selection(select or ()):
            folder = self._imported.folder(self._nodes.find(id) or 0) if self._imported else None
            jobs.append({"id": id} if folder is None else {"id": id, "folder": folder or "."})
        return {"include": jobs}

    def __repr__(self) -> str:
        return f"<Affected: {len(self)} of {len(self._nodes)} nodes>"


def _texts(files: list[str]) -> list[str]:
    """A name that is not UTF-8 still has its folder and its extension."""
    return [file if file.isascii() else os.fsencode(file).decode(errors="replace") for file in files]


def _through_links(changed: list[str], root: str) -> list[str]:
    """The other paths that the changed files have, by links to them or to a folder around them."""
    real_root, by_target = os.path.realpath(root), dict[str, list[str]]()
    for link in links(root) if changed else ():
        target = os.path.relpath(os.path.realpath(os.path.join(root, link)), real_root)
        by_target.setdefault(target, []).append(link)
    found = []
    for file in changed if by_target else ():
        for around in (file, *_folders_around(file)):
            found += [link + file[len(around) :] for link in by_target.get(around, ())]
    return found


def _folders_around(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _from_root(file: StrPath, root: str) -> str:
    """A path counts from the current folder, unless only the root makes sense of it."""
    folder, name = os.path.split(os.path.abspath(file))
    path = os.path.relpath(os.path.join(os.path.realpath(folder), name), os.path.realpath(root))
    if not _is_outside(path):
        return path
    if not _is_outside(written := os.path.relpath(file, root)):
        return written
    return (
        path if os.path.isabs(file) or os.path.lexists(file) or _is_outside(os.fspath(file)) else os.path.normpath(file)
    )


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
