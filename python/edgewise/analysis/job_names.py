"""Finds the node behind the name that a CI service shows for a job."""

from __future__ import annotations

import fnmatch
import glob
import re
from collections import defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..graph import Structure

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}", re.DOTALL)
# Where a name may end: before a matrix's values on GitHub or GitLab, or the number of a parallel job.
_LEG = re.compile(r" \(|: \[| \d+/\d+$")
# Between a job that calls a workflow and a job of that workflow.
_CALL = re.compile(" / ")


class JobNames:
    def __init__(self, graph: Structure) -> None:
        self._graph = graph
        self._plain = defaultdict[str, list[str]](list)
        self._matrices = defaultdict[str, list[str]](list)
        # For names with expressions: how much is literal, the pattern, and the id.
        self._patterns: list[tuple[int, re.Pattern[str], str]] = []
        # Without display names, what fits no id is listed as unmatched.
        imported = None if graph.internal.origin.is_recorded_import else graph.imported
        self._is_pipeline = imported is not None and imported.family == "pipeline"
        for job in imported.nodes() if imported and self._is_pipeline else ():
            id = job.id
            name = (job.name or id).strip()
            if len(parts := _EXPRESSION.split(name)) > 1:
                pattern = re.compile(fnmatch.translate("*".join(map(glob.escape, parts))))
                self._patterns.append((len("".join(parts).strip()), pattern, id))
            else:
                (self._matrices if job.has_matrix else self._plain)[name].append(id)

    def find(self, name: str) -> str | None:
        """Nothing if the name fits no node, or two equally well."""
        if not self._is_pipeline:
            return self._by_id(name)
        fits = self._fits(name)
        return fits[0] if len(fits) == 1 else None

    def call_of(self, name: str, id: str) -> str | None:
        """For a job of a workflow that the node calls, the part of its name that is the caller's."""
        if not self._is_pipeline or " / " not in name or id in self._plain.get(name, ()):
            return None
        return next((caller for caller in _starts(_CALL, name) if id in self._best([caller])), None)

    def _by_id(self, name: str) -> str | None:
        node = self._graph.internal.nodes.find(name)
        return None if node is None else self._graph.internal.nodes.id(node)

    def _fits(self, name: str) -> list[str]:
        # A matrix that was skipped is shown once, under its bare name.
        if exact := self._plain.get(name) or self._matrices.get(name):
            return exact
        id = self._by_id(name)
        return [id] if id else self._best([name, *_starts(_CALL, name)])

    def _best(self, names: list[str]) -> list[str]:
        """The jobs whose own text accounts for the most of one of these names."""
        scores: list[tuple[int, str]] = []
        for name in names:
            scores += [(len(name), id) for id in self._plain.get(name, ())]
            for start in [name, *_starts(_LEG, name)]:
                scores += [(len(start), id) for id in self._matrices.get(start, ())]
                scores += [
                    (literal, id)
                    for literal, pattern, id in self._patterns
                    # A name that is all expression would fit anything, so its value must be in the file.
                    if pattern.match(start) and (literal or self._is_in_file(start))
                ]
        most = max(scores, default=(0, ""))[0]
        return sorted({id for score, id in scores if score == most})

    def _is_in_file(self, text: str) -> bool:
        draft = self._graph.internal.imported
        return bool(draft and draft.imported and draft.imported.mentions(text))


def _starts(mark: re.Pattern[str], name: str) -> list[str]:
    """The parts of a name that come before a mark, shortest first."""
    return [name[: found.start()] for found in mark.finditer(name)]
