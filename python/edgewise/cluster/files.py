"""The coordinator's end of an attempt's files: inputs go to the worker, and outputs come into the root."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _kernel
from ..execution.attempt import Attempt, AttemptFailed
from ..records.receipts import Artifact, Receipt, artifacts
from ..records.staging import providers, stage
from ..results import SUCCESSES
from ..state import remove_folder
from .blobs import Blobs, link_path, read_pieces

if TYPE_CHECKING:
    from ..execution.attempts import Attempts

Ask = Callable[..., Any]

# The blobs that one request names.
_BATCH = 4096


def _refuse_if_stopped(attempt: Attempt) -> None:
    if attempt.is_stopped:
        raise AttemptFailed("it was stopped")


class Files:
    def __init__(self, local: Attempts) -> None:
        self._local, self._nodes, self._root = local, local._nodes, local._root
        self._outputs: dict[int, tuple[Artifact, ...]] = {}

    def _outputs_of(self, node: int) -> tuple[Artifact, ...]:
        cache = self._local._cache
        if node not in self._outputs:
            has_any = cache and self._nodes.texts(node, "outputs") and self._local._state_of(node) in SUCCESSES
            receipt = cache.latest(node) if cache and has_any else None
            self._outputs[node] = Receipt._read(receipt).outputs if receipt else ()
        return self._outputs[node]

    def _given(self, node: int) -> list[Artifact]:
        """Its parents' outputs and its inputs. A node that is not cached also finds what it wrote before."""
        cache = self._local._cache
        files = [file for parent in providers(self._nodes, node) for file in self._outputs_of(parent)]
        if not self._nodes.is_cached(node):
            files += [
                file for rows in _kernel.survey_written(self._nodes, node, self._root) for file in artifacts(rows)
            ]
        files += [
            Artifact(path, kind, digest) for _, path, kind, digest in (cache.parts(node) if cache else ()) if kind
        ]
        return list({file.path: file for file in files}.values())

    def send(self, attempt: Attempt, ask: Ask) -> list[Artifact]:
        """Returns the files of the staging folder, once the worker has all their content."""
        files = self._given(attempt.node)
        by_digest = {file.digest: file for file in files if file.has_content}
        missing = [by_digest[digest] for digest in ask("missing", list(by_digest))] if by_digest else []
        paths = ((file, os.path.join(self._root, file.path)) for file in missing)
        for pieces in read_pieces(
            (file.digest, link_path(path) if file.kind == "link" else path) for file, path in paths
        ):
            _refuse_if_stopped(attempt)
            if wrong := ask("put", (attempt.node, attempt.number), pieces):
                raise AttemptFailed(f"{_kernel.quote(by_digest[wrong[0]].path)} changed before it reached the worker")
        return files

    def receive(self, attempt: Attempt, written: list[tuple[Artifact, int]], ask: Ask) -> None:
        """The root is not touched until every file has arrived and matches its digest."""
        folder = self._local._folder.passing_path(attempt.node, attempt.number, "received")
        try:
            blobs, tree = Blobs(os.path.join(folder, "blobs")), os.path.join(folder, "tree")
            self._pull(
                attempt, sorted({file.digest for file, _ in written if file.has_content}, reverse=True), blobs, ask
            )
            os.mkdir(tree)
            stage(tree, [file for file, _ in written], blobs.copy)
            for file, mode in sorted(written, key=lambda each: each[0].path):
                self._put_in_place(file, mode, os.path.join(tree, file.path), os.path.join(self._root, file.path))
        finally:
            remove_folder(folder)

    def _pull(self, attempt: Attempt, left: list[str], blobs: Blobs, ask: Ask) -> None:
        """From the end of `left`."""
        offset = 0
        while left:
            _refuse_if_stopped(attempt)
            pieces = ask("get", left[: -_BATCH - 1 : -1], offset)
            if blobs.write(pieces, "part"):
                raise AttemptFailed("a file that it wrote was damaged on the worker")
            del left[len(left) - sum(is_last for *_, is_last in pieces) :]
            _, start, data, is_last = pieces[-1]
            offset = 0 if is_last else start + len(data)

    def _put_in_place(self, file: Artifact, mode: int, staged: str, place: str) -> None:
        os.makedirs(place if file.kind == "folder" else os.path.dirname(place), exist_ok=True)
        if file.kind == "folder":
            return
        if file.kind != "link":
            os.chmod(staged, mode & 0o777)
        if os.path.lexists(place):
            os.remove(place)
        shutil.move(staged, place)
