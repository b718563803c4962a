"""Files by digest: a worker's copies, and the pieces in which they travel in either direction."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress

from .. import _kernel
from ..execution.attempt import AttemptFailed
from ..records.receipts import Artifact
from ..state import CACHE_SIZE, files_under
from .messages import CHUNK, Piece

# What a piece counts for beside its bytes, which bounds the files in one message.
_OVERHEAD = 1024


def read_pieces(blobs: Iterable[tuple[str, str]], offset: int = 0) -> Iterator[list[Piece]]:
    """Each list fills one message. A blob is a digest and a path, and the first is read from `offset`."""
    pieces: list[Piece] = []
    room = CHUNK
    for digest, path in blobs:
        is_last = False
        while not is_last:
            data = _read(path, offset, room)
            is_last = len(data) < room
            pieces.append((digest, offset, data, is_last))
            offset, room = 0 if is_last else offset + len(data), room - len(data) - _OVERHEAD
            if room < 4096 + _OVERHEAD:
                yield pieces
                pieces, room = [], CHUNK
    if pieces:
        yield pieces


def link_path(path: str) -> str:
    """Marks a path whose blob is the link's own text. No real path holds a NUL."""
    return "\0" + path


def _read(path: str, offset: int, most: int) -> bytes:
    if path.startswith("\0"):
        return os.fsencode(os.readlink(path[1:]))
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(most)


class Blobs:
    """A folder of files that are named by their digests."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        os.makedirs(folder, exist_ok=True)

    def path(self, digest: str) -> str:
        return os.path.join(self._folder, digest)

    def missing(self, digests: Iterable[str]) -> list[str]:
        """The others count as just used."""
        absent = []
        for digest in digests:
            try:
                os.utime(self.path(digest))
            except FileNotFoundError:
                absent.append(digest)
        return absent

    def write(self, pieces: list[Piece], sender: str) -> list[str]:
        """Returns the digests that their content does not match. `sender` keeps two copies under way apart."""
        wrong = []
        for digest, offset, data, is_last in pieces:
            part = self.path(f"{digest}.{sender}")
            with open(part, "ab" if offset else "wb") as file:
                file.write(data)
            if is_last and (_kernel.digest_file(part) if offset else _kernel.digest_bytes(data)) == digest:
                os.replace(part, self.path(digest))
            elif is_last:
                os.remove(part)
                wrong.append(digest)
        return wrong

    def adopt(self, file: Artifact, path: str, sender: str) -> None:
        """Copies, since a file may have another name, or a process that still writes to it."""
        if self.missing([file.digest]):
            for pieces in read_pieces([(file.digest, link_path(path) if file.kind == "link" else path)]):
                if self.write(pieces, sender):
                    raise AttemptFailed(f"{_kernel.quote(file.path)} was still being written after it had ended")

    def copy(self, file: Artifact, place: str) -> None:
        shutil.copyfile(self.path(file.digest), place)

    def trim(self, most: int = CACHE_SIZE) -> None:
        """Keeps those that were used last."""
        files = files_under(self._folder)
        excess = sum(size for _, size in files) - most
        for path, size in sorted(files, key=lambda file: os.path.getmtime(file[0])) if excess > 0 else ():
            with suppress(OSError):
                os.remove(path)
            if (excess := excess - size) <= 0:
                return
