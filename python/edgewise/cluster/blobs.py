"""A folder of files that are named by their digests."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress

from .. import _kernel
from ..execution.staged import File, stage
from ..state import files_under


class Store:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        os.makedirs(folder, exist_ok=True)

    def missing(self, digests: Iterable[str]) -> list[str]:
        """The others count as just used."""
        absent = []
        for digest in digests:
            try:
                os.utime(os.path.join(self._folder, digest))
            except FileNotFoundError:
                absent.append(digest)
        return absent

    def _name_by_digest(self, path: str) -> str:
        digest = _kernel.digest_file(path)
        os.replace(path, os.path.join(self._folder, digest))
        return digest

    def add_bytes(self, data: bytes) -> str:
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(data)
        return self._name_by_digest(file.name)

    def add_files(self, paths: Iterable[str]) -> list[str]:
        copies = (shutil.copyfile(path, os.path.join(self._folder, os.urandom(8).hex())) for path in paths)
        return [self._name_by_digest(copy) for copy in copies]

    def copy(self, digest: str, path: str) -> None:
        shutil.copyfile(os.path.join(self._folder, digest), path)

    def write_tree(self, folder: str, files: Sequence[File]) -> None:
        def fetch(file: File, place: str) -> None:
            self.copy(file.digest, place)
            os.chmod(place, file.mode & 0o777)

        stage(folder, files, fetch)

    def trim(self, most: int) -> None:
        """Keeps those that were used last."""
        files = files_under(self._folder)
        excess = sum(size for _, size in files) - most
        for path, size in sorted(files, key=lambda file: os.path.getmtime(file[0])) if excess > 0 else ():
            with suppress(OSError):
                os.remove(path)
            if (excess := excess - size) <= 0:
                return
