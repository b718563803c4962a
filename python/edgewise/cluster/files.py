"""An attempt's files: inputs go to the worker's store, and outputs come into the root. Each travels by its digest."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from .. import _kernel
from ..execution.attempt import AttemptFailed, AttemptResult, Failure
from ..execution.environment import Environment
from ..execution.local import LocalRunner
from ..execution.runner import Job, mark_failed
from ..execution.staged import EMPTY, File, StagedRunner, write_portable
from ..records.observed import PortableTree
from .messages import CHUNK, AttemptId

# Makes a request of the attempt's worker.
Ask = Callable[..., Any]
# Reads at most so many bytes of a blob, from an offset.
Read = Callable[[int, int], bytes]

# What a piece counts for beside its bytes, which bounds the files in one message.
_OVERHEAD = 1024
# The blobs that one request names.
_BATCH = 4096


class Piece(NamedTuple):
    digest: str
    offset: int
    data: bytes
    is_last: bool


def read_pieces(blobs: Iterable[tuple[str, Read]], offset: int = 0) -> Iterator[list[Piece]]:
    """Each list fills one message. The first blob is read from `offset`."""
    pieces: list[Piece] = []
    room = CHUNK
    for digest, read in blobs:
        is_last = False
        while not is_last:
            data = read(offset, room)
            is_last = len(data) < room
            pieces.append(Piece(digest, offset, data, is_last))
            offset = 0 if is_last else offset + len(data)
            room -= len(data) + _OVERHEAD
            if room < 4096 + _OVERHEAD:
                yield pieces
                pieces = []
                room = CHUNK
    if pieces:
        yield pieces


def _reader(path: str, kind: str = "file") -> Read:
    def read(offset: int, most: int) -> bytes:
        if kind == "link":
            return os.fsencode(os.readlink(path))
        with open(path, "rb") as file:
            file.seek(offset)
            return file.read(most)

    return read


def store_pieces(store: _kernel.Store, pieces: list[Piece], part_path: str) -> list[str]:
    """Returns the digests that their content does not match. A blob of several pieces grows at `part_path`."""
    wrong = []
    for piece in pieces:
        if piece.is_last and piece.offset == 0:
            digest = store.add_bytes(piece.data)
        else:
            with open(part_path, "ab") as part:
                part.write(piece.data)
            if not piece.is_last:
                continue
            [digest] = store.add_files([part_path])
            os.remove(part_path)
        if digest != piece.digest:
            wrong.append(piece.digest)
    return wrong


def stored_pieces(store: _kernel.Store, digests: list[str], offset: int, copy_path: str) -> list[Piece]:
    """One message's worth. The blob under way lies at `copy_path`, from one call to the next."""

    def blobs() -> Iterator[tuple[str, Read]]:
        for index, digest in enumerate(digests):
            if index > 0 or offset == 0:
                with suppress(FileNotFoundError):
                    os.remove(copy_path)
                store.copy(digest, copy_path)
            yield digest, _reader(copy_path)

    pieces = next(read_pieces(blobs(), offset))
    if pieces[-1].is_last:
        os.remove(copy_path)
    return pieces


def _portable_reader(tree: PortableTree, file: File) -> Read:
    content = b"" if file.digest == EMPTY else tree.content(file.path)
    if content is None:
        return _reader(os.path.join(tree.root, file.path))
    return lambda offset, most: content[offset : offset + most]


def send(ask: Ask, id: AttemptId, job: Job, tree: PortableTree) -> None:
    """Returns once the worker has the content of all the job's files."""
    observed = {file.digest: file for file in job.observed_files if file.has_content}
    by_digest = {file.digest: file for file in job.files or () if file.has_content} | observed

    def reader(file: File) -> Read:
        if file.digest in observed:
            return _portable_reader(tree, file)
        return _reader(os.path.join(tree.root, file.path), file.kind)

    missing = ask("missing", list(by_digest)) if by_digest else []
    for pieces in read_pieces((digest, reader(by_digest[digest])) for digest in missing):
        if wrong := ask("put", id, pieces):
            name = _kernel.quote(by_digest[wrong[0]].path)
            raise AttemptFailed(f"{name} changed before it reached the worker", Failure.STAGING)


def receive(ask: Ask, id: AttemptId, files: Sequence[File], root: str, scratch_parent: str) -> None:
    """The root is not touched until every file has arrived and matches its digest."""
    with TemporaryDirectory(prefix="received-", dir=scratch_parent, ignore_cleanup_errors=True) as scratch:
        store = _kernel.Store(os.path.join(scratch, "store"))
        digests = sorted({file.digest for file in files if file.has_content})
        done = 0
        offset = 0
        while done < len(digests):
            pieces: list[Piece] = ask("get", id, digests[done : done + _BATCH], offset)
            if store_pieces(store, pieces, os.path.join(scratch, "part")):
                raise AttemptFailed("a file that it wrote was damaged on the worker", Failure.COLLECTION)
            done += sum(piece.is_last for piece in pieces)
            offset = 0 if pieces[-1].is_last else pieces[-1].offset + len(pieces[-1].data)
        tree = os.path.join(scratch, "tree")
        os.mkdir(tree)
        store.write_tree(tree, [file for file in files if file.kind != "folder"])
        for file in sorted(files):
            _move_into_root(file, tree, root)
        # The innermost first, since a folder's mode may shut even its owner out.
        for folder in sorted((file for file in files if file.kind == "folder"), reverse=True):
            os.chmod(os.path.join(root, folder.path), folder.mode & 0o777)


def _move_into_root(file: File, tree: str, root: str) -> None:
    place = os.path.join(root, file.path)
    if file.kind == "folder":
        os.makedirs(place, exist_ok=True)
        return
    os.makedirs(os.path.dirname(place), exist_ok=True)
    if os.path.lexists(place):
        os.remove(place)
    shutil.move(os.path.join(tree, file.path), place)


class WorkerRunner(StagedRunner):
    """Stages from the worker's store, and puts there what the job wrote. No read in `own_folders` counts."""

    def __init__(
        self,
        nodes: _kernel.Nodes,
        local: LocalRunner,
        parent: str,
        store: _kernel.Store,
        environment_in: Callable[[str], Environment],
        own_folders: list[str],
    ) -> None:
        super().__init__(nodes, local, parent)
        self._store = store
        self._environment_in = environment_in
        self._secrets = local.secrets
        self._own_folders = own_folders
        # It lies where a staging folder would, and so has the same folders above it.
        sample = os.path.join(parent, "staging", "root")
        os.makedirs(sample)
        self.tree = _kernel.Tree(nodes, sample, local.secrets)

    def write_files(self, job: Job, root: str) -> None:
        self._store.write_tree(root, job.files or [])
        write_portable(self._store, root, job.observed_files)

    def environment_in(self, root: str) -> Environment:
        return self._environment_in(root)

    def keep_files(self, job: Job, root: str, result: AttemptResult) -> None:
        """The coordinator does not know the worker's secrets, so none may reach it."""
        if result.trace is not None:
            result.staged_reads = self.tree.at(root).record(job.node, result.trace, job.keyed_paths, self._own_folders)
            result.trace = None
        outputs = []
        for file in result.outputs:
            if not self._has_secret(file, root):
                outputs.append(file)
            elif result.state == "succeeded":
                name = _kernel.quote(file.path)
                error = OSError(f"its output {name} holds a secret, which stays on the worker")
                mark_failed(result, error, Failure.COLLECTION, self._secrets)
        reports = []
        to_mask = []
        for file in result.reports:
            if not self._has_secret(file, root):
                reports.append(file)
            elif not self._names_secret(file, root):
                to_mask.append(file)
        result.outputs = self._keep(outputs, root)
        result.reports = self._keep(reports, root) + [self._keep_masked(file, root) for file in to_mask]

    def _names_secret(self, file: File, root: str) -> bool:
        names = [file.path, os.readlink(os.path.join(root, file.path))] if file.kind == "link" else [file.path]
        return any(self._secrets.mask(name) != name for name in map(os.fsencode, names))

    def _has_secret(self, file: File, root: str) -> bool:
        if not self._secrets:
            return False
        if self._names_secret(file, root):
            return True
        return file.kind in ("file", "executable") and _kernel.has_secret(os.path.join(root, file.path), self._secrets)

    def _keep(self, files: list[File], root: str) -> list[File]:
        """Leaves out special files, which can't travel."""
        with_content = [file for file in files if file.has_content]
        digests = self._store.add_files([os.path.join(root, file.path) for file in with_content])
        for file, digest in zip(with_content, digests, strict=True):
            if digest != file.digest:
                name = _kernel.quote(file.path)
                raise AttemptFailed(f"{name} was still being written after it had ended", Failure.COLLECTION)
        return with_content + [file for file in files if file.kind == "folder"]

    def _keep_masked(self, file: File, root: str) -> File:
        with TemporaryDirectory(dir=self._parent) as scratch:
            path = os.path.join(scratch, "masked")
            masked = _kernel.Log(path, self._secrets)
            with open(os.path.join(root, file.path), "rb") as source:
                while data := source.read(CHUNK):
                    masked.write(data)
            masked.close()
            [digest] = self._store.add_files([path])
            return File(file.path, file.kind, file.mode, os.path.getsize(path), digest)
