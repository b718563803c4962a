"""The other paths that a file has, by way of symbolic links."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .. import git

if TYPE_CHECKING:
    from collections.abc import Iterator


class Links:
    """The links among git's entries, or with `None` those on the disk. Paths are relative to the root."""

    def __init__(self, root: str, entries: list[git.Entry] | None) -> None:
        self._by_target: dict[str, list[str]] = {}
        real_root = os.path.realpath(root)
        for link, text in _on_disk(root) if entries is None else _tracked(root, entries):
            path = os.path.join(real_root, os.path.dirname(link), text)
            # The first is only one step, so that a change to a link on the way is seen too.
            for target in {os.path.normpath(path), os.path.realpath(path)}:
                self._by_target.setdefault(os.path.relpath(target, real_root), []).append(link)

    def to(self, paths: list[str]) -> list[str]:
        """The other paths that these have, by links to them or to a folder around them."""
        return [alias for path in paths if self._by_target for alias in self._aliases(path)]

    def through(self, folders: list[str]) -> list[str]:
        """The links that lead to something inside one of these folders."""
        changed = set(folders)
        inside = (links for target, links in self._by_target.items() if not changed.isdisjoint(folders_around(target)))
        return [link for links in inside for link in links]

    def _aliases(self, start: str) -> Iterator[str]:
        left = [(start, "")]
        # Links may form a circle, so each is taken only once after each other.
        taken = set()
        while left:
            path, previous = left.pop()
            rests = [(around, path[len(around) :]) for around in (path, *folders_around(path))]
            for around, rest in [*rests, (os.curdir, f"/{path}")]:
                for link in self._by_target.get(around, ()):
                    if (previous, link) not in taken:
                        taken.add((previous, link))
                        left.append((link + rest, link))
                        yield link + rest


def folders_around(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _tracked(root: str, entries: list[git.Entry]) -> Iterator[tuple[str, str]]:
    """Each link with its text, which for one outside a sparse checkout only git has."""
    absent = {}
    for entry in entries:
        if entry.mode == git.LINK:
            link = os.fsdecode(entry.path)
            if os.path.islink(path := os.path.join(root, link)):
                yield link, os.readlink(path)
            elif entry.is_trusted:
                absent[link] = entry.blob
    if absent:
        texts = git.read_objects(root, list(absent.values()))
        yield from zip(absent, (os.fsdecode(text or b"") for text in texts), strict=True)


def _on_disk(root: str) -> Iterator[tuple[str, str]]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".edgewise", ".git", ".venv", "node_modules")]
        for name in folders + names:
            if os.path.islink(path := os.path.join(folder, name)):
                yield os.path.relpath(path, root), os.readlink(path)
