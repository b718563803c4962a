"""A value as bytes: JSON if that gives it back exactly, and else a pickle.

A pickled value is the pickle, its large buffers, a summary in JSON, that summary's length, and a zero byte, with which
no JSON ends. So what it is can be told without unpickling it, and arrays are used straight from the mapped file.
"""

from __future__ import annotations

import json
import os
from typing import Any

from .. import _kernel
from ..errors import RecordError

END = b"\0"
LENGTH_SIZE = 4


class Unloadable(RecordError):
    """`digest` is that of the value, if it is a stored one."""

    def __init__(self, message: str, digest: str | None = None) -> None:
        super().__init__(message)
        self.digest = digest


class Packed:
    """`content` is the bytes, or the path of their file. A stored value has a `digest`."""

    def __init__(self, content: bytes | str, digest: str | None = None, *, is_checked: bool = False) -> None:
        self.content = content
        self.digest = digest
        self._is_checked = is_checked or digest is None or isinstance(content, bytes)

    def __reduce__(self) -> tuple[object, ...]:
        return Packed, (self.read(), self.digest)

    def read(self) -> bytes:
        return bytes(self._view())

    def check(self) -> None:
        """Raises `Unloadable` if the store's file is not what was put there."""
        if self._is_checked:
            return
        try:
            self._is_checked = _kernel.digest_file(os.fsdecode(self.content)) == self.digest
        except OSError:
            raise Unloadable("it is no longer in the cache", self.digest) from None
        if not self._is_checked:
            raise Unloadable("its stored copy is corrupt", self.digest)

    def _view(self) -> memoryview:
        if isinstance(self.content, bytes):
            return memoryview(self.content)
        self.check()
        return self._mapped(self.content)

    def _mapped(self, path: str) -> memoryview:
        """Pages are shared with the file until they are written to."""
        import mmap

        try:
            with open(path, "rb") as file:
                return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        except (OSError, ValueError) as error:
            raise Unloadable(f"its file can't be read: {error}", self.digest) from None

    def summary(self) -> dict[str, Any] | None:
        """Nothing for JSON. It never unpickles, and reads only the end."""
        content = self.content
        try:
            return summary_in(memoryview(content) if isinstance(content, bytes) else self._mapped(content))
        except ValueError:
            raise Unloadable("its stored copy is missing or corrupt", self.digest) from None

    def load(self) -> Any:
        """A new copy of the value. Raises `Unloadable`."""
        view = self._view()
        try:
            summary = summary_in(view)
            if summary is None:
                return json.loads(bytes(view))
            import pickle

            buffers = [view[start:end] for start, end in summary["buffers"]]
            if view.readonly:
                buffers = [memoryview(bytearray(buffer)) for buffer in buffers]
            return pickle.loads(view[: summary["size"]], buffers=buffers)
        except Unloadable:
            raise
        except Exception as error:
            raise Unloadable(f"{type(error).__name__}: {error}".partition("\n")[0], self.digest) from error


def summary_in(end: bytes | memoryview) -> dict[str, Any] | None:
    """From a packed value, or enough of its end. Raises `ValueError`.

    `type` names the value's class, and `shown`, if it is there, is the value as JSON shows it.
    """
    if end[-1:] != END:
        return None
    stop = len(end) - len(END) - LENGTH_SIZE
    length = int.from_bytes(end[stop : stop + LENGTH_SIZE], "little")
    summary = json.loads(bytes(end[max(stop - length, 0) : stop]))
    if not isinstance(summary, dict):
        raise ValueError("a summary is an object")
    return summary


def load_nested(content: bytes | str, digest: str | None) -> object:
    """Stands in a pickle for a packed value that was within the pickled one."""
    return Packed(content, digest, is_checked=True).load()
