"""The two places in which a record lies, with its blobs: a root, and a bundle."""

from __future__ import annotations

import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from .. import _kernel
from ..errors import RecordError
from ..execution import layout
from ..state import state_path

MANIFEST = "bundle.json"
# No member that is read whole may be larger.
LARGEST_MEMBER = 1 << 30
_MEMBER = re.compile(r"bundle\.json|blobs/[0-9a-f]{64}|record/(logs/\d+\.\d+\.log|[a-z]+(\.jsonl?)?)", re.ASCII)


class Damage(RecordError):
    """A part of a record is not as it was written. `problem` is `missing` or `altered`."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name} is {problem}")
        self.name, self.problem = name, problem


def read_versioned(data: bytes, name: str) -> dict[str, Any]:
    try:
        found = json.loads(data)
        format = found["format"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Damage(name, "altered") from None
    if format != _kernel.FORMAT:
        raise RecordError(
            f"{name} has format {_kernel.quote(str(format))}, and this release of Edgewise reads format"
            f" {_kernel.FORMAT}; upgrade Edgewise"
        )
    return dict(found)


class Source:
    """Each method raises `Damage`. A blob is checked against its digest whenever it is read."""

    # The folder that the run was in, if this is there.
    root: str | None = None

    def read(self, name: str) -> bytes:
        raise NotImplementedError

    def digest(self, name: str) -> str:
        raise NotImplementedError

    def names(self) -> list[str]:
        """The files of the record."""
        raise NotImplementedError

    def blob(self, digest: str) -> bytes:
        raise NotImplementedError

    def blob_end(self, digest: str, most: int) -> bytes:
        """Its last `most` bytes. The rest is never in memory."""
        raise NotImplementedError

    def copy_blob(self, digest: str, path: str | None) -> None:
        """Into a new file. Without a path, it only checks."""
        raise NotImplementedError


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise Damage(name, "missing") from None
    except OSError as error:
        if error.errno is not None or "corrupt" not in str(error):
            raise
        raise Damage(name, "altered") from None


class InRoot(Source):
    root: str

    def __init__(self, root: str, id: str) -> None:
        self.root, self.folder = root, state_path(root, "runs", id)
        self.store_folder = state_path(root, "store")
        self._store: _kernel.Store | None = None

    def _blobs(self) -> _kernel.Store:
        self._store = self._store or _kernel.Store(self.store_folder)
        return self._store

    def read(self, name: str) -> bytes:
        with _reading(name), open(os.path.join(self.folder, name), "rb") as file:
            return file.read()

    def digest(self, name: str) -> str:
        with _reading(name):
            return _kernel.digest_file(os.path.join(self.folder, name))

    def names(self) -> list[str]:
        found = os.listdir(self.folder)
        logs = [f"logs/{name}" for name in os.listdir(os.path.join(self.folder, "logs"))] if "logs" in found else []
        return sorted(name for name in found + logs if name not in ("logs", "outputs") and is_member(f"record/{name}"))

    def blob(self, digest: str) -> bytes:
        with _reading(f"the blob {digest}"):
            return self._blobs().read(digest)

    def blob_end(self, digest: str, most: int) -> bytes:
        with _reading(f"the blob {digest}"):
            return self._blobs().read_end(digest, most)

    def copy_blob(self, digest: str, path: str | None) -> None:
        with _reading(f"the blob {digest}"):
            self._blobs().copy(digest, path)


def is_member(name: str) -> bool:
    return _MEMBER.fullmatch(name) is not None


# What the library raises for bytes that are no sound archive.
_UNSOUND = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, RuntimeError, OverflowError)


class InBundle(Source):
    """No name in the archive is ever used as a path."""

    def __init__(self, path: str) -> None:
        self.path = path
        os.stat(path)
        try:
            self._archive = zipfile.ZipFile(path)
        except (*_UNSOUND, OSError) as error:
            if isinstance(error, PermissionError):
                raise
            raise RecordError(f"{path} is no bundle, or was cut short: {error}") from None
        members = self._archive.infolist()
        for member in members:
            if not is_member(member.orig_filename) or member.compress_type not in (
                zipfile.ZIP_STORED,
                zipfile.ZIP_DEFLATED,
            ):
                raise RecordError(
                    f"{path} is refused: no bundle holds a member such as {_kernel.quote(member.orig_filename)}"
                )
        self.members = {member.filename: member for member in members}
        if len(self.members) < len(members):
            raise RecordError(f"{path} is refused: it holds two members of one name")
        if MANIFEST not in self.members:
            raise RecordError(f"{path} is no bundle: it has no {MANIFEST}")
        self.manifest = read_versioned(self._whole(MANIFEST), f"the bundle {path}")
        if not layout.is_sealed(self.manifest) or not all(
            isinstance(self.manifest.get(key), kind)
            for key, kind in (("files", dict), ("blobs", list), ("left_out", dict))
        ):
            raise Damage(f"{MANIFEST} in {path}", "altered")

    @contextmanager
    def _open(self, member: str) -> Iterator[IO[bytes]]:
        name = member.removeprefix("record/").replace("blobs/", "the blob ")
        if member not in self.members:
            raise Damage(name, "missing")
        try:
            if self.members[member].header_offset < 0:
                raise ValueError
            with self._archive.open(member) as file:
                yield file
        except _UNSOUND as error:
            raise (error if isinstance(error, RecordError) else Damage(name, "altered")) from None

    def _whole(self, member: str) -> bytes:
        with self._open(member) as file:
            if self.members[member].file_size > LARGEST_MEMBER:
                raise RecordError(f"{member} in {self.path} is larger than {LARGEST_MEMBER >> 30} GiB")
            return file.read(self.members[member].file_size)

    def read(self, name: str) -> bytes:
        return self._whole(f"record/{name}")

    def _digest(self, member: str) -> str:
        hasher = _kernel.Hasher()
        with self._open(member) as file:
            shutil.copyfileobj(file, hasher)
        return hasher.hex()

    def read_end(self, member: str, most: int, digest: str | None) -> bytes:
        """The last `most` bytes of a member, which is checked against its digest on the way."""
        hasher = _kernel.Hasher()
        end = bytearray()
        with self._open(member) as file:
            while piece := file.read(1 << 20):
                hasher.write(piece)
                end += piece
                del end[: max(len(end) - most, 0)]
                if len(end) > LARGEST_MEMBER:
                    raise RecordError(f"{member} in {self.path} is larger than {LARGEST_MEMBER >> 30} GiB")
        if digest not in (None, hasher.hex()):
            raise Damage(f"{member} in {self.path}", "altered")
        return bytes(end)

    def blob_end(self, digest: str, most: int) -> bytes:
        return self.read_end(f"blobs/{digest}", most, digest)

    def digest(self, name: str) -> str:
        return self._digest(f"record/{name}")

    def names(self) -> list[str]:
        return sorted(name.removeprefix("record/") for name in self.members if name.startswith("record/"))

    def blob(self, digest: str) -> bytes:
        data = self._whole(f"blobs/{digest}")
        if _kernel.digest_bytes(data) != digest:
            raise Damage(f"the blob {digest}", "altered")
        return data

    def copy_blob(self, digest: str, path: str | None) -> None:
        if path is not None:
            with self._open(f"blobs/{digest}") as file, open(path, "xb") as copy:
                shutil.copyfileobj(file, copy)
        if (self._digest(f"blobs/{digest}") if path is None else _kernel.digest_file(path)) != digest:
            raise Damage(f"the blob {digest}", "altered")
