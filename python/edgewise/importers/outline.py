"""What another package needs to add an importer."""

from __future__ import annotations

import posixpath
from typing import TYPE_CHECKING, Protocol

from .. import _kernel

if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path

    from ..graph import StrPath
    from .details import EdgeKind, Evidence, Family


class Importer(Protocol):
    """What an entry point of the group `edgewise.importers` names. A module will do."""

    def claims(self, path: Path, /) -> bool:
        """Whether this file is for this importer. It is asked of every file in a folder, so go by the name."""

    def read(self, path: Path, outline: Outline, /) -> None:
        """Adds the file's nodes and edges to the outline."""


class Outline:
    """A graph while an importer reads it. Nodes and edges may come in any order.

    `line` and `column` count from 1, in `file`, or else in the file that is being imported.
    """

    def __init__(self, format: str, path: StrPath) -> None:
        self._outline = _kernel.Outline(format)
        self._path = path

    def describe(
        self,
        family: Family,
        *,
        tolerated: Iterable[EdgeKind] = (),
        looked_for: Iterable[str] = (),
        shared_files: Iterable[str] = (),
    ) -> None:
        """Says what the graph is.

        A cycle through an edge of a `tolerated` kind is only a warning. `looked_for` names each sort of evidence that
        the importer looks for. A change to one of the `shared_files` affects every node.
        """
        self._outline.describe(family, list(tolerated), list(looked_for), list(shared_files))

    def node(
        self,
        id: str,
        *,
        folder: str | None = None,
        name: str | None = None,
        version: str | None = None,
        tags: Iterable[str] = (),
        file: StrPath | None = None,
        line: int = 1,
        column: int = 1,
    ) -> None:
        """`folder` is relative to the imported file's, and makes the node a member, for `affected` and `--each`."""
        if folder is not None:
            folder = "" if (folder := posixpath.normpath(folder)) == "." else folder
        self._outline.node(id, (file or self._path, line, column), name, version, folder, list(tags))

    def edge(
        self,
        dependency: str,
        dependent: str,
        *,
        kind: EdgeKind = "required",
        evidence: Iterable[Evidence] = (),
        file: StrPath | None = None,
        line: int = 1,
        column: int = 1,
    ) -> None:
        found: list[tuple[str, str]] = [(each.kind, each.detail) for each in evidence]
        self._outline.edge(dependency, dependent, (file or self._path, line, column), kind, found)

    def report(
        self,
        message: str,
        *,
        code: str = "unresolved-import",
        help: str = "",
        file: StrPath | None = None,
        line: int = 1,
        column: int = 1,
    ) -> None:
        """Adds a finding, with the severity that its code has."""
        self._outline.report(code, message, help, (file or self._path, line, column))
