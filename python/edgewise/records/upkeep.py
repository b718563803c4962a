"""How much a root's state takes, and how to make it less."""

from __future__ import annotations

import os
import time
from dataclasses import asdict, dataclass
from typing import Any

from .. import _kernel
from ..clock import microseconds
from ..errors import UsageError
from ..profile import Profile
from ..remote import open_remote, remote_address, signing_key
from ..state import files_under, find_root, remove_folder, state_path, store_folder, store_size
from . import layout
from .pruning import MOST_RECORDS, RECORDS_SIZE, prune


@dataclass(frozen=True, slots=True)
class CacheUsage:
    """Sizes are in bytes.

    `aside` gives the size of each file that was moved aside, and `failed` of each that a failed attempt wrote, by its
    path from the root.
    """

    folder: str
    size: int
    limit: int
    results: int
    blobs: int
    records: int
    records_size: int
    aside: dict[str, int]
    failed: dict[str, int]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, slots=True)
class RemoteAccess:
    """What a test of the remote cache has found. `writes` and `signs` are what the settings ask for.

    Each problem says why that can't be done. `nodes` counts those of which the remote lists a latest result.
    """

    address: str
    writes: bool
    signs: bool
    read_problem: str | None
    write_problem: str | None
    nodes: int

    @property
    def ok(self) -> bool:
        return self.read_problem is None and self.write_problem is None

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "ok": self.ok}


class Cache:
    """The state of one root, and the store that it uses. Without a profile, that of the root's settings applies."""

    def __init__(self, root: str | os.PathLike[str] | None = None, profile: Profile | None = None) -> None:
        self._root = find_root(root)
        self._profile = profile or Profile.load(root=self._root)
        self._folder = store_folder(self._root, self._profile)
        _kernel.check_format(state_path(self._root), False)

    def usage(self) -> CacheUsage:
        size, results, blobs = _kernel.Store(self._folder).usage()
        records = sum(size for _, size in files_under(state_path(self._root, "runs")))
        count = len(layout.run_ids(self._root))
        return CacheUsage(
            self._folder,
            size,
            store_size(self._profile),
            results,
            blobs,
            count,
            records,
            self._files("aside"),
            self._files("failed"),
        )

    def test_remote(self) -> RemoteAccess | None:
        """Reads from the remote cache, if there is one. With `remote_write`, it also writes one small object."""
        if (remote := open_remote(self._profile)) is None:
            return None
        read_problem, write_problem, nodes = remote.test()
        writes = self._profile.remote_write
        signs = signing_key() is not None
        address = remote_address(self._profile)
        return RemoteAccess(address, writes, signs, read_problem, write_problem if writes else None, nodes)

    def _files(self, folder: str) -> dict[str, int]:
        return {os.path.relpath(path, self._root): size for path, size in files_under(state_path(self._root, folder))}

    def gc(self, *, max_size: int | str | None = None, max_age: float | str | None = None) -> CacheUsage:
        """Drops the results and records that were used longest ago, until the limits hold. It is safe beside a run.

        With no limit given, the profile's applies, and results that are in place stay. Files moved aside always do.
        """
        size = _kernel.parse_size(max_size) if isinstance(max_size, str) else max_size
        if max_size is not None and (size is None or size < 0):
            raise UsageError(f"{_kernel.quote(str(max_size))} is no size; write one such as 500MB or 2GiB")
        age = None if max_age is None else microseconds(max_age, "the age") / 1e6
        is_default = size is None and age is None
        limit = store_size(self._profile) if is_default else None if size is None else min(int(size), 2**62)
        seconds = None if age is None else min(int(age), 2**32 - 1)
        _kernel.Store(self._folder).collect(limit, seconds, is_default, state_path(self._root, "ledger"))
        ids = layout.run_ids(self._root)
        oldest = "" if age is None else time.strftime("%Y%m%d-%H%M%S-g", time.gmtime(max(time.time() - age, 0)))
        count = min(sum(id > oldest for id in ids), MOST_RECORDS)
        prune(self._root, ids, count, RECORDS_SIZE if size is None else min(int(size), RECORDS_SIZE))
        return self.usage()

    def clear_aside(self) -> list[str]:
        """Deletes the files that were moved aside, of which there is no other copy. Returns their paths."""
        paths = list(self._files("aside"))
        remove_folder(state_path(self._root, "aside"))
        return paths
