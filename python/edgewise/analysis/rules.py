"""Holds graphs to the rules in their settings, less what the baseline beside those accepts."""

from __future__ import annotations

import os

from .. import _kernel, reading
from ..errors import InvalidSettings, UsageError
from ..graph import Draft
from ..settings import name_from_settings, read_settings, settings_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._kernel import Finding
    from ..figures import BaselineUpdate
    from ..graph import StrPath

    Graphs = StrPath | Draft | Iterable[Draft] | None

BASELINE_FILE = "edgewise.baseline"


class Inspection:
    """`each` holds every draft's findings, and `shared` those of settings and baselines."""

    __slots__ = ("accepted", "each", "shared")

    def __init__(
        self, drafts: list[Draft], config: StrPath | None, uses_baseline: bool, are_discovered: bool = False
    ) -> None:
        self.shared: list[Finding] = []
        self.accepted = 0
        found: dict[int, list[Finding]] = {}
        for group in _groups(drafts, config):
            try:
                inspection = _inspection(group, config, uses_baseline, are_discovered)
            except InvalidSettings as error:
                self.shared += error.findings
                found |= {id(draft): draft.findings for draft in group}
                continue
            each, upkeep, accepted = inspection.report(any(draft.internal.is_partial for draft in group))
            found |= zip(map(id, group), each, strict=True)
            self.shared += upkeep
            self.accepted += accepted
        self.each = [found[id(draft)] for draft in drafts]

    @property
    def findings(self) -> list[Finding]:
        findings = [finding for own in self.each for finding in own] + self.shared
        # Graphs that are made from one file share what is wrong in it.
        return list(dict.fromkeys(findings)) if len(self.each) > 1 else findings


def _is_drawing(draft: Draft, is_discovered: bool) -> bool:
    """A DOT file that nobody named may be any drawing."""
    return is_discovered and draft.internal.origin.options[0] == "dot"


def _groups(drafts: list[Draft], config: StrPath | None) -> Iterable[list[Draft]]:
    groups: dict[str, list[Draft]] = {}
    for draft in drafts:
        groups.setdefault(settings_folder(draft.internal.origin.root, config), []).append(draft)
    return groups.values()


def _baseline_path(draft: Draft, config: StrPath | None) -> str:
    return os.path.relpath(os.path.join(settings_folder(draft.internal.origin.root, config), BASELINE_FILE))


def _with_undeclared(draft: Draft, settings: _kernel.Settings) -> _kernel.Draft:
    kernel = draft.internal.kernel
    origin = draft.internal.origin
    if origin.file is None or kernel.imported is None:
        return kernel
    return _kernel.with_undeclared_dependencies(kernel, os.path.relpath(origin.root), settings) or kernel


def _inspection(
    group: list[Draft], config: StrPath | None, uses_baseline: bool, are_discovered: bool
) -> _kernel.Inspection:
    root = group[0].internal.origin.root
    settings = read_settings(root, config)
    path = _baseline_path(group[0], config)
    data = b""
    if uses_baseline and os.path.lexists(path):
        with open(path, "rb") as file:
            data = file.read()
    named = [
        (
            name_from_settings(draft.internal.origin.root, draft.internal.origin.file, config),
            _with_undeclared(draft, settings),
        )
        for draft in group
    ]
    are_drawings = [_is_drawing(draft, are_discovered) for draft in group]
    baseline_name = os.fsencode(path).decode(errors="replace")
    return _kernel.Inspection(settings_folder(root, config), named, are_drawings, settings, data, baseline_name)


def _are_discovered(graphs: Graphs) -> bool:
    return isinstance(graphs, str | os.PathLike | None) and reading.is_searched(graphs)


def _drafts(graphs: Graphs, config: StrPath | None) -> list[Draft]:
    if graphs is None or isinstance(graphs, str | os.PathLike):
        found = reading.find_graphs(graphs, None, every=True, config=config)
        return [reading.read(file, format=format, config=config) for file, format in found.items()]
    drafts = [graphs] if isinstance(graphs, Draft) else list(graphs)
    if not all(isinstance(draft, Draft) for draft in drafts):
        raise TypeError("rules apply to a path or to drafts, which know their lines: use `read`, not `load`")
    return drafts


def check(graphs: Graphs = None, *, config: StrPath | None = None, baseline: bool = True) -> list[Finding]:
    """What `edgewise check` reports: the graphs' own findings and the violations of their rules.

    A folder stands for every graph that is found there. With `baseline=False`, accepted violations are reported too.
    """
    try:
        return Inspection(_drafts(graphs, config), config, baseline, _are_discovered(graphs)).findings
    except InvalidSettings as error:
        return list(error.findings)


def baseline(graphs: Graphs = None, *, config: StrPath | None = None, prune: bool = False) -> list[BaselineUpdate]:
    """Accepts today's violations and warnings, in `edgewise.baseline` beside the settings, and drops what was fixed.

    With `prune`, it only drops. There is one update for each folder of settings that the graphs have.
    """
    return update_baselines(_drafts(graphs, config), config, prune, _are_discovered(graphs))


def update_baselines(
    drafts: list[Draft], config: StrPath | None, prune: bool, are_discovered: bool
) -> list[BaselineUpdate]:
    from ..figures import BaselineUpdate
    from ..files import replacing

    for draft in drafts:
        if draft.internal.origin.file is None:
            raise UsageError("a baseline names its graph by path, so the graph must be a file")
        if not _is_drawing(draft, are_discovered):
            draft.internal.require_whole()
    revisions = []
    for group in _groups(drafts, config):
        inspection = _inspection(group, config, True, are_discovered)
        text, kept, added, removed = inspection.revise(not prune, any(draft.internal.is_partial for draft in group))
        revisions.append((text, BaselineUpdate(_baseline_path(group[0], config), kept, added, removed)))
    for text, update in revisions:
        if update.kept or update.added or os.path.lexists(update.file):
            with replacing(update.file, "baseline") as file:
                file.write(text.encode())
    return [update for _, update in revisions]
