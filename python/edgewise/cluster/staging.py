"""Chooses what a staging folder on a worker holds.

That is the node's inputs and its ancestors' outputs. An observed node also gets what it used last time. If it still
turns out to lack something that the root has, it gets that too, and runs again.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from .. import _kernel
from ..errors import RecordError
from ..execution.attempt import AttemptFailed, Failure
from ..execution.runner import Job
from ..execution.staged import EMPTY, File, ancestors, providers, written_files
from ..records.observed import PortableTree
from ..records.private import installation_of, private_paths
from ..results import SUCCESSES
from ..values import secrets_of

# A path in the root, and the access of its read.
Use = tuple[str, str]

# A folder with more entries gets placeholders only once it is known to be listed.
_MOST_GUESSED = 500


class RootFiles:
    """What the attempts of one run can be given."""

    def __init__(
        self, nodes: _kernel.Nodes, root: str, cache: _kernel.Cache | None, state_of: Callable[[int], str | None]
    ) -> None:
        self.nodes = nodes
        self.cache = cache
        self.tree = PortableTree(nodes, root)
        self.secrets = secrets_of(nodes)
        self._state_of = state_of
        self._outputs: dict[int, list[File]] = {}
        self._is_private: dict[str, bool] = {}

    def outputs_of(self, makers: Iterable[int]) -> dict[str, File]:
        return {file.path: file for node in makers for file in self._outputs_of(node)}

    def _outputs_of(self, node: int) -> list[File]:
        if self.cache is None or not self.nodes.texts(node, "outputs") or self._state_of(node) not in SUCCESSES:
            return []
        if node not in self._outputs:
            receipt = self.cache.latest(node)
            self._outputs[node] = [File(*row) for row in _kernel.read_receipt(receipt)["outputs"]] if receipt else []
        return self._outputs[node]

    def private_among(self, paths: list[str]) -> set[str]:
        unknown = [path for path in paths if path not in self._is_private]
        try:
            private = private_paths(self.tree.root, unknown)
        except RecordError as error:
            raise AttemptFailed(str(error), Failure.STAGING) from None
        self._is_private.update({path: path in private for path in unknown})
        return {path for path in paths if self._is_private[path]}

    def portable(self, path: str) -> File | None:
        """Nothing if it is absent, can't travel, or holds a secret."""
        place = os.path.join(self.tree.root, path)
        with suppress(OSError):
            if os.path.islink(place):
                return File.plain(path, "link", self.tree.digest(path))
            if os.path.isdir(place):
                return File.plain(path, "folder", EMPTY)
            if os.path.isfile(place) and not _kernel.has_secret(place, self.secrets):
                return File.plain(
                    path, "executable" if os.stat(place).st_mode & 0o111 else "file", self.tree.digest(path)
                )
        return None


class Staging:
    """The files of one attempt. It fills in the job's."""

    def __init__(self, root_files: RootFiles, job: Job) -> None:
        self._root_files = root_files
        self._root = root_files.tree.root
        self._job = job
        cache = root_files.cache
        parts = [] if cache is None else cache.parts(job.node)
        self._inputs = {path: File.plain(path, kind, digest) for _, path, kind, digest in parts if kind}
        job.keyed_paths = [
            path
            for topic, path, kind, _ in parts
            if topic in ("input", "link") or (kind and "call" not in job.definition)
        ]
        self._made = root_files.outputs_of(ancestors(root_files.nodes, job.node))
        last_uses = cache.last_uses(job.node) if cache is not None and job.is_observed else None
        self._takes_all_made = last_uses is None
        self._uses = set(last_uses or ())
        if job.is_observed and last_uses is None:
            self._guess([name for topic, name, _, _ in parts if topic in ("program", "library") and "/" in name])
        self._fill()

    def _guess(self, programs: list[str]) -> None:
        """Spares most nodes a second start: they run their programs, and Python lists the folders of its modules."""
        for path in map(os.path.normpath, programs):
            if not path.startswith(("/", "~", "..")) and (folder := installation_of(self._root, path)):
                self._add((folder, "examined"))
        modules = [path for path in (*self._inputs, *self._made) if path.endswith(".py")]
        folders = set(map(os.path.dirname, modules))
        if modules or "call" in self._job.definition:
            folders.add("")
        self._uses.update((folder, "listed") for folder in folders if len(self._entries(folder)) <= _MOST_GUESSED)

    def _entries(self, folder: str) -> list[tuple[str, str]]:
        cache = self._root_files.cache
        return [] if cache is None else cache.entries(self._job.node, folder)

    def _add(self, use: Use) -> None:
        """Installed packages come whole, or each import would cost another start."""
        self._uses.add(use)
        folder = installation_of(self._root, use[0])
        if folder is not None and (folder, "whole") not in self._uses:
            self._uses.add((folder, "whole"))
            self._uses.update((path, "opened") for path in self._paths_under(folder))

    def _paths_under(self, folder: str) -> Iterator[str]:
        if os.path.islink(os.path.join(self._root, folder)):
            return
        for path, kind in self._entries(folder):
            yield path
            if kind == "folder":
                yield from self._paths_under(path)

    def add(self, lacking: list[Use]) -> bool:
        """Returns true if the job's files have changed, so that another start may go otherwise."""
        before = self._contents()
        for use in lacking:
            self._add(use)
        self._takes_all_made = True
        self._fill()
        after = self._contents()
        listed = {path for path, access in lacking if access == "listed"}
        paths = {path for path, _ in lacking}
        changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
        return any(path in paths or os.path.dirname(path) in listed for path in changed)

    def _contents(self) -> dict[str, File]:
        return {file.path: file for file in (*(self._job.files or ()), *self._job.observed_files)}

    def _fill(self) -> None:
        job = self._job
        nodes = self._root_files.nodes
        given = dict(self._made) if self._takes_all_made else self._root_files.outputs_of(providers(nodes, job.node))
        given.update((path, self._made[path]) for path, _ in self._uses if path in self._made)
        if not job.is_cached:
            # It finds what it wrote before.
            outputs, reports = written_files(nodes, job.node, self._root)
            given.update((file.path, file) for file in (*outputs, *reports))
        given.update(self._inputs)
        given = self._behind_links(given)
        job.files = list(given.values())
        job.observed_files = self._observed_files(given)

    def _behind_links(self, given: dict[str, File]) -> dict[str, File]:
        """An input that is named through a link lies at its real place, once the link is known to be needed."""
        root = os.path.realpath(self._root)
        links = tuple(f"{path}/" for path, _ in self._uses if os.path.islink(os.path.join(root, path)))
        moved = {}
        for path, file in given.items():
            if path.startswith(links):
                folder, name = os.path.split(os.path.join(root, path))
                real = os.path.relpath(os.path.join(os.path.realpath(folder), name), root)
                file = file if real.startswith("../") else file._replace(path=real)
            moved[file.path] = file
        return moved

    def _observed_files(self, given: dict[str, File]) -> list[File]:
        files: dict[str, File | None] = {}
        for folder in (path for path, access in self._uses if access == "listed"):
            for path, kind in self._entries(folder):
                if path not in given:
                    files[path] = self._root_files.portable(path) if kind == "link" else File.plain(path, kind, EMPTY)
        paths = sorted({path for path, _ in self._uses if path and path not in self._inputs})
        found = {path: self._root_files.portable(path) for path in paths}
        sources = [path for path, file in found.items() if file and file.has_content and path not in given]
        private = self._root_files.private_among(sources)
        for path, file in found.items():
            if file is None or path in private:
                # A placeholder must not be taken for its content.
                if any((path, access) in self._uses for access in ("opened", "executed", "left")):
                    files[path] = None
            elif path not in given or (file.has_content and file.digest != given[path].digest):
                files[path] = file
        return sorted(filter(None, files.values()))
