"""Turns what the cache has noted of a run's attempts into findings, each at its node's place in the graph file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .. import _kernel, reading
from ..errors import EdgewiseError
from ..settings import SETTINGS_FILE, read_settings

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..graph import Graph, Origin
    from ..results import RunData

# A node; a code, a producer, a count and the first paths; and whether that comes from a stored result.
Note = tuple[int, tuple[str, str, int, list[str]], bool]


def _source(origin: Origin) -> _kernel.Draft | None:
    """A graph does not keep its file's text, since most runs have no use for it."""
    if origin.file is None or reading.flow_named(origin.file):
        return None
    format, params, implicit_nodes = origin.options
    try:
        draft = reading.read(os.path.relpath(origin.file), params=params, format=format, implicit_nodes=implicit_nodes)
    except (EdgewiseError, OSError):
        return None
    return draft.internal.kernel


def add_findings(run_data: RunData, graph: Graph, notes: list[Note], tell: Callable[[str], None]) -> None:
    origin = graph.internal.origin
    try:
        settings = read_settings(origin.root, run_data.config)
    except (EdgewiseError, OSError):
        tell("the settings can't be read, so `[levels]` does not apply to this run's findings")
        settings = _kernel.Settings(b"", SETTINGS_FILE)
    notes = sorted(notes)
    found = _kernel.run_findings(graph.internal.nodes, _source(origin), settings, [note[:2] for note in notes])
    for finding, (_, _, is_stored) in zip(found, notes, strict=True):
        if finding is not None:
            run_data.findings.append(finding)
            if not is_stored:
                run_data.new_findings.append(finding)
