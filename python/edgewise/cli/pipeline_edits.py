"""A migration in the words of a CI file, which has `needs` and groups, but no intents, resources or pools."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._kernel import quote
from .output import bare

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..analysis.migrate import Edit, Migration
    from ..graph import Draft
    from ..importers.details import Imported

_NOTES = {
    "github": [
        "Keep `queue: max`: without it, GitHub cancels a job that waits for the group when another one arrives.",
        "A job has one `concurrency`, and each leg of a matrix takes a turn of its own.",
    ],
    "gitlab": [
        "A resource group holds across all pipelines of the project.",
        "A job has one `resource_group`, and each `parallel` copy takes a turn of its own.",
    ],
}


class PipelineEdits:
    def __init__(self, imported: Imported, migration: Migration) -> None:
        self._imported = imported
        self._migration = migration
        self._is_gitlab = imported.format == "gitlab"

    @classmethod
    def of(cls, draft: Draft, migration: Migration) -> PipelineEdits | None:
        imported = draft.imported
        return cls(imported, migration) if imported and imported.format in _NOTES else None

    def __iter__(self) -> Iterator[tuple[Edit, str]]:
        """The changes that one list of `needs` makes together give one edit."""
        listed = set[str]()
        for change in self._migration.changes:
            node = change.node
            dependency = change.dependency or ""
            if change.action == "add_resource":
                yield change, f"add `{self._group(change.pool or '')}` to {quote(node)}"
            elif change.action == "change_intent":
                yield change, f"keep {quote(node)} waiting for {quote(dependency)}: that is no load edge"
            elif change.action == "add_edge":
                yield change, f"add `{self._entry(dependency)}` to the `needs` of {quote(node)}"
            elif not self._imported.edge(dependency, node).is_implied_by_stages:
                # GitLab would go back to the stages if the key went.
                rest = ", and leave `needs: []`" if self._is_gitlab and not self._needs(node) else ""
                yield change, f"remove {quote(dependency)} from the `needs` of {quote(node)}{rest}"
            elif node not in listed:
                listed.add(node)
                entries = ", ".join(self._entry(id) for id in self._needs(node) if not self._is_passed_over(id))
                yield change, f"add `needs: [{entries}]` to {quote(node)}, in place of waiting for earlier stages"

    def notes(self) -> list[str]:
        groups = [
            *_NOTES[self._imported.format],
            "A group holds on every runner. To spare only one host, leave the groups out and limit its runners.",
        ]
        return ["Then take the `load` entries out of `[[intents]]`.", *(groups if self._migration.pools else [])]

    def _needs(self, node: str) -> list[str]:
        return self._migration.graph.dependencies(node, direct=True)

    def _is_passed_over(self, id: str) -> bool:
        """A stage does not wait for an optional manual job, but `needs` would."""
        job = self._imported.node(id)
        return job.is_manual and job.may_fail

    def _entry(self, id: str) -> str:
        """GitLab refuses a pipeline that lacks a job which is needed, unless the need is optional."""
        if self._is_gitlab and self._imported.node(id).is_conditional:
            return f"{{job: {bare(id)}, optional: true}}"
        return bare(id)

    def _group(self, pool: str) -> str:
        if self._is_gitlab:
            return f"resource_group: {pool}"
        return f'concurrency: {{group: "{pool}-${{{{ github.run_id }}}}", queue: max}}'
