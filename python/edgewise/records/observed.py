"""The files in the root that an attempt was seen to use beyond its key. A bundle and a replay take them along."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from .. import _kernel
from .receipts import Artifact, Receipt, files_in

_USES_CONTENT = ("opened", "executed", "followed")


@dataclass(slots=True)
class Observed:
    """A file's digest is that of its read, so it is the same in any root.

    `examined` has the paths whose content it did not use, and `entries` the names in the folders that it listed.
    `searched` has the digests of the paths to which the `PATH` led.
    """

    files: list[Artifact] = field(default_factory=list)
    examined: set[str] = field(default_factory=set)
    entries: list[Artifact] = field(default_factory=list)
    searched: set[str] = field(default_factory=set)


def observed_in(receipt: Receipt, seen_chunks: set[str] | None = None) -> Observed:
    """With `seen_chunks`, the chunks that an earlier call has seen are skipped."""
    observed = Observed()
    rows = list(receipt.own_reads)
    seen_chunks = set() if seen_chunks is None else seen_chunks
    for digest in receipt.read_chunks:
        if digest not in seen_chunks:
            seen_chunks.add(digest)
            chunk = receipt.load_chunk(digest)
            rows += _kernel.read_reads(chunk)
            observed.entries += files_in(_kernel.read_parts(chunk))
    for path, access, _, state in rows:
        if state is None or not path or path.startswith(("/", "~/")):
            continue
        if access == "searched":
            observed.searched.add(state[1])
        elif access in (*_USES_CONTENT, "examined", "listed") and state[0] != "special file":
            file = Artifact(path.removeprefix("./"), *state)
            observed.files.append(file)
            if access not in _USES_CONTENT:
                observed.examined.add(file.path)
    return observed


def stand_in_name(file: Artifact) -> str:
    """What a bundle's `stand_ins` know an observed file by."""
    return f"{file.digest} {file.path}"


class PortableTree:
    """A root's files in the form in which they travel: texts and links have a mark in place of the root's path."""

    def __init__(self, nodes: _kernel.Nodes, root: str) -> None:
        self.root = root
        self._tree = _kernel.Tree(nodes, root, _kernel.Secrets([]))

    def has(self, file: Artifact) -> bool:
        """Whether an observed file is still as it was read, and can be read now."""
        try:
            is_same = self._tree.state(file.path) == (file.kind, file.digest)
        except OSError:
            return False
        return is_same and (file.kind == "link" or os.access(os.path.join(self.root, file.path), os.R_OK))

    def content(self, path: str) -> bytes | None:
        """Nothing for a file that travels as it is."""
        return self._tree.portable_content(path)

    def digest(self, path: str) -> str:
        """Of what travels. That of a read differs if it leaves out what changes with each installation."""
        content = self.content(path)
        return _kernel.digest_file(os.path.join(self.root, path)) if content is None else _kernel.digest_bytes(content)
