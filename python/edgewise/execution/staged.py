"""Runs a job in a staging folder, which holds only what the node was given. Replay and Dask workers do that."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import NamedTuple

from .. import _kernel
from ..errors import RecordError
from .attempt import Attempt, AttemptResult
from .environment import Environment
from .local import LocalRunner
from .runner import Job, Prepare


class File(NamedTuple):
    """`kind` is `file`, `executable`, `link` or `folder`. `digest` hashes the content, or a link's target."""

    path: str
    kind: str
    mode: int
    size: int
    digest: str

    @classmethod
    def plain(cls, path: str, kind: str, digest: str) -> File:
        """One whose mode and size were not recorded, as an input's are not. It gets the usual mode."""
        return cls(path, kind, 0, 0, digest)

    @property
    def has_content(self) -> bool:
        return self.kind in ("file", "executable", "link")


# The digest of a placeholder: an empty file that is only there for its name.
EMPTY = _kernel.digest_bytes(b"")
# No text that holds the root's mark is larger.
_LARGEST_TEXT = 4 << 20


class StagedRunner:
    """A subclass says where the files come from, and what becomes of those that the job wrote.

    Each staging folder is made in `parent`, and removed when its attempt ends.
    """

    def __init__(self, nodes: _kernel.Nodes, local: LocalRunner, parent: str) -> None:
        self._nodes = nodes
        self._local = local
        self._parent = parent

    def write_files(self, job: Job, root: str) -> None:
        raise NotImplementedError

    def environment_in(self, root: str) -> Environment:
        raise NotImplementedError

    def keep_files(self, job: Job, root: str, result: AttemptResult) -> None:
        """Called while the files that `result` lists still exist."""

    def run(self, job: Job, attempt: Attempt, prepare: Prepare | None = None) -> AttemptResult:
        definition = job.definition
        with TemporaryDirectory(prefix="staging-", dir=self._parent, ignore_cleanup_errors=True) as folder:
            root = os.path.join(os.path.realpath(folder), "root")
            os.mkdir(root)
            self.write_files(job, root)
            written = [*definition.get("outputs", ()), *definition.get("reports", ())]
            _make_output_folders(root, [*written, f"{definition.get('cwd', '.')}/*"])
            result = self._local.run(job, attempt, prepare, self.environment_in(root))
            result.outputs, result.reports = written_files(self._nodes, job.node, root)
            self.keep_files(job, root, result)
        return result


def written_files(nodes: _kernel.Nodes, node: int, root: str) -> tuple[Sequence[File], Sequence[File]]:
    """The node's outputs and its reports, as they are now in a root."""
    outputs, reports = _kernel.survey_written(nodes, node, root)
    return [File(*row) for row in outputs], [File(*row) for row in reports]


def write_portable(blobs: _kernel.Blobs, root: str, files: Sequence[File]) -> None:
    """Adds observed files to a staging folder, with its path in place of the mark in texts and links."""
    own_path = os.fsencode(root)
    blobs.write_tree(root, [file for file in files if file.kind != "link"])
    for file in files:
        path = os.path.join(root, file.path)
        if file.kind in ("file", "executable") and 0 < os.path.getsize(path) <= _LARGEST_TEXT:
            with open(path, "r+b") as opened:
                content = opened.read()
                if _kernel.ROOT_MARK in content and b"\0" not in (text := content.replace(_kernel.ROOT_MARK, own_path)):
                    opened.seek(0)
                    opened.write(text)
                    opened.truncate()
    # Links come last, so that nothing is written through one. A link gives way to inputs that were read through it.
    for link in sorted((file for file in files if file.kind == "link"), reverse=True):
        path = _make_parents(root, link.path)
        target = blobs.read(link.digest).replace(_kernel.ROOT_MARK, own_path)
        if b"\0" in target:
            raise RecordError(f"the link {_kernel.quote(link.path)} has no proper target")
        if os.path.islink(path):
            os.remove(path)
        if not os.path.lexists(path):
            os.symlink(target or b"nowhere", path)


def ancestors(nodes: _kernel.Nodes, node: int) -> list[int]:
    """The nodes from which a path of correctness edges leads to this one. Its key covers their outputs."""
    found = set()
    left = nodes.correctness_parents(node)
    while left:
        parent = left.pop()
        if parent not in found:
            found.add(parent)
            left += nodes.correctness_parents(parent)
    return sorted(found)


def providers(nodes: _kernel.Nodes, node: int) -> list[int]:
    """The correctness parents, with those of each barrier in its place. Their outputs are part of the node's key."""
    found = []
    seen = set()
    left = nodes.correctness_parents(node)
    while left:
        parent = left.pop()
        if parent not in seen:
            seen.add(parent)
            if nodes.definition(parent).keys() & {"run", "call"}:
                found.append(parent)
            else:
                left += nodes.correctness_parents(parent)
    return sorted(found)


def _make_parents(folder: str, path: str) -> str:
    """Returns the file's place. No link lies on the way to it, so nothing can land outside the folder."""
    parts = path.split("/")
    if {"", ".", ".."} & set(parts):
        raise RecordError(f"the path {_kernel.quote(path)} leaves the staging folder")
    for part in parts[:-1]:
        folder = os.path.join(folder, part)
        if not os.path.lexists(folder):
            os.mkdir(folder)
        elif os.path.islink(folder) or not os.path.isdir(folder):
            raise RecordError(f"the path {_kernel.quote(path)} leads through a link or a file")
    return os.path.join(folder, parts[-1])


def _make_output_folders(folder: str, patterns: Iterable[str]) -> None:
    """Makes the folders that a node's outputs lie in, as a run finds or makes them."""
    for pattern in patterns:
        literal = min((pattern.partition(mark)[0] for mark in "*?[{\\"), key=len)
        if literal == pattern:
            literal = os.path.normpath(pattern)
        parent = os.path.normpath(os.path.dirname(literal))
        if parent != os.curdir:
            _make_parents(folder, f"{parent.replace(os.sep, '/')}/file")
