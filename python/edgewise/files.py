"""Writes a file that the user named, whole or not at all."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from .errors import UsageError


@contextmanager
def replacing(
    path: str | os.PathLike[str], kind: str, is_of_kind: Callable[[BinaryIO], bool] | None = None
) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` if the block ends well. A full disk or a kill leaves the old one.

    Raises `UsageError` if the old file has content that `is_of_kind` does not accept. A link is written through.
    """
    path = os.fspath(path)
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and not stat.S_ISREG(mode):
        # A pipe or a device has no content to lose, and must not be replaced by a file.
        with open(path, "wb") as stream:
            yield stream
        return
    if mode is not None:
        _check_replaceable(path, kind, is_of_kind)
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".edgewise-{os.urandom(6).hex()}.part")
    try:
        with open(temporary, "xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
            yield file
        os.replace(temporary, target)
    except OSError as error:
        if error.filename == temporary:
            error.filename = path
        raise
    finally:
        with suppress(OSError):
            os.remove(temporary)


def _check_replaceable(path: str, kind: str, is_of_kind: Callable[[BinaryIO], bool] | None) -> None:
    if is_of_kind is not None and os.path.getsize(path):
        with open(path, "rb") as old:
            if not is_of_kind(old):
                raise UsageError(f"{path} exists and is not a {kind}; name another file, or delete that one first")
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
