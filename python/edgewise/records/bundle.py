"""Writes a run as one portable file."""

from __future__ import annotations

import os
import shutil
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO

from .. import _kernel
from ..errors import RecordError
from ..files import replacing
from ..state import files_under, state_path
from ..values import secrets_of
from . import layout
from .observed import PortableTree, observed_in, stand_in_name
from .private import private_paths
from .receipts import Artifact, unseen_inputs
from .sources import MANIFEST, Damage, InRoot
from .verify import tree_problem

if TYPE_CHECKING:
    from .record import Record

_MOST_NAMED = 20


class LeftOut(StrEnum):
    """Why a file is not in a bundle. Bundles hold the values."""

    IGNORED = "git ignores it"
    MAY_HOLD_SECRET = "it may hold a secret"
    HOLDS_SECRET = "it holds a secret"


@dataclass(frozen=True, slots=True)
class Bundled:
    """`left_out` gives, by path, why a file is not in the bundle."""

    path: str
    size: int
    left_out: dict[str, LeftOut]


def _listing(paths: Iterable[str]) -> str:
    found = sorted(paths)
    more = f" and {len(found) - _MOST_NAMED:,} more" if len(found) > _MOST_NAMED else ""
    return ", ".join(map(_kernel.quote, found[:_MOST_NAMED])) + more


class _Contents:
    """What goes in: blobs from the store, and files from the working tree, both by digest."""

    def __init__(self, record: Record, root: str, include_ignored: bool) -> None:
        self.stored: dict[str, str] = {}
        self.left_out: dict[str, LeftOut] = {}
        nodes = record.graph.internal.nodes
        made = set[str]()
        wanted: dict[Artifact, None] = {}
        observed: dict[Artifact, None] = {}
        # The files of nodes whose secrets can't be looked for.
        doubtful = set[str]()
        seen_chunks = set[str]()
        for node, digest in record.internal.receipt_digests.items():
            try:
                receipt = record.internal.receipt(node)
            except Damage as damage:
                raise RecordError(
                    f"the result of {_kernel.quote(nodes.id(node))} is {damage.problem} in the cache; run again"
                ) from None
            assert receipt is not None
            files = [file for file in (*receipt.outputs, *receipt.reports) if file.has_content]
            made.update(file.path for file in files)
            self.stored[digest] = f"the result of {nodes.id(node)}"
            self.stored.update(
                (blob, f"the value or log of {nodes.id(node)}") for blob in (receipt.value, receipt.log) if blob
            )
            if receipt.has_copies:
                self.stored.update((file.digest, file.path) for file in files)
            else:
                wanted.update(dict.fromkeys(files))
                if receipt.flaw_kind == "secret" or not all(map(os.environ.get, nodes.texts(node, "secrets"))):
                    doubtful.update(file.path for file in files)
            self.stored.update(dict.fromkeys(receipt.input_chunks, f"the list of the inputs of {nodes.id(node)}"))
            self.stored.update(dict.fromkeys(receipt.read_chunks, f"the list of the reads of {nodes.id(node)}"))
            if nodes.is_cached(node):
                wanted.update(dict.fromkeys(file for file in unseen_inputs(receipt, seen_chunks) if file.has_content))
                used = observed_in(receipt, seen_chunks).files
                observed.update(dict.fromkeys(file for file in used if file.has_content))
        if not include_ignored:
            sources = {file.path for file in (*wanted, *observed)} - made
            self.left_out.update(dict.fromkeys(private_paths(root, sources), LeftOut.IGNORED))
        self.left_out.update(dict.fromkeys(doubtful, LeftOut.MAY_HOLD_SECRET))
        # The run looked for its secrets, which may be unset or others by now.
        private = {os.path.basename(path) for path, _ in files_under(state_path(root, "private"))}
        self.left_out.update(
            (file.path, LeftOut.HOLDS_SECRET) for file in (*wanted, *observed) if file.digest in private
        )
        files = [
            file
            for file in wanted
            if file.path not in self.left_out and (file.path not in made or file.digest not in self.stored)
        ]
        # A replay takes what a node made from that node's result.
        used = [file for file in observed if file.path not in self.left_out and file.path not in made]
        self.tree = PortableTree(nodes, root)
        changed = {file.path for file in files if tree_problem(root, file)}
        changed |= {file.path for file in used if not self.tree.has(file)}
        if changed:
            raise RecordError(f"since the run, {_listing(changed)} changed or went; put that back, or run again")
        self.from_tree = {file.digest: file for file in files}
        self.portable: dict[str, Artifact] = {}
        # The blobs of the observed files whose reads have digests of another kind.
        self.stand_ins: dict[str, str] = {}
        for file in used:
            digest = self.tree.digest(file.path)
            self.portable[digest] = file
            if digest != file.digest:
                self.stand_ins[stand_in_name(file)] = digest


def _copy_from_tree(root: str, file: Artifact, copy: str) -> None:
    path = os.path.join(root, file.path)
    if file.kind == "link":
        with open(copy, "xb") as content:
            content.write(os.fsencode(os.readlink(path)))
    else:
        shutil.copyfile(path, copy)
    if _kernel.digest_file(copy) != file.digest:
        raise RecordError(f"{_kernel.quote(file.path)} changed while the bundle was written")


def _copy_portable(tree: PortableTree, path: str, digest: str, copy: str) -> None:
    content = tree.content(path)
    if content is None:
        shutil.copyfile(os.path.join(tree.root, path), copy)
    else:
        with open(copy, "xb") as file:
            file.write(content)
    if _kernel.digest_file(copy) != digest:
        raise RecordError(f"{_kernel.quote(path)} changed while the bundle was written")


class _Archive:
    """Nothing in it depends on when, where or by whom it is written."""

    def __init__(self, archive: zipfile.ZipFile, secrets: _kernel.Secrets, scratch: str) -> None:
        self._archive = archive
        self._secrets = secrets
        self._copy = os.path.join(scratch, "member")

    def add(self, member: str, name: str, write: Callable[[str], object]) -> str:
        """Adds what `write` puts into a new file, and returns its digest."""
        write(self._copy)
        if _kernel.has_secret(self._copy, self._secrets):
            raise RecordError(f"{_kernel.quote(name)} holds the value of a secret, and a bundle may not")
        info = zipfile.ZipInfo(member)
        info.compress_type = zipfile.ZIP_DEFLATED
        info.create_system = 3
        info.external_attr = 0o100644 << 16
        info.file_size = os.path.getsize(self._copy)
        with open(self._copy, "rb") as source, self._archive.open(info, "w") as target:
            shutil.copyfileobj(source, target)
        digest = _kernel.digest_file(self._copy)
        os.remove(self._copy)
        return digest

    def add_bytes(self, member: str, data: bytes) -> str:
        def write(path: str) -> None:
            with open(path, "xb") as file:
                file.write(data)

        return self.add(member, member, write)


def _fill(archive: _Archive, record: Record, source: InRoot, contents: _Contents) -> None:
    header = {key: value for key, value in record.internal.header.items() if key != "store"}
    files = {layout.HEADER: archive.add_bytes(f"record/{layout.HEADER}", layout.sealed(header))}
    for name in sorted({*source.names(), *record.internal.files} - {layout.HEADER}):
        files[name] = archive.add(f"record/{name}", name, partial(shutil.copyfile, os.path.join(source.folder, name)))
        if files[name] != record.internal.files.get(name, files[name]):
            raise Damage(f"{name} of the run {record.id}", "altered")
    blobs = sorted({*contents.stored, *contents.from_tree, *contents.portable})
    for digest in blobs:
        if file := contents.from_tree.get(digest):
            archive.add(f"blobs/{digest}", file.path, partial(_copy_from_tree, source.root, file))
            continue
        if file := contents.portable.get(digest):
            archive.add(f"blobs/{digest}", file.path, partial(_copy_portable, contents.tree, file.path, digest))
            continue
        try:
            archive.add(f"blobs/{digest}", contents.stored[digest], partial(source.copy_blob, digest))
        except Damage as damage:
            raise RecordError(
                f"{_kernel.quote(contents.stored[digest])} is {damage.problem} in the cache; run again"
            ) from None
    manifest = {
        "format": _kernel.FORMAT,
        "run": record.id,
        "files": files,
        "blobs": blobs,
        "left_out": dict(sorted(contents.left_out.items())),
        "stand_ins": dict(sorted(contents.stand_ins.items())),
    }
    archive.add_bytes(MANIFEST, layout.sealed(manifest))


def _is_bundle(file: BinaryIO) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return {MANIFEST, f"record/{layout.HEADER}"} <= set(archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


def bundle(record: Record, path: str, include_ignored: bool) -> Bundled:
    source = record.internal.source
    if not isinstance(source, InRoot):
        raise RecordError("that is a bundle already")
    if record.status == "running":
        raise RecordError(f"the run {record.id} is still going on")
    if not layout.is_sealed(record.internal.header):
        raise Damage(f"{layout.HEADER} of the run {record.id}", "altered")
    with replacing(path, "bundle", _is_bundle) as file, TemporaryDirectory(prefix="edgewise-") as scratch:
        contents = _Contents(record, source.root, include_ignored)
        with zipfile.ZipFile(file, "w") as archive:
            _fill(_Archive(archive, secrets_of(record.graph.internal.nodes), scratch), record, source, contents)
    return Bundled(path, os.path.getsize(path), dict(sorted(contents.left_out.items())))
